import re
import shlex
import shutil
from pathlib import Path

import pytest
from PIL import Image
from pillow_heif import register_heif_opener

import fcluster as api
from fcluster_core.demo.staging import Stage
from fcluster_core.settings import ClusteringSettings, TrackingSettings
from fcluster_core.store import schemas
from tests.support.checks import assert_snippets_read
from tests.support.places import ROOT

TABLES = (ROOT / "docs/tables.md").read_text("utf-8")


@pytest.mark.parametrize(
    ("series", "episode", "on_s3"),
    [
        ("24", "007", False),
        ("Zoë [50%] a=b", "S02/é #1", False),
        ("Zoë [50%] a=b", "S02/é #1", True),
    ],
)
@pytest.mark.slow
def test_the_reading_snippets_give_names_back_exactly(
    fcluster, photographs, tmp_path, s3, series, episode, on_s3
):
    video = Stage(photographs).film(tmp_path / "v.mp4", ["a"], 10)
    store = s3.folder() if on_s3 else tmp_path / "out"
    fcluster(
        "run",
        video,
        "--series",
        series,
        "--episode",
        episode,
        "--store",
        store,
        "--model",
        "lbp",
        "--depth",
        "none",
    )
    assert_snippets_read(store, series, episode)


def test_every_public_column_is_documented():
    public = [*schemas.PUBLIC.values(), schemas.ACTORS]
    assert [name for schema in public for name in schema.names if f"`{name}`" not in TABLES] == []


def test_every_setting_is_documented_with_its_default():
    text = (ROOT / "docs/commands.md").read_text("utf-8")
    for name, value in [*TrackingSettings(), *ClusteringSettings()]:
        shown = {None: "automatic", "": "none"}.get(value, f"`{str(value).lower()}`")
        assert f"| `{name}` | {shown} |" in text


@pytest.mark.slow
def test_the_recipes_run(fcluster, first_run, photographs, weights, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FCLUSTER_STORE", "out")
    register_heif_opener()
    for folder in ("house", "veep", "cast"):
        Path(folder).mkdir()
    for number, copy in ((1, "house/e01.mp4"), (2, "house/e02.mp4"), (2, "veep/e01.mp4")):
        shutil.copy(first_run.videos / f"e{number}.mp4", copy)
    for character, name in (("a", "Gregory House"), ("b", "Eric Foreman")):
        Image.fromarray(photographs[character][9]).save(f"cast/{name}.heic")
    Path("scenes.csv").write_text("episode,start_s\ne01,0\ne01,1.8\n")
    for series in ("house", "veep"):
        api.run(
            series,
            series=series,
            store="out",
            weights=weights,
            detector="mtcnn",
            depth="none",
            verify=False,
        )

    said = []
    for line in re.findall(r"^fcluster (.*)", (ROOT / "docs/recipes.md").read_text("utf-8"), re.M):
        if "p1b622ebaa12" in line:  # The reader takes the id from the suggestion.
            line = line.replace("p1b622ebaa12", re.search(r"(p\w{11}) +Hugh Laurie", said[-1])[1])
        said.append(fcluster(*shlex.split(line)).out)
    assert [role.series for role in api.open("out").roles("nm0491402")] == ["house", "veep"]
    assert "Gregory House" in Path("e01.vtt").read_text()
    assert "Eric Foreman" in Path("screen-time.csv").read_text()
    assert Path("portraits/Gregory House.jpg").exists()
    assert {path.suffix for path in Path().glob("house.*")} == {".otio", ".xml", ".edl", ".mp4"}
