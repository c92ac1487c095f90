"""A few seconds of any video, transcoded to a fragmented MP4 that every browser plays.

A segment has every frame and sample of its stretch, held or silent where the source has none,
because a browser stops at a gap between two segments.
"""

import io
import math
from collections.abc import Iterator
from fractions import Fraction

import av
import numpy as np

from fcluster_core.arrays import Floats
from fcluster_core.video.encoding import add_h264
from fcluster_core.video.info import VideoInfo
from fcluster_core.video.seeking import Seeker

SEGMENT_S = 4
MEDIA_TYPE = 'video/mp4; codecs="avc1.42E01F, mp4a.40.2"'
SHORT_SIDE_PX = 540
MIN_RATE, MAX_RATE = 10, 30.5
SAMPLE_RATE = 32_000
"""At this rate a segment is a whole number of AAC frames."""
MARGIN_SAMPLES = 2048
"""AAC frames overlap. Without the sound on either side, each join would click."""
SOUND_MARGIN_S, SOUND_LAG_S = 0.2, 1.0
"""How much more sound is read, and how far behind its pictures a file may store it."""
_VIDEO_OPTIONS = {"preset": "ultrafast", "crf": "23", "profile": "baseline"}
_MP4_OPTIONS = {"movflags": "empty_moov+default_base_moof+frag_keyframe"}


def segment_count(info: VideoInfo) -> int:
    """How many segments a video has. The last one takes in any short rest."""
    return max(1, round(info.duration_s / SEGMENT_S))


def transcode(video: Seeker, info: VideoInfo, number: int) -> bytes:
    """The segment that starts at `number` times `SEGMENT_S`. Its own clock starts at 0."""
    start_s = number * SEGMENT_S
    length_s = info.duration_s - start_s if number + 1 == segment_count(info) else SEGMENT_S
    rate, scale = playing_rate(info.frame_rate), video.display.scale_for(SHORT_SIDE_PX)
    file = io.BytesIO()
    with av.open(file, "w", format="mp4", options=_MP4_OPTIONS) as container:
        size = info.width * scale, info.height * scale
        pictures = add_h264(container, rate, size, _VIDEO_OPTIONS)
        sound = container.add_stream("aac", rate=SAMPLE_RATE, layout="stereo")
        times_s = [start_s + float(n / rate) for n in range(math.ceil(length_s * rate))]
        sources = showing_at(video, times_s, max(float(rate), info.frame_rate), with_sound=True)
        for count, source in enumerate(sources):
            frame = av.VideoFrame.from_ndarray(video.display.picture(source, scale), format="rgb24")
            frame.pts, frame.time_base = count, 1 / rate
            container.mux(pictures.encode(frame))
        container.mux(pictures.encode())
        margin_s = MARGIN_SAMPLES / SAMPLE_RATE
        heard = sound_of(video, start_s - margin_s, length_s + 2 * margin_s, SAMPLE_RATE)
        samples = av.AudioFrame.from_ndarray(heard, "fltp", "stereo")
        samples.pts, samples.sample_rate = -MARGIN_SAMPLES, SAMPLE_RATE
        for packet in (*sound.encode(samples), *sound.encode()):
            if 0 <= (packet.pts or 0) < length_s * SAMPLE_RATE:
                container.mux(packet)
    return file.getvalue()


def playing_rate(rate: float, most: float = MAX_RATE) -> Fraction:
    """The source's, or a whole multiple or part of it."""
    rate *= math.ceil(MIN_RATE / rate)
    return Fraction(rate / math.ceil(rate / most)).limit_denominator(1001)


def showing_at(
    video: Seeker, times_s: list[float], rate: float, with_sound: bool = False
) -> Iterator[av.VideoFrame]:
    """The frame that is on screen at each of these rising times, give or take half a frame.

    `with_sound` then reads on until the seeker has passed the sound of the last.
    """
    from_s = times_s[0] - SOUND_MARGIN_S * with_sound
    frames, shown = video.frames(from_s, with_sound), video.first
    coming = next(frames, None)
    for time_s in times_s:
        while coming and coming[0] <= time_s + 0.5 / rate:
            shown, coming = coming[1], next(frames, None)
        yield shown
    while with_sound and video.audio and coming and coming[0] < times_s[-1] + SOUND_LAG_S:
        if video.sound and video.sound[-1][0] + video.offset_s > times_s[-1] + SOUND_MARGIN_S:
            break
        coming = next(frames, None)


def sound_of(video: Seeker, start_s: float, length_s: float, sample_rate: int) -> Floats:
    """Stereo samples (2, n) of the sound that the seeker has passed."""
    samples = np.zeros((2, round(length_s * sample_rate)), np.float32)
    if not video.sound:
        return samples
    first_s, first = video.sound[0]
    resampler, parts = av.AudioResampler("fltp", "stereo", sample_rate), [samples[:, :0]]
    for _, frame in video.sound:
        if (frame.layout.name, frame.sample_rate) == (first.layout.name, first.sample_rate):
            parts += [
                np.asarray(part.to_ndarray(), np.float32) for part in resampler.resample(frame)
            ]
    early = round((start_s - first_s - video.offset_s) * sample_rate)
    room = samples[:, max(0, -early) :]
    heard = np.concatenate(parts, axis=1)[:, max(0, early) :][:, : room.shape[1]]
    room[:, : heard.shape[1]] = heard
    return samples
