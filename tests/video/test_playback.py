"""Whatever the source, the player shows each frame at the time that the tables give it."""

import io
from itertools import pairwise

import av
import numpy as np
import pytest

from fcluster_core.errors import VideoError
from fcluster_core.series.playback import open_playback, source_stamp
from fcluster_core.store.episodes import write_shots
from fcluster_core.store.manifest import Episode
from fcluster_core.store.store import Store
from fcluster_core.video.reader import open_video
from fcluster_core.video.segments import SAMPLE_RATE, SEGMENT_S, segment_count
from fcluster_core.video.shots import ShotRecorder
from tests.support.films import write_video

BITS = 10
SOURCES = {
    "mp4": ("libx264", "yuv420p"),
    "mkv": ("libx264", "yuv444p"),
    "webm": ("libvpx-vp9", "yuv420p"),
    "ts": ("libx264", "yuv420p"),
    "mpg": ("mpeg2video", "yuv420p"),
    "mxf": ("mpeg2video", "yuv422p"),
    "avi": ("mpeg4", "yuv420p"),
    "mov": ("prores_ks", "yuv422p10le"),
    "h264": ("libx264", "yuv420p"),
}


def numbered(numbers):
    """Frames that show their number as black and white stripes."""
    for number in numbers:
        stripes = 255 * (number >> np.arange(BITS) & 1).astype(np.uint8)
        yield np.ascontiguousarray(np.broadcast_to(stripes.repeat(16)[:, None], (96, 160, 3)))


def number_of(image):
    return int((image[48, 8::16, 1] > 128) @ 2 ** np.arange(BITS))


def film(path, numbers, **options):
    codec, pixels = SOURCES[path.suffix[1:]]

    def prepare(stream):
        stream.codec_context.pix_fmt = pixels
        stream.codec_context.gop_size = 60
        stream.codec_context.max_b_frames = 2 * (codec != "libvpx-vp9")

    return write_video(path, numbered(numbers), codec, prepare=prepare, **options)


def tracked(path):
    """A store, the episode's record, and each frame's time and number."""
    store, frames = Store(str(path.parent / "store")), []
    with path.open("rb") as file, open_video(file) as video:
        shots = ShotRecorder(video.display.upright)
        for frame in video.frames():
            frames.append((frame.time_s, number_of(video.display.picture(frame.pixels, 1))))
            thumbnail = video.display.thumbnail(frame.pixels)
            shots.add(thumbnail, frame.time_s, frame.end_s, frame.index % 20 == 19)
        info = video.info()
    write_shots(store, "shots", shots.shots)
    status = "damaged" if info.damage else "ok"
    record = Episode(
        source=str(path), sha256="", status=status, video=info, files={"shots": "shots"}
    )
    return store, record, frames


def playback_of(store, record):
    return open_playback(store, record, source_stamp(record)[0])


def assert_plays_in_time(path):
    store, record, frames = tracked(path)
    playback, times = playback_of(store, record), []
    for number in range(segment_count(record.video)):
        for frame in av.open(io.BytesIO(playback.segment(number))).decode(video=0):
            times.append(time_s := number * SEGMENT_S + frame.time)
            wanted = [n for at, n in frames if at <= time_s + 0.005][-1]
            assert number_of(frame.to_ndarray(format="rgb24")) == wanted, time_s
    assert (times[0], times[-1]) == pytest.approx((0, record.video.duration_s), abs=0.1)
    assert max(b - a for a, b in pairwise(times)) <= 0.101
    return playback


@pytest.mark.parametrize("kind", SOURCES)
def test_every_frame_of_a_segment_is_the_one_of_its_time(tmp_path, kind):
    playback = assert_plays_in_time(film(tmp_path / f"v.{kind}", range(280)))
    assert playback.plays_as_it_is == (kind == "mp4")


@pytest.mark.parametrize("rate", [5, 24, 60])
def test_any_frame_rate(tmp_path, rate):
    assert_plays_in_time(film(tmp_path / "v.mkv", range(9 * rate), rate=rate))


def test_a_frame_that_is_held_fills_its_segments(tmp_path):
    times = [n / 25 for n in (*range(30), *range(230, 300))]
    assert_plays_in_time(film(tmp_path / "v.mkv", range(100), times_s=times))


@pytest.mark.parametrize("starts", [(3600,), (0, 7200), (50, 0), (0, 0), (2**33 / 90_000 - 2,)])
def test_a_clock_that_starts_late_jumps_or_wraps(tmp_path, starts):
    count, path = 300 // len(starts), tmp_path / "v.ts"
    parts = [
        film(
            path, n * count + np.arange(count), times_s=list(start + np.arange(count) / 25)
        ).read_bytes()
        for n, start in enumerate(starts)
    ]
    path.write_bytes(b"".join(parts))
    assert_plays_in_time(path)


def test_a_picture_whose_size_changes(tmp_path):
    first = film(tmp_path / "a.ts", range(130))
    larger = (image.repeat(2, 0).repeat(2, 1) for image in numbered(range(130, 300)))
    second = write_video(tmp_path / "b.ts", larger, times_s=list(np.arange(130, 300) / 25))
    first.write_bytes(first.read_bytes() + second.read_bytes())
    assert_plays_in_time(first)


def test_the_sound_keeps_its_time(tmp_path):
    with av.open(str(path := tmp_path / "v.mkv"), "w") as container:
        pictures = container.add_stream("libx264", rate=25, width=160, height=96)
        sound = container.add_stream("ac3", rate=44_100, layout="mono")
        for n, image in enumerate(numbered(range(250))):
            container.mux(pictures.encode(av.VideoFrame.from_ndarray(image, format="rgb24")))
            tone = np.sin(np.arange(1764, dtype=np.float32) / 9) * (150 <= n < 175)
            samples = av.AudioFrame.from_ndarray(tone[None], "fltp", "mono")
            samples.pts, samples.sample_rate = 1764 * n, 44_100
            container.mux(sound.encode(samples))
        container.mux([*pictures.encode(), *sound.encode()])
    segment = av.open(io.BytesIO(playback_of(*tracked(path)[:2]).segment(1)))
    heard = np.concatenate([frame.to_ndarray()[0] for frame in segment.decode(audio=0)])
    loud_s = SEGMENT_S + np.flatnonzero(abs(heard) > 0.3) / SAMPLE_RATE
    assert (loud_s[0], loud_s[-1]) == pytest.approx((6, 7), abs=0.05)


def test_a_source_that_is_gone_or_is_another_says_so(tmp_path):
    store, record, _ = tracked(path := film(tmp_path / "v.mp4", range(100)))
    for change in (lambda: film(path, range(300, 400)), lambda: path.write_text("text")):
        change()
        with pytest.raises(VideoError, match="no longer the video that was processed"):
            playback_of(store, record)
    path.unlink()
    with pytest.raises(VideoError, match="no longer at"):
        playback_of(store, record)
