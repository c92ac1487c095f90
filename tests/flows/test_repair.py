"""Files of a store that go missing or corrupt."""

import random
import shutil

import pytest

from fcluster_core.store import layout, read_tables
from fcluster_core.store.integrity import find_damage
from fcluster_core.store.schemas import PUBLIC
from fcluster_core.store.store import Store
from tests.support.checks import assert_tables_agree, rows


def spoil(path, how):
    """A new file takes its place, since a test's store shares its files with the others'."""
    data = bytearray(path.read_bytes())
    path.unlink()
    if how == "scrambled":
        start = 4 if ".parquet" in path.name else len(data) // 2
        data[start : start + 64] = random.Random(0).randbytes(64)
    if how != "missing":
        path.write_bytes(data[: len(data) // 2] if how == "cut" else data)


@pytest.fixture
def corrected(fcluster, show):
    fcluster("name", show.person("a"), "Ann", *show.where)
    fcluster("move", show.tubes("b")[0], "--to", "new", *show.where)
    return show


@pytest.mark.parametrize("how", ["missing", "cut", "scrambled"])
def test_every_file_of_a_revision_is_named_and_rebuilt(fcluster, corrected, weights, how):
    store, before = Store(str(corrected.store)), read_tables(corrected.store, "show", PUBLIC)
    head = store.require("show")
    paths = [layout.manifest("show", 3), *head.files.values(), *head.footage["e2"].files.values()]
    paths.append(layout.weights(head.recipe.weights_sha256))
    paths.append(layout.public("faces", "show", "e1"))
    for path in paths:
        spoil(corrected.store / path, how)
    assert find_damage(store, head, ["e1", "e2"], copies_too=True) == sorted(paths)

    said = fcluster("repair", *corrected.where, "--weights", weights).out
    assert [path for path in paths if f"{store.location(path)} was missing" not in said] == []
    after = read_tables(corrected.store, "show", PUBLIC)
    for name in PUBLIC:
        assert after[name].drop_columns({"revision"} & {*after[name].column_names}) == (
            before[name].drop_columns({"revision"} & {*before[name].column_names})
        )
    assert len(fcluster("status", *corrected.where, "--json").json[0]["corrections"]) == 2
    assert fcluster("repair", *corrected.where).out == "show is whole.\n"
    assert_tables_agree(corrected.store, "show")


def test_other_commands_name_the_file_and_a_run_rebuilds_it(fcluster, corrected):
    path = corrected.store / Store(str(corrected.store)).require("show").files["corrections"]
    for how, word in (("cut", "corrupt"), ("missing", "missing")):
        spoil(path, how)
        message = fcluster("undo", *corrected.where, status=1).err
        assert message == f"{path} is {word}. `fcluster repair` rebuilds what can be rebuilt.\n"
    assert f"{path} was missing" in fcluster("run", corrected.videos, *corrected.where).out
    assert "Undid moving" in fcluster("undo", *corrected.where).out


def test_what_cannot_be_rebuilt_is_named_and_nothing_is_rolled_back(fcluster, corrected):
    store = Store(str(corrected.store))
    path = store.require("show").files["corrections"]
    for lost in (path, path + layout.SPARE):
        spoil(corrected.store / lost, "cut")
    assert f"{store.location(path)} is missing or corrupt" in (
        fcluster("repair", *corrected.where, status=1).err
    )
    assert store.revisions("show") == [1, 2, 3]
    assert "Ann" in {row["person_name"] for row in rows(corrected.store, "show", "people")}


@pytest.mark.slow
def test_a_series_goes_on_without_its_video_or_with_corrupt_leftovers(
    fcluster, first_run, tmp_path, monkeypatch
):
    video = shutil.copy(first_run.videos / "e2.mp4", tmp_path)
    command = "run", video, "--store", tmp_path / "out", "--model", "lbp", "--depth", "none"
    with monkeypatch.context() as patch:
        patch.setattr("fcluster_core.store.commits._claim", None)  # it dies just before publishing
        with pytest.raises(TypeError):
            fcluster(*command)
    for path in (tmp_path / "out").glob("[cm]*/series=e2/**/*.*"):
        spoil(path, "cut")
    fcluster(*command)

    files = Store(str(tmp_path / "out")).require("e2").footage["e2"].files
    (tmp_path / "e2.mp4").unlink()
    for kind in ("faces", "crops"):
        spoil(tmp_path / "out" / files[kind], "missing")
    result = fcluster("repair", "--store", tmp_path / "out", status=1)
    assert "restored from its public copy" in result.out
    assert f"it needs the video {video}" in result.err
