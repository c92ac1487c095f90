"""A cut as an MP4 with sound."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from fractions import Fraction
from itertools import groupby
from typing import IO

import av
import numpy as np
from av.video.reformatter import Colorspace, VideoReformatter

from fcluster_core.arrays import Floats
from fcluster_core.report.cut import Event, leading_source
from fcluster_core.video.encoding import add_h264
from fcluster_core.video.picture import Display
from fcluster_core.video.seeking import Seeker
from fcluster_core.video.segments import playing_rate, showing_at, sound_of

SHORT_SIDE_PX, MAX_RATE, SAMPLE_RATE = 1080, 60.5, 48_000
PIECE_FRAMES = 1500
"""A long event is read in pieces, as its sound waits in memory."""
FADE_SAMPLES = 240
"""Sound that starts or stops at once would click."""
_BT709 = 1


def write_reel(
    events: Sequence[Event],
    open_episode: Callable[[str], AbstractContextManager[Seeker]],
    file: IO[bytes],
    on_progress: Callable[[float], None],
) -> None:
    """It has the shape and rate that most of the cut has. Other shapes get black bars."""
    lead = leading_source(events)
    rate, size = playing_rate(lead.rate, MAX_RATE), np.array([lead.video.width, lead.video.height])
    size = size * min(1, SHORT_SIDE_PX / min(size))
    with av.open(file, "w", format="mp4") as container:
        pictures = add_h264(container, rate, size, {"preset": "veryfast", "crf": "20"})
        sound = container.add_stream("aac", rate=SAMPLE_RATE, layout="stereo")
        context = pictures.codec_context
        width, height, context.thread_type = context.width, context.height, "AUTO"
        context.colorspace = context.color_primaries = context.color_trc = _BT709
        count, to_yuv = 0, VideoReformatter().reformat
        for source, some in groupby(events, lambda event: event.source):
            with open_episode(source.episode) as video:
                for times_s, fades in (piece for event in some for piece in _pieces(event, rate)):
                    first_sample = round(count / rate * SAMPLE_RATE)
                    for shown in showing_at(video, times_s, max(float(rate), source.rate), True):
                        fitted = _fitted(video.display, shown, width, height)
                        frame = to_yuv(fitted, format="yuv420p", dst_colorspace=Colorspace.ITU709)
                        frame.pts, frame.time_base, count = count, 1 / rate, count + 1
                        container.mux(pictures.encode(frame))
                        on_progress(float(count / rate))
                    length_s = (round(count / rate * SAMPLE_RATE) - first_sample) / SAMPLE_RATE
                    heard = _faded(sound_of(video, times_s[0], length_s, SAMPLE_RATE), *fades)
                    samples = av.AudioFrame.from_ndarray(heard, "fltp", "stereo")
                    samples.pts, samples.sample_rate = first_sample, SAMPLE_RATE
                    container.mux(sound.encode(samples))
        container.mux([*pictures.encode(), *sound.encode()])


def _pieces(event: Event, rate: Fraction) -> Iterator[tuple[list[float], tuple[bool, bool]]]:
    """The times of the reel's frames, and whether each piece starts and ends the event."""
    count = max(1, round((event.end_s - event.start_s) * rate))
    # At another rate, the last time could be nearer to the first frame of the next shot.
    last_s = max(event.start_s, event.end_s - 1 / event.source.rate)
    for first in range(0, count, PIECE_FRAMES):
        frames = range(first, min(first + PIECE_FRAMES, count))
        times_s = [min(event.start_s + float(n / rate), last_s) for n in frames]
        yield times_s, (first == 0, frames.stop == count)


def _fitted(display: Display, frame: av.VideoFrame, width: int, height: int) -> av.VideoFrame:
    scale = min(width / display.width, height / display.height)
    picture = display.picture(frame, scale)[:height, :width]
    spare = [
        (room // 2, room - room // 2) for room in np.subtract((height, width, 3), picture.shape)
    ]
    padded = np.pad(picture, spare) if np.any(spare) else picture
    return av.VideoFrame.from_ndarray(padded, format="rgb24")


def _faded(samples: Floats, at_start: bool, at_end: bool) -> Floats:
    ramp = np.linspace(0, 1, FADE_SAMPLES, dtype=np.float32)
    if at_start:
        samples[:, :FADE_SAMPLES] *= ramp
    if at_end:
        samples[:, -FADE_SAMPLES:] *= ramp[::-1]
    return samples
