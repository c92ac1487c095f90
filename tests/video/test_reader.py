import csv
import io
from fractions import Fraction

import av
import numpy as np
import pytest

from fcluster_core.errors import VideoError
from fcluster_core.tubes.crops import to_jpeg
from fcluster_core.video.reader import open_video
from tests.support.films import backdrop, write_video
from tests.support.places import SHARED, needs_shared


def moving(count):
    return [np.roll(backdrop(0), 5 * n, axis=1) for n in range(count)]


def read(path):
    with open(path, "rb") as file, open_video(file) as video:
        frames = list(video.frames())
        return [f.time_s for f in frames], video.info(), video.display.picture(frames[0].pixels, 1)


def test_times_are_presentation_times_less_the_first(tmp_path):
    times = [7.0, 7.04, 7.08, 7.5, 7.54, 9.0, 9.04]
    got, info, _ = read(write_video(tmp_path / "v.mkv", moving(7), times_s=times))
    assert got == pytest.approx([time - 7 for time in times])
    assert (info.frames, info.damage) == (7, None)


@pytest.mark.parametrize(
    ("name", "codec"),
    [("v.avi", "libx264"), ("v.avi", "mpeg4"), ("v.ts", "libx264"), ("v.h264", "libx264")],
)
def test_times_are_even_whatever_the_container_does_to_timestamps(tmp_path, name, codec):
    got, info, _ = read(write_video(tmp_path / name, moving(30), codec))
    assert got == pytest.approx(np.arange(30) / 25, abs=0.045)
    assert (np.diff(got) > 0).all()
    assert info.damage is None


def test_a_clock_that_restarts_carries_on(tmp_path):
    part = write_video(tmp_path / "part.ts", moving(25)).read_bytes()
    (tmp_path / "joined.ts").write_bytes(part + part)
    assert read(tmp_path / "joined.ts")[0] == pytest.approx(np.arange(50) / 25)


def test_rotated_video_is_upright(tmp_path):
    sideways = [np.ascontiguousarray(np.rot90(backdrop(0), -1))] * 2
    _, info, picture = read(
        write_video(tmp_path / "v.mp4", sideways, prepare=lambda s: s.set_display_rotation(90))
    )
    assert (info.width, info.height) == (480, 270)
    assert np.abs(picture.astype(int) - backdrop(0)).mean() < 3


def test_wide_pixels_are_made_square(tmp_path):
    def widen(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(3, 2)

    _, info, picture = read(write_video(tmp_path / "v.mp4", moving(2), prepare=widen))
    assert (info.width, info.height, picture.shape) == (720, 270, (270, 720, 3))


@pytest.mark.parametrize(("name", "options"), [("v.mp4", {"movflags": "faststart"}), ("v.mkv", {})])
def test_a_half_copied_file_keeps_what_decodes_and_says_what_is_missing(tmp_path, name, options):
    path = write_video(tmp_path / name, [backdrop(n) for n in range(150)], **options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    _, info, _ = read(path)
    assert 50 < info.frames < 100
    assert "to 6.0 s" in info.damage


@pytest.mark.parametrize(
    ("data", "cause"),
    [(b"", "empty"), (b"<html>404</html>", "not a video"), (to_jpeg(backdrop(0)), "still image")],
    ids=["empty", "page", "picture"],
)
def test_what_is_not_video_is_refused_with_its_cause(data, cause):
    with pytest.raises(VideoError, match=cause), open_video(io.BytesIO(data)):
        pass


def test_a_concat_script_opens_no_other_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_video(tmp_path / "other.mp4", moving(3))
    (tmp_path / "v.mp4").write_text("ffconcat version 1.0\nfile other.mp4\n")
    with pytest.raises(VideoError):
        read(tmp_path / "v.mp4")


@needs_shared
def test_files_from_the_wild_are_healthy_and_whole():
    with open(SHARED / "bench/wild/frames.csv") as file:
        expected = {row["episode"]: (int(row["frames"]), None) for row in csv.DictReader(file)}
    infos = {path.stem: read(path)[1] for path in SHARED.glob("bench/wild/w*")}
    assert {name: (info.frames, info.damage) for name, info in infos.items()} == expected


def test_tags_that_are_not_utf_8_do_no_harm(tmp_path):
    with av.open(path := tmp_path / "v.mov", "w", options={"movflags": "use_metadata_tags"}) as mov:
        mov.metadata.update(title="CafQQQ", timecode="01:00:00:QQQ")
        stream = mov.add_stream("mpeg4", 25, width=64, height=48)
        mov.mux([*stream.encode(av.VideoFrame(64, 48)), *stream.encode()])
    path.write_bytes(path.read_bytes().replace(b"QQQ", "ééé".encode("latin-1")))
    info = read(path)[1]
    assert (info.frames, info.start_timecode) == (1, None)
