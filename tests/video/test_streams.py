"""Files with several video streams, or with sound that starts before the picture."""

import csv
import json
from fractions import Fraction
from xml.etree import ElementTree

import av
import cv2
import numpy as np
import pytest

import fcluster
from fcluster_core.video.reader import open_video
from tests.support.films import backdrop, scene, write_late_video


def info_of(path):
    with open(path, "rb") as file, open_video(file) as video:
        list(video.frames())
        return video.info()


@pytest.mark.parametrize("suffix", ["ts", "mkv", "mp4"])
@pytest.mark.parametrize("proxy_first", [True, False])
def test_the_picture_is_neither_a_proxy_nor_a_poster(tmp_path, suffix, proxy_first):
    plans = [((96, 54), 25), ((320, 180), 25)][:: 1 if proxy_first else -1]
    plans += [((640, 360), 1)] * (suffix != "ts")
    with av.open(tmp_path / f"v.{suffix}", "w") as container:
        streams = [container.add_stream("mpeg4", rate=25, width=w, height=h) for (w, h), _ in plans]
        for number in range(26):
            for stream, (size, frames) in zip(streams, plans, strict=True):
                picture = av.VideoFrame.from_ndarray(backdrop(0, size), format="rgb24")
                if number <= frames:
                    container.mux(stream.encode(picture if number < frames else None))
    info = info_of(tmp_path / f"v.{suffix}")
    assert (info.width, info.frames, info.damage) == (320, 25, None)


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts", "mov"])
@pytest.mark.parametrize(("sound_s", "picture_s", "offset_s"), [(0, 2, 2), (0, 0, 0), (1, 0, 0)])
def test_the_offset_is_how_long_the_picture_follows_the_sound(
    tmp_path, suffix, sound_s, picture_s, offset_s
):
    frames = [backdrop(0, (96, 54))] * 25
    info = info_of(write_late_video(tmp_path / f"v.{suffix}", frames, picture_s, sound_s))
    assert (info.duration_s, info.damage) == (pytest.approx(1), None)
    assert info.offset_s == pytest.approx(offset_s, abs=0.03 * offset_s)


@pytest.mark.slow
def test_every_export_is_on_a_players_clock(tmp_path, photographs):
    face = cv2.resize(photographs["a"][0], None, fx=1.4, fy=1.4)
    frames = [scene(seed=1)] * 25 + [scene((face, 150, 50))] * 50
    video = write_late_video(tmp_path / "late.mp4", frames, 2)
    fcluster.run(video, series="s", store=tmp_path / "store", model="lbp", detector="mtcnn")
    series = fcluster.open(tmp_path / "store")["s"]
    (row,) = series.table("appearances").to_pylist()
    assert (row["start_s"], series.table("episodes")["offset_s"].to_pylist()) == (1, [2])

    def exported(name, **options):
        series.export(tmp_path / name, **options)
        return tmp_path / name

    assert "00:00:03.000 --> 00:00:05.000" in exported("a.vtt", by="appearance").read_text()
    (line,) = csv.DictReader(exported("a.csv").read_text("utf-8-sig").splitlines())
    assert (float(line["start_s"]), line["start_timecode"]) == (3, "00:00:03:00")
    (total,) = json.loads(exported("a.json", by="episode").read_text())["screen_time"]
    assert (total["first_s"], total["last_s"], total["screen_time_s"]) == (3, 5, 2)
    cut = {"people": row["person_id"], "min_confidence": 0}
    assert "00:00:03:00 00:00:05:00" in exported("a.edl", **cut).read_text()
    clip = json.loads(exported("a.otio", **cut).read_text())["tracks"]["children"][0]["children"][0]
    ranges = clip["source_range"], clip["media_references"]["DEFAULT_MEDIA"]["available_range"]
    assert [times["start_time"]["value"] for times in ranges] == [75, 0]
    clip = ElementTree.parse(exported("a.xml", **cut)).find(".//clipitem")
    assert (clip.findtext("in"), clip.findtext("file/timecode/frame")) == ("75", "0")
    with av.open(exported("a.mp4")) as preview:
        shown = [
            (f.pts * f.time_base, np.max(f.to_ndarray(format="gray"))) for f in preview.decode()
        ]
    assert [(time_s, light > 20) for time_s, light in shown[:2]] == [
        (0, False),
        (Fraction(2), True),
    ]

    (tmp_path / "scenes.csv").write_text("start\n0:00\n0:03\n")
    series.set_scenes(tmp_path / "scenes.csv")
    scenes = fcluster.open(tmp_path / "store")["s"].table("scenes")
    assert scenes["start_s"].to_pylist() == [0, 1]
