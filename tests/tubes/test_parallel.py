"""Tracking in chunks gives what a single pass gives, whatever the file."""

import hashlib
import io
import math
import os
import signal
from concurrent.futures import CancelledError
from contextlib import closing
from dataclasses import astuple
from threading import Event

import av
import numpy as np
import pytest

from fcluster_core.errors import FclusterError
from fcluster_core.io.views import SharedFile
from fcluster_core.runtime.subprocesses import Callback, pool
from fcluster_core.series import track
from fcluster_core.settings import TrackingSettings
from fcluster_core.store.store import Store
from fcluster_core.tubes import parallel
from fcluster_core.tubes.tracking import Tracking
from fcluster_core.video import chunks
from fcluster_core.video.reader import open_video
from tests.support.films import scene, write_video
from tests.support.processes import until
from tests.support.tiles import TileDetector, film


@pytest.fixture(scope="module", autouse=True)
def _kept_children():
    with pool.kept():
        yield


@pytest.fixture(autouse=True)
def _short_chunks(monkeypatch):
    monkeypatch.setattr(chunks, "SHORTEST_S", 2)
    monkeypatch.setattr(chunks, "LONGEST_S", 2)
    monkeypatch.setattr(parallel, "usable_cores", lambda: 2)


def key_frames(stream):
    stream.codec_context.gop_size, stream.codec_context.max_b_frames = 15, 2


def filmed(path, seed=0, lengths=None, **options):
    """About ten seconds, with shots from one frame to longer than a chunk."""
    random = np.random.default_rng(seed)
    lengths = lengths or random.permutation([1, 3, 8, 12, 17, 20, 25, 30, 45, 90]).tolist()
    script = [random.permutation(list("abcd"))[: (n + 1) % 3] for n in range(len(lengths))]
    return write_video(path, film(script, lengths), prepare=key_frames, **options).read_bytes()


def outcome(tracking, info):
    tubes = [astuple(tube) for tube in tracking.tubes()]
    timeline = tracking.timeline
    frames = [astuple(timeline.frames_of(shot)) for shot in timeline.shots]
    return tubes, [*map(astuple, timeline.shots)], frames, tracking.dropped, info()


def compare(data, detector=None, until_s=math.inf):
    """Return the video's info, and whether the chunks did all the work."""
    detector, settings = detector or TileDetector(), TrackingSettings()
    file = SharedFile(io.BytesIO(data))
    with open_video(file.view(), until_s) as video:
        expected = outcome(Tracking(video, detector, settings, True), video.info)
    with open_video(file.view(), until_s) as video:
        tracking = parallel.ParallelTracking(file, video, detector, settings, True)
        np.testing.assert_equal(outcome(tracking, tracking.info), expected)
        assert expected[0]
        return tracking.info(), video.info().frames == 0


@pytest.mark.parametrize(
    ("seed", "name", "codec"),
    [
        (0, "v.mp4", "libx264"),
        (1, "v.mkv", "libx264"),
        (2, "v.ts", "libx264"),
        (3, "v.ts", "mpeg2video"),  # Its groups of pictures are open.
        (4, "v.mov", "mpeg4"),
        (5, "v.webm", "libvpx-vp9"),
    ],
)
def test_healthy_files_are_tracked_wholly_in_chunks(tmp_path, seed, name, codec):
    info, in_chunks = compare(filmed(tmp_path / name, seed, codec=codec))
    assert (info.frames, info.damage, in_chunks) == (251, None, True)


def test_a_variable_rate_and_a_late_start(tmp_path):
    times_s = 3 + np.random.default_rng(0).choice([0.02, 0.04, 0.1], 251).cumsum()
    assert compare(filmed(tmp_path / "v.mkv", times_s=times_s.tolist()))[1]


def test_a_video_without_cuts(tmp_path):
    assert compare(filmed(tmp_path / "v.mp4", lengths=[200]))[1]


def test_only_the_start(tmp_path):
    info, in_chunks = compare(filmed(tmp_path / "v.mp4"), until_s=7)
    assert (info.frames, info.damage, in_chunks) == (175, None, True)


@pytest.mark.parametrize("name", ["v.avi", "v.h264"])
def test_files_with_poor_timestamps_or_none(tmp_path, name):
    assert compare(filmed(tmp_path / name))[0].frames == 251


@pytest.mark.parametrize("place", [0.2, 0.5, 0.8])
def test_damage_is_described_as_a_single_pass_does(tmp_path, place):
    data = filmed(tmp_path / "v.mp4")
    start = int(place * len(data))
    info, in_chunks = compare(data[:start] + bytes(2000) + data[start + 2000 :])
    assert (bool(info.damage), in_chunks) == (True, False)


def test_a_file_that_is_cut_short(tmp_path):
    data = filmed(tmp_path / "v.mkv")
    assert "missing" in compare(data[: len(data) * 3 // 4])[0].damage


def test_a_clock_that_restarts(tmp_path):
    data = filmed(tmp_path / "a.ts") + filmed(tmp_path / "b.ts", seed=1)
    assert compare(data)[0].frames == 502


@pytest.mark.parametrize("name", ["detector", "yunet", "batched_yunet"])
def test_the_real_detectors_work_in_a_child(request, tmp_path, photographs, name):
    images = [scene((photographs["a"][n // 9], 30, 80), seed=n // 9) for n in range(27)]
    video = write_video(tmp_path / "v.mp4", images, "mjpeg", rate=5, prepare=full_range)
    assert compare(video.read_bytes(), request.getfixturevalue(name))[0].frames == 27


def test_an_episode_that_is_tracked_on_a_gpu_is_decoded_as_any_other(tmp_path, monkeypatch):
    """A hardware decoder gives other pixels, and a repair could not find the same tubes again."""
    sha256, opened, honest = hashlib.sha256(filmed(tmp_path / "v.mp4")).hexdigest(), [], av.open
    monkeypatch.setattr(
        av, "open", lambda *a, **k: opened.append(k.get("hwaccel")) or honest(*a, **k)
    )
    monkeypatch.setattr(track, "_uses_gpu", lambda _: True)
    monkeypatch.setattr(track, "load_detector", lambda *_: TileDetector())
    store, video = Store(str(tmp_path / "store")), str(tmp_path / "v.mp4")
    record = track.track_video(store, "s", "e1", video, sha256, TrackingSettings(), "cuda")
    assert (record.on_gpu, set(opened)) == (True, {None})


def full_range(stream):
    stream.codec_context.pix_fmt = "yuvj420p"


class FatalDetector(TileDetector):
    def detect(self, picture, thorough=True):
        os.kill(os.getpid(), signal.SIGKILL)


def test_a_child_that_is_killed_fails_the_episode(tmp_path):
    file = SharedFile(io.BytesIO(filmed(tmp_path / "v.mp4")))
    with open_video(file.view()) as video, pytest.raises(FclusterError, match="status -9"):
        list(parallel.ParallelTracking(file, video, FatalDetector(), TrackingSettings()).tubes())
    assert pool.busy == 0


def test_stopping_halfway_leaves_no_child_at_work(tmp_path, monkeypatch):
    at_work, told_to_stop = Event(), Event()

    def with_an_endless_last_chunk(note):
        def report_until_stopped(_):
            at_work.set()
            with pytest.raises(CancelledError):
                until(lambda: not note(0), 60)
            told_to_stop.set()
            return note(0)

        return Callback(report_until_stopped if note.args[0].stop_s == math.inf else note)

    monkeypatch.setattr(parallel, "Callback", with_an_endless_last_chunk)
    file = SharedFile(io.BytesIO(filmed(tmp_path / "v.mp4")))
    with open_video(file.view()) as video:
        tracking = parallel.ParallelTracking(file, video, TileDetector(), TrackingSettings())
        with closing(tracking.tubes()) as tubes:
            next(tubes)
            assert at_work.wait(60)
            assert pool.busy
    assert (told_to_stop.is_set(), pool.busy) == (True, 0)


def test_little_memory_means_fewer_children(tmp_path, monkeypatch):
    monkeypatch.setattr(parallel, "usable_memory", lambda: 1_800_000_000)
    assert not compare(filmed(tmp_path / "v.mp4"))[1]
