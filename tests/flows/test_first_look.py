"""`fcluster run --first`."""

import re
import stat
import tempfile
from pathlib import Path

import pytest

from fcluster.cli.first_look import parse_length
from tests.support.checks import snapshot

QUICK = "--depth", "none", "--no-verify"


@pytest.fixture(autouse=True)
def temporary(tmp_path, monkeypatch):
    (tmp_path / "tmp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "tmp"))
    return tmp_path / "tmp"


@pytest.mark.parametrize(
    ("text", "seconds"), [("3m", 180), ("90s", 90), ("1h30m", 5400), ("2.5 min", 150), ("1M5S", 65)]
)
def test_lengths(text, seconds):
    assert parse_length(text) == seconds


@pytest.mark.parametrize("words", [["3"], ["0s"], [""], ["-1m"], ["3:00"], ["3m", "--replace"]])
def test_a_wrong_length_or_option_is_refused(fcluster, words):
    assert "--first" in fcluster("run", "v.mp4", "--first", *words, status=2).err


def test_it_shows_the_start_and_leaves_only_a_private_report(
    fcluster, first_run, weights, tmp_path, temporary
):
    """The first two shots have a and b. Two more people come later."""
    (tmp_path / "notes.mp4").write_text("not a video")
    videos, store = (first_run.videos / "e1.mp4", tmp_path / "notes.mp4"), tmp_path / "store"
    options = "--first", "1.2s", "--store", store, "--weights", weights, *QUICK
    result = fcluster("run", *videos, *options, status=1)
    assert "First look: 2 people in 0:01 of video" in result.out
    assert "notes.mp4: it is not a video" in result.err
    report = Path(result.out.splitlines()[-1].removeprefix("Report:").strip())
    assert (store.exists(), set(temporary.rglob("*"))) == (False, {report, report.parent})
    assert stat.S_IMODE(report.parent.stat().st_mode) == 0o700
    assert "a first look, not published" in report.read_text()
    assert "fcluster review" not in report.read_text()


def test_it_names_known_people_leaves_forgotten_ones_out_and_writes_nothing(fcluster, show):
    fcluster("name", show.person("a"), "Ann", *show.where)
    fcluster("forget", show.person("b"), "--yes", *show.where)
    before = snapshot(show.store)
    video = show.videos / "e1.mp4", "--episode", "another id"
    said = fcluster("run", *video, "--first", "1.2s", *show.where, *QUICK).out
    assert re.findall(r"^p\w{11} +(\w+)", said, re.M) == ["Ann"]
    assert snapshot(show.store) == before
