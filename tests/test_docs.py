import pytest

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
    public = schemas.PUBLIC.values()
    assert [name for schema in public for name in schema.names if f"`{name}`" not in TABLES] == []


def test_every_setting_is_documented_with_its_default():
    text = (ROOT / "docs/commands.md").read_text("utf-8")
    for name, value in [*TrackingSettings(), *ClusteringSettings()]:
        shown = {None: "automatic", "": "none"}.get(value, f"`{str(value).lower()}`")
        assert f"| `{name}` | {shown} |" in text
