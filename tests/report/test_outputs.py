"""No output replaces a user's file or a store's."""

import errno
import os
import shutil

import pytest

import fcluster as api
from fcluster_core.io.urls import locate
from tests.support.checks import snapshot


def test_a_report_replaces_no_video_no_labels_and_no_file_of_a_store(fcluster, show, tmp_path):
    (link := tmp_path / "link.html").symlink_to(show.videos / "e1.mp4")
    (folder_link := tmp_path / "elsewhere").symlink_to(show.store / "people")
    another_store = shutil.copytree(show.store, tmp_path / "another")
    causes = {
        show.videos / "e1.mp4": "own video",
        link: "own video",
        shutil.copy(show.videos / "e1.mp4", tmp_path / "not yet added.mp4"): "earlier output",
        show.truth: "earlier output",
        show.store / "format.json": "belongs to the store",
        show.store / "people/series=show/new.html": "belongs to the store",
        folder_link / "series=show/part-0.parquet": "belongs to the store",
        another_store / "reports/series=show/report.html": "belongs to the store",
    }
    before = snapshot(tmp_path), snapshot(show.videos.parent)
    for output, cause in causes.items():
        assert cause in fcluster("report", *show.where, "--output", output, status=1).err
        if cause != "earlier output":
            forced = fcluster("report", *show.where, "--output", output, "--overwrite", status=1)
            assert cause in forced.err
    assert (snapshot(tmp_path), snapshot(show.videos.parent)) == before


def test_an_export_replaces_no_labels_and_no_footage(fcluster, show, tmp_path):
    for original in (show.truth, show.videos / "e2.mp4"):
        copy = shutil.copy(original, tmp_path / original.name)
        fcluster("export", copy, *show.where, "--episode", "e1", status=1)
        assert copy.read_bytes() == original.read_bytes()


@pytest.mark.parametrize(
    "name", ["page.html", "a.csv", "a.vtt", "a.json", "a.edl", "a.otio", "a.xml", "a.zip", "a.mp4"]
)
def test_a_command_replaces_its_own_output_unless_that_was_changed(fcluster, show, name):
    output, options = show.store / name, ("--episode", "e1", "--person", show.person("a"))
    words = ("report", "--output", output) if name == "page.html" else ("export", output, *options)
    fcluster(*words, *show.where)
    first = output.stat().st_ino
    fcluster(*words, *show.where)
    assert output.stat().st_ino != first
    with output.open("ab") as file:
        file.write(b"\nA note of the user's\n")
    edited = output.read_bytes()
    assert "--overwrite" in fcluster(*words, *show.where, status=1).err
    assert output.read_bytes() == edited
    fcluster(*words, *show.where, "--overwrite")
    assert output.read_bytes() != edited


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("e1.vtt", "WEBVTT\n\n00:01.000 --> 00:02.000\nIt's not lupus.\n"),
        ("cut.edl", "TITLE: Director's cut\nFCM: NON-DROP FRAME\n"),
        ("notes.json", '{\n "series": "show", "notes": []}'),
    ],
)
def test_a_users_own_file_of_the_same_format_is_kept(show, tmp_path, name, text):
    (path := tmp_path / name).write_text(text)
    with pytest.raises(api.FclusterError, match="exists"):
        api.open(show.store)["show"].export(path, episodes="e1", people=show.person("a"))
    assert path.read_text() == text


@pytest.mark.parametrize("place", ["disk", "disk without attributes", "s3", "memory"])
def test_a_nightly_export_goes_on_until_someone_edits_it(
    show, tmp_path, request, monkeypatch, place
):
    def unsupported(*_):
        raise OSError(errno.ENOTSUP, "Operation not supported")

    if place == "disk without attributes":
        monkeypatch.setattr(os, "setxattr", unsupported, raising=False)
    folder = {"memory": f"memory://{tmp_path.name}"}.get(place, tmp_path / "out")
    output = f"{request.getfixturevalue('s3').folder() if place == 's3' else folder}/a.csv"
    fs, path = locate(output)
    for name in ("Ann", "Bea", "Cat"):
        api.open(show.store)["show"].name(show.person("a"), name)
        before = snapshot(show.store)
        api.open(show.store)["show"].export(output)
        assert (name.encode() in fs.cat_file(path), snapshot(show.store)) == (True, before)
    fs.pipe_file(path, edited := fs.cat_file(path).replace(b"Cat", b"Dot"))
    with pytest.raises(api.FclusterError, match="has been changed"):
        api.open(show.store)["show"].export(output)
    assert fs.cat_file(path) == edited


def test_a_retouched_portrait_is_neither_replaced_nor_deleted(fcluster, show, tmp_path):
    words = "export", tmp_path / "cast", "--portraits", *show.where
    fcluster(*words)
    with (portrait := tmp_path / f"cast/{show.person('a')}.jpg").open("ab") as file:
        file.write(b"retouched")
    before = snapshot(tmp_path / "cast")
    fcluster(*words, status=1)
    assert snapshot(tmp_path / "cast") == before
    fcluster("name", show.person("a"), "Ann", *show.where)
    fcluster(*words, "--overwrite")
    assert portrait.read_bytes().endswith(b"retouched")
    assert (tmp_path / "cast/Ann.jpg").exists()


def test_the_demo_keeps_out_of_a_folder_with_the_users_episodes(fcluster, tmp_path):
    (tmp_path / "episodes").mkdir()
    (video := tmp_path / "episodes/e01.mp4").write_bytes(b"footage")
    assert "not the demo's" in fcluster("demo", "--folder", tmp_path, status=1).err
    assert video.read_bytes() == b"footage"
