"""Video as it really arrives: colour, shape, damage, and what is past a limit."""

import io
import random
import re
from fractions import Fraction

import av
import numpy as np
import pytest

from fcluster_core.errors import VideoError
from fcluster_core.video import reader
from fcluster_core.video.reader import open_video
from tests.support.films import backdrop, write_video

CONTAINERS = {
    "mp4": ("libx264", {"movflags": "faststart"}),
    "mkv": ("mjpeg", {}),
    "webm": ("libvpx-vp9", {}),
    "ts": ("libx264", {}),
    "avi": ("mpeg4", {}),
    "mxf": ("mpeg2video", {}),
    "mpg": ("mpeg2video", {}),
    "flv": ("libx264", {}),
}


def read(data):
    """Times, facts, and the first and last pictures."""
    with open_video(io.BytesIO(data)) as video:
        frames = list(video.frames())
        ends = [video.display.picture(frames[n].pixels, 1).astype(int) for n in (0, -1)]
        return np.array([frame.time_s for frame in frames]), video.info(), *ends


@pytest.fixture(scope="module", params=CONTAINERS)
def film(request, tmp_path_factory):
    """Ten seconds, with grain, so that every frame costs about the same."""

    def prepare(stream):
        stream.codec_context.gop_size = 10
        stream.codec_context.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"

    codec, options = CONTAINERS[request.param]
    grain = np.random.default_rng(0).integers(0, 30, (250, 96, 160, 3), np.uint8)
    path = tmp_path_factory.mktemp("odd") / f"v.{request.param}"
    frames = grain + backdrop(0, (160, 96)) // 2
    return write_video(path, frames, codec, prepare=prepare, **options).read_bytes()


def test_a_hole_is_reported_with_its_times_and_shifts_no_others(film):
    assert read(film)[1].damage is None
    start, size = len(film) * 2 // 5, len(film) // 5
    times, info, *_ = read(film[:start] + bytes(size) + film[start + size :])
    first, last = map(float, re.search(r"from ([\d.]+) s to ([\d.]+) s", info.damage).groups())
    assert (first, last) == pytest.approx((4, 6), abs=1.5)
    assert not ((times > first + 0.1) & (times < last - 0.1)).any()
    assert info.duration_s == pytest.approx(10, abs=0.1)


def test_a_copy_into_a_file_of_full_size_is_damaged_while_it_is_half_done(film):
    _, info, *_ = read(film[: len(film) // 2].ljust(len(film), b"\0"))
    assert 80 < info.frames < 150
    assert info.damage


def test_any_damage_gives_rising_times_or_a_refusal(film):
    chance, decoded = random.Random(0), 0
    for _ in range(8):
        data = bytearray(film[: len(film) // 3])
        for _ in range(5):
            start, size = chance.randrange(len(data)), chance.choice([1, 30, 3000])
            data[start : start + size] = chance.randbytes(size)
        try:
            times = read(bytes(data))[0]
        except VideoError:
            continue
        decoded += 1
        assert times[0] == 0
        assert (np.diff(times) > 0).all()
    assert decoded


@pytest.mark.parametrize("name", ["v.mkv", "v.mp4", "v.ts"])
def test_pauses_are_no_damage(tmp_path, name):
    times = [0, 0.04, 3, 3.04, 3.08, 9]
    data = write_video(tmp_path / name, [backdrop(0)] * 6, times_s=times).read_bytes()
    got, info, *_ = read(data)
    assert (list(got), info.damage) == (pytest.approx(times), None)


@pytest.mark.parametrize(("first_s", "second_s"), [(2**33 / 90_000 - 2, None), (0, 7200), (50, 0)])
def test_a_clock_that_wraps_or_is_spliced_runs_on(tmp_path, first_s, second_s):
    starts = [first_s] if second_s is None else [first_s, second_s]
    count = 100 // len(starts)
    parts = (
        write_video(tmp_path / "v.ts", [backdrop(0)] * count, times_s=list(times)).read_bytes()
        for times in (start + np.arange(count) / 25 for start in starts)
    )
    assert read(b"".join(parts))[0] == pytest.approx(np.arange(100) / 25, abs=0.002)


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_turned_and_mirrored_video_is_shown_as_a_player_shows_it(tmp_path, turns, mirrored):
    def prepare(stream):
        stream.set_display_rotation(90 * turns, hflip=mirrored)

    path = write_video(tmp_path / "v.mp4", [backdrop(0)] * 2, prepare=prepare)
    shown = np.rot90(backdrop(0), turns)
    assert abs(read(path.read_bytes())[2] - (shown[:, ::-1] if mirrored else shown)).mean() < 3


@pytest.mark.parametrize(
    ("size", "pixel_aspect", "bar_px"),
    [((960, 540), 1, 0), ((360, 270), Fraction(4, 3), 0), ((360, 270), 1, 60)],
)
def test_a_size_that_changes_midway_stretches_nothing(tmp_path, size, pixel_aspect, bar_px):
    def prepare(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(pixel_aspect)

    data = write_video(tmp_path / "a.ts", [backdrop(0)] * 30).read_bytes()
    data += write_video(tmp_path / "b.ts", [backdrop(0, size)] * 30, prepare=prepare).read_bytes()
    _, info, first, last = read(data)
    expected = np.pad(backdrop(0, (480 - 2 * bar_px, 270)), [(0, 0), (bar_px, bar_px), (0, 0)])
    assert (info.frames, info.width, info.height, info.damage) == (60, 480, 270, None)
    assert max(abs(first - backdrop(0)).mean(), abs(last - expected).mean()) < 3


def encoded(signal, pixel_format, matrix, full_range=False, transfer=1):
    """`signal` is RGB from 0 to 1."""
    red, blue, name = {1: (0.2126, 0.0722, 1), 6: (0.299, 0.114, 1), 9: (0.2627, 0.0593, 9)}[matrix]
    luma = signal @ [red, 1 - red - blue, blue]
    chroma = [(signal[..., c] - luma) / (2 - 2 * weight) for c, weight in ((2, blue), (0, red))]
    floor, spans = (0, (255, 255)) if full_range else (16, (219, 224))
    planes = np.array([floor + spans[0] * luma, *(128 + spans[1] * c for c in chroma)])
    deep = "10" in pixel_format
    planes = np.round(planes * (4 if deep else 1)).astype("<u2" if deep else "u1")
    frame = av.VideoFrame(*signal.shape[1::-1], pixel_format)
    for plane, values in zip(frame.planes, planes, strict=False):
        plane.update(values.tobytes())
    with av.open(file := io.BytesIO(), "w", format="matroska") as container:
        stream = container.add_stream("ffv1", 25, width=frame.width, height=frame.height)
        context = stream.codec_context
        context.pix_fmt = pixel_format
        for target in (context, frame):
            target.colorspace, target.color_range = matrix, 1 + full_range
            target.color_trc, target.color_primaries = transfer, name
        container.mux([*stream.encode(frame), *stream.encode()])
    return file.getvalue()


PICTURE = backdrop(0, (256, 128)) * 0.75 / 255


@pytest.mark.parametrize("full_range", [False, True])
@pytest.mark.parametrize("matrix", [1, 6])
@pytest.mark.parametrize("pixel_format", ["yuv444p", "yuv444p10le"])
def test_range_matrix_and_depth_give_the_same_colours(pixel_format, matrix, full_range):
    assert (
        abs(read(encoded(PICTURE, pixel_format, matrix, full_range))[2] - 255 * PICTURE).max() < 4
    )


def test_grey_video_is_grey():
    grey = np.repeat(PICTURE[..., :1], 3, axis=2)
    assert abs(read(encoded(grey, "gray", 1, True))[2] - 255 * grey).max() < 2


@pytest.mark.parametrize("transfer", [16, 18], ids=["PQ", "HLG"])
def test_hdr_gives_the_colours_of_the_ordinary_picture(transfer):
    to_bt2020 = [[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]]
    nits = 203 * PICTURE**2.4 @ np.transpose(to_bt2020)
    if transfer == 16:
        power = (nits / 10_000) ** (2610 / 16384)
        signal = ((3424 + 2413 * 32 * power) / (4096 + 2392 * 32 * power)) ** (2523 / 32)
    else:
        luminance = nits @ [0.2627, 0.6780, 0.0593] / 1000
        scene = nits / 1000 * luminance[..., None] ** (-1 / 6)
        bright = 0.17883277 * np.log(np.maximum(12 * scene - 0.28466892, 1e-9)) + 0.55991073
        signal = np.where(scene <= 1 / 12, np.sqrt(3 * scene), bright)
    errors = [
        abs(read(encoded(signal, "yuv444p10le", 9, transfer=tag))[2] - 255 * PICTURE).mean()
        for tag in (transfer, 1)
    ]
    assert errors[0] < 1.5 < 10 < errors[1]


def test_interlaced_video_is_not_combed(tmp_path):
    def prepare(stream):
        stream.codec_context.flags |= av.codec.context.Flags.interlaced_dct

    combed = backdrop(0, (480, 288))
    combed[1::2] = backdrop(1, (480, 288))[1::2]
    path = write_video(tmp_path / "v.ts", [combed] * 3, prepare=prepare)
    assert abs(np.diff(read(path.read_bytes())[2], axis=0)).mean() < 2


def test_sound_and_cover_art_are_passed_over_or_named(tmp_path):
    def write(with_video):
        with av.open(file := io.BytesIO(), "w", format="mp4") as container:
            sound = container.add_stream("aac", 8000)
            cover = container.add_stream("mjpeg", width=640, height=640, pix_fmt="yuvj420p")
            cover.disposition = av.stream.Disposition.attached_pic
            streams = [(cover, 1)]
            if with_video:
                streams.append((container.add_stream("mpeg4", 25, width=64, height=48), 5))
            silence = av.AudioFrame.from_ndarray(np.zeros((1, 40_000), "f4"), "fltp", "mono")
            silence.sample_rate = 8000
            container.mux([*sound.encode(silence), *sound.encode()])
            for stream, count in streams:
                for _ in range(count):
                    container.mux(stream.encode(av.VideoFrame.from_ndarray(backdrop(0))))
                container.mux(stream.encode())
        return file.getvalue()

    info = read(write(with_video=True))[1]
    assert (info.frames, info.width, info.damage) == (5, 64, None)
    with pytest.raises(VideoError, match="only a cover picture"):
        read(write(with_video=False))


def test_a_playlist_opens_nothing(tmp_path):
    part = write_video(tmp_path / "part.ts", [backdrop(0)] * 3)
    playlist = f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{part}\n#EXT-X-ENDLIST\n"
    with pytest.raises(VideoError, match="not a video"):
        read(playlist.encode())


@pytest.mark.parametrize(
    ("size", "times_s", "cause"),
    [
        ((8200, 16), [0, 1], "8200×16, and the limit is 8192"),
        ((64, 64), [0, 1, 25 * 3600], "25.0 hours, and the limit is 24"),
    ],
)
def test_past_a_limit_a_file_is_refused_before_a_frame_is_decoded(
    tmp_path, monkeypatch, size, times_s, cause
):
    path = write_video(tmp_path / "v.mkv", [backdrop(0, size)] * len(times_s), times_s=times_s)
    monkeypatch.setattr(reader.Video, "_decode", None)
    with pytest.raises(VideoError, match=cause):
        read(path.read_bytes())


def test_8k_and_twelve_hours_are_within_the_limits_even_without_a_header(tmp_path):
    def written(hours, **options):
        images, times_s = [backdrop(0, (8192, 16))] * 3, [0, 1, hours * 3600]
        return write_video(tmp_path / "v.mkv", images, times_s=times_s, **options).read_bytes()

    assert read(written(12))[0][-1] == read(written(12, live="1"))[0][-1] == 12 * 3600
    with pytest.raises(VideoError, match="the limit is 24"):
        read(written(25, live="1"))
