"""Cuts of two seasons whose files have like names and three frame rates."""

import json
import random
import tomllib
from fractions import Fraction
from itertools import pairwise
from urllib.parse import unquote
from xml.etree import ElementTree

import av
import numpy as np
import pyarrow as pa
import pytest

import fcluster
from fcluster_core.cast.highlights import CutRules, highlights
from fcluster_core.report import edl
from fcluster_core.report.cut import Event, name_sources
from fcluster_core.report.final_cut import to_final_cut
from fcluster_core.report.otio import to_otio
from fcluster_core.video.info import VideoInfo
from tests.support.films import scene
from tests.support.places import ROOT

NTSC_24, NTSC_30 = Fraction(24000, 1001), Fraction(30000, 1001)
EPISODES = {
    "S01/e01": (NTSC_24, "01:00:00:00", 86_400, 300),
    "S01/e02": (Fraction(25), "10:00:00:00", 900_000, None),
    "S02/e01": (NTSC_30, "00:00:58;00", 1740, 500),
    "S02/e02": (Fraction(25), "00:00:00:00", 0, 700),
}
"""Each one's rate, timecode, that timecode in frames, and the pitch of its sound."""
SHOTS, EVENTS = [(4, False), (32, True), (64, False), (33, True)], [(4, 36), (100, 133)]
"""Each shot's frames and whether Ann is in it, and the frames that her cut should have."""


@pytest.fixture
def adapters():
    return pytest.importorskip("opentimelineio", reason="it has no wheel for Python 3.14").adapters


def film(path, rate, timecode, pitch, photograph):
    """A stripe's brightness counts the frames. The sound is on only while Ann is seen."""
    path.parent.mkdir(parents=True, exist_ok=True)
    shots = [n for n, (frames, _) in enumerate(SHOTS) for _ in range(frames)]
    with av.open(str(path), "w") as container:
        video = container.add_stream(
            "mpeg4", rate=rate, options={"qmin": "1", "qmax": "1"}, width=480, height=270
        )
        video.metadata["timecode"] = timecode
        audio = pitch and container.add_stream("pcm_s16le", rate=48_000, layout="stereo")
        for number, shot in enumerate(shots):
            image = scene(*[(photograph, 180, 60)] * SHOTS[shot][1], seed=shot)
            image[-16:, :256] = np.repeat([255 * (number >> bit & 1) for bit in range(8)], 32)[
                :, None
            ]
            container.mux(video.encode(av.VideoFrame.from_ndarray(image, format="rgb24")))
            if audio:
                ticks = np.arange(*(round(n * 48_000 / rate) for n in (number, number + 1)))
                wave = 9000 * SHOTS[shot][1] * np.sin(2 * np.pi * pitch * ticks / 48_000)
                samples = av.AudioFrame.from_ndarray(
                    wave.repeat(2)[None].astype("i2"), "s16", "stereo"
                )
                samples.pts, samples.sample_rate = int(ticks[0]), 48_000
                container.mux(audio.encode(samples))
        container.mux(video.encode())


@pytest.fixture(scope="module")
def seasons(tmp_path_factory, photographs):
    folder = tmp_path_factory.mktemp("Zoë #1 50%")
    for name, (rate, timecode, _, pitch) in EPISODES.items():
        film(folder / f"videos/{name}.mov", rate, timecode, pitch, photographs["a"][0])
    settings = {"model": "lbp", "depth": "none", "detector": "mtcnn", "verify": False}
    fcluster.run(folder / "videos", series="s", store=folder / "store", **settings)
    series = fcluster.open(folder / "store")["s"]
    series.move(series.table("clusters")["tube_id"].to_pylist(), to="new")
    series.name(series.table("people")["person_id"][0].as_py(), "Ann & <Co>")
    return series, folder / "videos"


def expected(videos, names, with_sound=False):
    return [
        (str(videos / f"{name}.mov"), float(rate), zero + start, stop - start)
        for name in names
        for rate, _, zero, pitch in [EPISODES[name]]
        for start, stop in EVENTS
        if pitch or not with_sound
    ]


def read_back(track):
    return [
        (
            unquote(clip.media_reference.target_url.removeprefix("file://")),
            clip.source_range.start_time.rate,
            round(clip.source_range.start_time.value, 3),
            round(clip.source_range.duration.value),
        )
        for clip in track.find_clips()
    ]


@pytest.mark.slow
@pytest.mark.parametrize(("name", "sound_tracks"), [("cut.otio", 1), ("cut.xml", 2)])
def test_a_timeline_is_read_back_with_the_right_frames(
    adapters, seasons, tmp_path, name, sound_tracks
):
    series, videos = seasons
    (path,) = series.export(tmp_path / name, people="Ann & <Co>")
    timeline = adapters.read_from_file(path)
    (picture,) = timeline.video_tracks()
    assert read_back(picture) == expected(videos, EPISODES)
    assert (timeline.name, len(picture)) == ("Ann & <Co>", 8)
    assert len({clip.name for clip in picture}) == 4
    starts = [clip.range_in_parent().start_time.to_seconds() for clip in picture]
    assert len(timeline.audio_tracks()) == sound_tracks
    for track in timeline.audio_tracks():
        assert read_back(track) == expected(videos, EPISODES, with_sound=True)
        heard = [clip.range_in_parent().start_time.to_seconds() for clip in track.find_clips()]
        assert heard == pytest.approx(starts[:2] + starts[4:], abs=0.001)
    if name == "cut.xml":
        items = ElementTree.parse(path).findall(".//video/track/clipitem")
        assert [(int(i.findtext("in")), int(i.findtext("out"))) for i in items] == EVENTS * 4


@pytest.mark.slow
def test_edls_are_read_back_with_the_right_frames(adapters, seasons, tmp_path):
    series, videos = seasons
    paths = series.export(tmp_path / "cut.edl", named_only=True)
    parts, names = [["S01/e01"], ["S01/e02", "S02/e02"], ["S02/e01"]], set()
    for path, episodes in zip(paths, parts, strict=True):
        timeline = adapters.read_from_file(path, rate=float(EPISODES[episodes[0]][0]))
        assert read_back(timeline.video_tracks()[0]) == expected(videos, episodes)
        assert read_back(timeline.audio_tracks()[1]) == expected(videos, episodes, with_sound=True)
        names |= {(c.metadata["cmx_3600"]["reel"], c.name) for c in timeline.find_clips()}
    assert names == {(name.replace("/", "").upper(), f"{name}.mov") for name in EPISODES}

    series.export(tmp_path / "cut.edl", named_only=True, episodes="S02/e01")
    assert [path.name for path in tmp_path.iterdir()] == ["cut.edl"]
    assert (tmp_path / "cut.edl").read_text().splitlines()[1:4] == [
        "FCM: DROP FRAME",
        "",
        "001  S02E01   AA/V  C        00:00:58;04 00:00:59;06 01:00:00;00 01:00:01;02",
    ]


@pytest.mark.slow
def test_a_reel_has_the_frames_and_the_sound_of_each_event(seasons, tmp_path):
    (path,) = seasons[0].export(tmp_path / "cut.mp4", named_only=True, reel=True)
    with av.open(path) as container:
        stripes = [
            f.to_ndarray(format="gray")[-8, 16:256:32] > 128 for f in container.decode(video=0)
        ]
    with av.open(path) as container:
        sound = np.concatenate([frame.to_ndarray()[0] for frame in container.decode(audio=0)])
    numbers = np.array(stripes) @ 2 ** np.arange(8)
    bounds = [0, *(1 + np.flatnonzero(abs(np.diff(numbers)) > 2)), len(numbers)]
    events = [(rate, pitch, event) for rate, *_, pitch in EPISODES.values() for event in EVENTS]
    for (first, stop), (rate, pitch, (start, end)) in zip(pairwise(bounds), events, strict=True):
        assert (numbers[first], stop - first) == (start, round((end - start) * 25 / rate))
        assert end - 2 <= numbers[stop - 1] < end
        heard = sound[first * 1920 : stop * 1920]
        if pitch:
            assert abs(np.fft.rfft(heard, 48_000)).argmax() == pitch
            assert min(heard[400:900].std(), heard[-1500:-1000].std()) > 0.1
        else:
            assert abs(heard[2000:-2000]).max() < 0.001


def source(rate=25.0, name="e1"):
    return name_sources(
        {name: (f"s3://a b/{name}.mov", VideoInfo(0, 9000, rate, None, 64, 36, None))}
    )[name]


def test_a_long_edl_is_split_and_loses_no_event(adapters):
    events = [Event(source(name="a\nvery long name"), 2 * n, 2 * n + 1) for n in range(1000)]
    lists = [
        adapters.read_from_string(e.decode(), "cmx_3600", rate=25) for e in edl.to_edls("A", events)
    ]
    starts = [[c.source_range.start_time.value for c in t.video_tracks()[0]] for t in lists]
    assert starts == [list(range(0, 49_900, 50)), [49_900, 49_950]]


@pytest.mark.parametrize("rate", [12.5, 15, 29.97, 59.94, 120, 1000])
def test_any_rate_makes_a_timeline_with_the_right_times(adapters, rate):
    for write, adapter in ((to_otio, "otio_json"), (to_final_cut, "fcp_xml")):
        text = write("A", [Event(source(rate), 8000, 8010)]).decode()
        (clip,) = adapters.read_from_string(text, adapter).video_tracks()[0]
        assert clip.source_range.start_time.to_seconds() == pytest.approx(8000, abs=0.02)
        assert clip.media_reference.target_url == "s3://a%20b/e1.mov"


def test_a_timeline_needs_no_library_and_links_each_clips_picture_and_sound():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert [name for name in project["dependencies"] if "otio" in name or "timeline" in name] == []
    events = [Event(source(), 2, 3), Event(source(), 8, 10)]
    clips = ElementTree.fromstring(to_final_cut("A & <B>", events)).findall(".//clipitem")
    places = [[int(clip.findtext(key)) for key in ("start", "end", "in", "out")] for clip in clips]
    assert places == [[0, 25, 50, 75], [25, 75, 200, 250]] * 3
    for number, clip in enumerate(clips):
        linked = [link.text for link in clip.findall("link/linkclipref")]
        assert linked == [other.get("id") for other in clips[number % 2 :: 2]]
    picture, sound = json.loads(to_otio("A", events))["tracks"]["children"]
    assert [clip["source_range"]["start_time"]["value"] for clip in picture["children"]] == [
        50,
        200,
    ]
    assert sound["children"] == picture["children"]


def cut_of(bounds, tubes, **rules):
    columns = ["shot", "start_s", "end_s", "confidence"]
    table = pa.table([pa.array(column) for column in zip(*tubes, strict=True)], columns)
    return highlights(table, list(pairwise(bounds)), CutRules(**rules))


def test_a_cut_has_whole_shots_without_flashes_glimpses_or_doubtful_tubes():
    bounds = [0, 4, 5.5, 8, 20, 20.5, 30, 34, 40, 50, 200]
    dialogue = [(0, 1.0, 3.0, 1.0), (2, 5.5, 8.0, 0.9)]
    flash, doubtful, glimpse = (4, 20.0, 20.5, 1.0), (6, 30.0, 34.0, 0.36), (8, 41.0, 41.4, 1.0)
    tubes = [*dialogue, flash, doubtful, glimpse, (9, 55.0, 60.0, 1.0), (9, 100.0, 110.0, 1.0)]
    assert cut_of(bounds, tubes) == [(0, 8), (50, 60), (100, 110)]
    assert cut_of(bounds, tubes[:4], gap=1, min_length=0, min_confidence=0) == [
        (0, 4),
        (5.5, 8),
        (20, 20.5),
        (30, 34),
    ]
    assert cut_of(bounds, dialogue, gap=0, handles=1) == [(0, 9)]


@pytest.mark.parametrize("seed", range(10))
def test_events_lie_on_cuts_and_are_long_enough_and_far_enough_apart(seed):
    chance = random.Random(seed)
    bounds = np.cumsum([0, *(chance.uniform(0.2, 5) for _ in range(60))]).tolist()
    tubes = [(n, bounds[n], bounds[n + 1], 1.0) for n in chance.sample(range(60), 20)]
    events = cut_of(bounds, tubes)
    assert {time_s for event in events for time_s in event} <= set(bounds)
    assert all(end - start >= 0.999 for start, end in events)
    assert all(after[0] - before[1] > 2 for before, after in pairwise(events))
    for _, start, end, _ in tubes:
        assert end - start < 1 or any(a <= start and end <= b for a, b in events)
