"""Stream a video's frames in display order, with their times from the first frame."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from typing import IO, TypeAlias, cast

import av
from av.container import InputContainer
from av.format import Flags

from fcluster_core.errors import VideoError
from fcluster_core.runtime.cores import thread_count
from fcluster_core.video.clock import REORDER_FRAMES, timed
from fcluster_core.video.container import (
    MAX_SIDE_PX,
    chapter_starts,
    main_sound,
    main_stream,
    open_container,
    start_timecode,
)
from fcluster_core.video.damage import MISSING_END_S, Damage
from fcluster_core.video.info import VideoInfo
from fcluster_core.video.picture import Display
from fcluster_core.video.reshaping import Reshaper

Packet: TypeAlias = "av.Packet[av.VideoStream]"
_Stamped: TypeAlias = tuple[float | None, av.VideoFrame]

MAX_HOURS = 24
FALLBACK_RATE = 25
"""FFmpeg's own assumption for a stream that states no rate."""
MAX_SPLICE_S = 600
"""In a format that may be spliced, such as MPEG-TS, a longer jump is a new clock and not a gap."""
SPLICE_PACKETS = 3
QUIET_DEMUXERS = ("matroska,webm", "mxf", "asf")
"""These skip damaged bytes without an error, so we watch their position in the file."""
MAX_FILLER_BYTES = 4096
MIN_OFFSET_S = 0.1
"""Encoders put the first frame up to this far behind the sound, which no one can see."""


@dataclass(frozen=True)
class Frame:
    """A decoded frame, shown from `time_s` until `end_s`."""

    index: int
    time_s: float
    end_s: float
    pixels: av.VideoFrame


class Video:
    """One pass over a video: iterate `frames()`, then read `info()`.

    With `until_s`, the video is taken to end at that time.
    """

    def __init__(
        self,
        container: InputContainer,
        position: Callable[[], int],
        until_s: float = math.inf,
        threads: int | None = None,
    ) -> None:
        self._container, self._position, self.until_s = container, position, until_s
        self._stream = main_stream(container)
        self._spliced = Flags.ts_discont in Flags(container.format.flags)
        decoder = self._stream.codec_context
        _check_size(decoder.width, decoder.height)
        if not self._spliced:  # there, the length is only a guess from the last timestamp
            _check_length(self.stated_duration_s or 0)
        decoder.thread_type, decoder.thread_count = "AUTO", threads or thread_count()
        # No other frame is predicted from these, so skipping their filter affects only them.
        decoder.options["skip_loop_filter"] = "noref"
        self._rate = float(self._stream.guessed_rate or self._stream.average_rate or FALLBACK_RATE)
        self._count = 0
        self._end_s = 0.0
        self._origin_s: float | None = None
        """The timestamp of time 0, if decoding does not start there."""
        self._first_stamps_s: list[float] = []
        self._packet_ends_s: dict[int, float] = defaultdict(float)
        self._damage, self._reshape = Damage(self._rate), Reshaper()
        decoded = self._decode()
        first = next(decoded, None)
        if first is None:
            raise VideoError("none of its frames can be decoded")
        self._decoded: Iterator[_Stamped] = chain([first], decoded)
        self.display = Display.of(first[1], self._stream.sample_aspect_ratio)
        _check_size(self.display.width, self.display.height)

    @property
    def stated_duration_s(self) -> float | None:
        """The length that the header claims, where it claims one."""
        # Of an AVI that is cut short, FFmpeg shortens the duration to suit, but not the count.
        counted = self._container.format.name == "avi" and self._stream.frames
        if (ticks := counted or self._stream.duration) and self._stream.time_base:
            return min(float(ticks * self._stream.time_base), self.until_s)
        duration = self._container.duration
        return min(duration / av.time_base, self.until_s) if duration else None

    def frames(self) -> Iterator[Frame]:
        """Yield every frame that decodes. Times start at 0 and always rise."""
        max_step_s = MAX_SPLICE_S if self._spliced else math.inf
        frames = timed(self._decoded, self._rate, max_step_s, self._origin_s)
        if (first := next(frames, None)) is None:
            return
        time_s, pixels = first
        for next_s, next_pixels in frames:
            yield self._numbered(time_s, next_s, pixels)
            if next_s >= self.until_s:
                return
            time_s, pixels = next_s, next_pixels
        yield self._numbered(time_s, time_s + 1 / self._rate, pixels)

    def info(self) -> VideoInfo:
        """Describe the frames read so far."""
        offset_s, sound = self._offset_s(), main_sound(self._container)
        return VideoInfo(
            frames=self._count,
            duration_s=self._end_s,
            frame_rate=self._rate,
            start_timecode=start_timecode(self._container, self._stream),
            width=self.display.width,
            height=self.display.height,
            damage=self._damage.describe(self._shortfall_s(), offset_s),
            chapters_s=chapter_starts(self._container, self._stream),
            sound_channels=sound.codec_context.channels if sound else 0,
            offset_s=offset_s,
        )

    def _offset_s(self) -> float:
        """A player's clock starts with the first of the two streams that it plays."""
        starts_s = [
            float(stream.start_time * stream.time_base)
            for stream in (self._stream, main_sound(self._container))
            if stream and stream.start_time is not None and stream.time_base
        ]
        if not (starts_s and self._first_stamps_s):
            return 0.0
        offset_s = min(self._first_stamps_s) - min(starts_s)
        is_another_clock = self._spliced and offset_s > MAX_SPLICE_S
        return 0.0 if offset_s < MIN_OFFSET_S or is_another_clock else round(offset_s, 6)

    def _numbered(self, time_s: float, end_s: float, pixels: av.VideoFrame) -> Frame:
        _check_length(time_s)
        self._damage.frame(time_s, end_s)
        self._count += 1
        self._end_s = end_s
        return Frame(self._count - 1, time_s, end_s, pixels)

    def _shortfall_s(self) -> float:
        if self._spliced or not self.stated_duration_s:
            return 0
        # The container's length may be that of a longer sound track, so any stream may reach it.
        reached_s = max(self._packet_ends_s.values(), default=0)
        if self._stream.duration and self._stream.time_base:  # its last frame may be held for long
            start_s = float((self._stream.start_time or 0) * self._stream.time_base)
            held_to_s = self._packet_ends_s[self._stream.index] - start_s
            reached_s = held_to_s if held_to_s - self._end_s > MISSING_END_S else self._end_s
        return self.stated_duration_s - reached_s

    def _decode(self) -> Iterator[_Stamped]:
        """Decode what can be decoded, each frame with its timestamp."""
        stream = self._stream
        for packet in chain(self._noting_corruption(self._packets()), [None]):
            try:
                frames = stream.decode(packet)
            except av.FFmpegError:
                self._damage.fault()
                continue
            if any(frame.is_corrupt for frame in frames):
                self._damage.fault()
            for frame in frames:
                _check_size(frame.width, frame.height)
                frame.time_base = time_base = stream.time_base or frame.time_base
                stamp = None if frame.pts is None else float(frame.pts * (time_base or 0))
                if stamp is not None and len(self._first_stamps_s) <= REORDER_FRAMES:
                    self._first_stamps_s.append(stamp)
                pixel_aspect = float(stream.codec_context.sample_aspect_ratio or 1)
                yield stamp, self._reshape(frame, pixel_aspect)

    def _noting_corruption(self, packets: Iterator[Packet]) -> Iterator[Packet]:
        """Note corrupt packets. A splice of MPEG-TS marks one too, just before a key frame."""
        suspect = None
        for number, packet in enumerate(packets):
            if packet.is_corrupt and suspect is None:
                suspect = number
            if suspect is not None and self._spliced and packet.is_keyframe:
                self._damage.skip()
                suspect = None
            elif suspect is not None and number - suspect >= SPLICE_PACKETS:
                self._damage.fault()
                suspect = None
            yield packet
        if suspect is not None:
            self._damage.fault()

    def _packets(self) -> Iterator[Packet]:
        """After an error the demuxer is asked again, for as long as it gets further."""
        watched, read_to, failed_at = self._container.format.name in QUIET_DEMUXERS, None, -1
        while True:
            try:
                for packet in self._container.demux():
                    if not packet.size:  # PyAV's own mark of the end, or a frame that repeats
                        continue
                    if packet.pts is not None and packet.time_base:
                        end_s = float((packet.pts + (packet.duration or 0)) * packet.time_base)
                        ends_s = self._packet_ends_s
                        ends_s[packet.stream.index] = max(ends_s[packet.stream.index], end_s)
                    if watched and packet.pos is not None:
                        if read_to and packet.pos - read_to > MAX_FILLER_BYTES:
                            self._damage.skip()
                        read_to = max(read_to or 0, packet.pos + packet.size)
                    if packet.stream is self._stream:
                        yield cast("Packet", packet)
                return
            except av.FFmpegError:
                self._damage.fault()
                if self._position() <= failed_at:
                    return
                failed_at = self._position()


def _check_size(width: int, height: int) -> None:
    if max(width, height) > MAX_SIDE_PX:
        raise VideoError(
            f"its picture is {width}×{height}, and the limit is {MAX_SIDE_PX} pixels a side"
        )


def _check_length(seconds: float) -> None:
    if seconds > MAX_HOURS * 3600:
        raise VideoError(
            f"it lasts at least {seconds / 3600:.1f} hours, and the limit is {MAX_HOURS}; "
            "split it into episodes"
        )


@contextmanager
def open_video(file: IO[bytes], until_s: float = math.inf) -> Iterator[Video]:
    """Open a seekable file as video, or raise VideoError with the cause."""
    with open_container(file) as container:
        yield Video(container, file.tell, until_s)
