import csv
import io

import av
import numpy as np
import pytest

from fcluster_core.errors import FclusterError
from fcluster_core.report.exports import Appearance, to_edl
from fcluster_core.report.timecode import Timecode
from fcluster_core.video.info import VideoInfo
from tests.support.checks import rows


@pytest.mark.parametrize(
    ("rate", "label", "frame"),
    [
        (25, "01:00:00:00", 90_000),
        (23.976, "00:01:00:01", 1441),
        (29.97, "00:00:59;29", 1799),
        (29.97, "00:01:00;02", 1800),
        (29.97, "00:10:00;00", 17_982),
        (29.97, "01:00:00;00", 107_892),
        (59.94, "00:01:00;04", 3600),
    ],
)
def test_timecode_labels(rate, label, frame):
    timecode = Timecode.of(rate, label)
    assert (timecode.frame(label), timecode.label(frame)) == (frame, label)


@pytest.mark.parametrize("timecode", [Timecode(24, False), Timecode(30, True), Timecode(60, True)])
def test_every_frame_has_its_own_label(timecode):
    assert all(timecode.frame(timecode.label(frame)) == frame for frame in range(40_000))


def test_an_edl_is_in_the_sources_timecode():
    videos = {
        "a": VideoInfo(0, 99, 30000 / 1001, "10:00:58;00", 0, 0, None),
        "b": VideoInfo(0, 9, 25, None, 0, 0, None),
    }
    scenes = [Appearance("a", "p", None, 1.001, 3.003), Appearance("a", "p", None, 10.01, 11.011)]
    assert to_edl("Ann", scenes, videos, {"a": "a\n.mov"}).decode().splitlines() == [
        "TITLE: Ann",
        "FCM: DROP FRAME",
        "",
        "001  AX       V     C        10:00:59;00 10:01:01;02 01:00:00;00 01:00:02;00",
        "* FROM CLIP NAME: a .mov",
        "",
        "002  AX       V     C        10:01:08;02 10:01:09;02 01:00:02;00 01:00:03;00",
        "* FROM CLIP NAME: a .mov",
    ]
    with pytest.raises(FclusterError, match="one frame rate"):
        to_edl("Ann", [*scenes, Appearance("b", "p", None, 0, 1)], videos, {})


def test_names_stay_text_in_a_spreadsheet(fcluster, show, tmp_path):
    for character, name in zip("abc", ["=1+1", 'Zoë "Z" O\'Neil', "-2,@x"], strict=True):
        fcluster("name", *show.where, "--", show.person(character), name)
    fcluster("export", tmp_path / "a.csv", *show.where)
    table = list(csv.DictReader(io.StringIO((tmp_path / "a.csv").read_text("utf-8-sig"))))
    assert {row["person_name"] for row in table} == {"'=1+1", 'Zoë "Z" O\'Neil', "'-2,@x", ""}
    assert len(table) == len(rows(show.store, "show", "appearances"))


def test_subtitles_are_what_ffmpeg_reads_back(fcluster, show, tmp_path):
    fcluster("name", *show.where, show.person("a"), name := "<script> --> & Zoë")
    fcluster("export", tmp_path / "a.vtt", *show.where, "--episode", "e1", "--person", name)
    with av.open(str(tmp_path / "a.vtt")) as container:
        cues = [
            (p.pts, p.duration, p.decode()[0].dialogue.decode())
            for p in container.demux()
            if p.size
        ]
    assert cues == [(0, 1800, name), (3000, 600, name)]


def test_a_preview_has_every_frame_with_boxes_drawn(fcluster, show, tmp_path):
    fcluster("name", *show.where, show.person("a"), "Zoë 第一")
    fcluster("export", tmp_path / "p.mp4", *show.where, "--episode", "e1")
    with av.open(str(tmp_path / "p.mp4")) as container:
        frames = [
            (frame.time, frame.to_ndarray(format="rgb24")) for frame in container.decode(video=0)
        ]
    assert [time for time, _ in frames] == pytest.approx(np.arange(90) / 25)
    (face,) = [
        row
        for row in rows(show.store, "show", "faces")
        if (row["episode"], row["frame"]) == ("e1", 20)
    ]
    edge = frames[20][1][round(face["y2"]), round(face["x1"]) + 5 : round(face["x2"]) - 5].mean(
        axis=0
    )
    assert edge == pytest.approx([0x3B, 0x7D, 0xD8], abs=35)


@pytest.mark.parametrize(
    ("name", "message"), [("a.vtt", "--episode"), ("a.edl", "--person"), ("a.xyz", "must end in")]
)
def test_an_export_that_needs_a_choice_asks_for_it(fcluster, first_run, tmp_path, name, message):
    assert message in fcluster("export", tmp_path / name, *first_run.where, status=2).err


def test_a_preview_never_overwrites_an_episode_or_draws_on_another_file(
    fcluster, first_run, tmp_path
):
    e1, e2 = first_run.videos / "e1.mp4", first_run.videos / "e2.mp4"
    command = *first_run.where, "--episode", "e1"
    assert "own video" in fcluster("export", e1, *command, status=1).err
    assert (
        "not the file"
        in fcluster("export", tmp_path / "p.mp4", *command, "--source", e2, status=1).err
    )
    assert not list(tmp_path.iterdir())
