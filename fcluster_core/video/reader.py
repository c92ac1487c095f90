"""Stream a video's frames in display order, with the times that a player shows."""

import heapq
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice
from typing import IO, cast

import av
from av.container import InputContainer
from av.stream import Disposition

from fcluster_core.errors import VideoError
from fcluster_core.video.info import VideoInfo
from fcluster_core.video.picture import Display

REORDER_FRAMES = 4
"""How far a timestamp may lie from its frame. AVI with B-frames labels them in coding order."""
FALLBACK_RATE = 25
"""FFmpeg's own assumption for a stream that states no rate."""
MISSING_END_S = 1.0
"""Healthy headers overstate the length by a few frames; a larger shortfall is a cut-off file."""


@dataclass(frozen=True)
class Frame:
    """A decoded frame, shown from `time_s` until `end_s`."""

    index: int
    time_s: float
    end_s: float
    pixels: av.VideoFrame


class Video:
    """One pass over a video: iterate `frames()`, then read `info()`."""

    def __init__(self, container: InputContainer) -> None:
        streams = [
            s for s in container.streams.video if Disposition.attached_pic not in s.disposition
        ]
        if not streams:
            raise VideoError("it has no video stream")
        if container.format.name.endswith("_pipe") or container.format.name == "image2":
            raise VideoError("it is a still image, not a video")
        best = container.streams.best("video")
        self._container = container
        self._stream = next((s for s in streams if s is best), streams[0])
        if self._stream.codec_context is None:
            raise VideoError("FFmpeg has no decoder for its video stream")
        self._stream.thread_type = "AUTO"
        self._rate = float(self._stream.guessed_rate or self._stream.average_rate or FALLBACK_RATE)
        self._count = 0
        self._end_s = self._last_packet_s = 0.0
        self._faults_s: list[float] = []
        decoded = self._decode()
        first = next(decoded, None)
        if first is None:
            raise VideoError("none of its frames can be decoded")
        self._decoded = chain([first], decoded)
        self.display = Display.of(first, self._stream.sample_aspect_ratio)

    @property
    def stated_duration_s(self) -> float | None:
        """The length that the header claims, where it claims one."""
        if self._stream.duration and self._stream.time_base:
            return float(self._stream.duration * self._stream.time_base)
        return self._container.duration / av.time_base if self._container.duration else None

    def frames(self) -> Iterator[Frame]:
        """Yield every frame that decodes. Times start at 0 and always rise."""
        timed = self._timed()
        time_s, pixels = next(timed)
        for next_s, next_pixels in timed:
            yield self._numbered(time_s, next_s, pixels)
            time_s, pixels = next_s, next_pixels
        yield self._numbered(time_s, time_s + 1 / self._rate, pixels)

    def info(self) -> VideoInfo:
        """Describe the frames read so far."""
        tags = [self._stream.metadata, self._container.metadata]
        tags += [stream.metadata for stream in self._container.streams.data]
        return VideoInfo(
            frames=self._count,
            duration_s=self._end_s,
            frame_rate=self._rate,
            start_timecode=next((tag["timecode"] for tag in tags if "timecode" in tag), None),
            width=self.display.width,
            height=self.display.height,
            damage=self._damage(),
        )

    def _numbered(self, time_s: float, end_s: float, pixels: av.VideoFrame) -> Frame:
        self._count += 1
        self._end_s = end_s
        return Frame(self._count - 1, time_s, end_s, pixels)

    def _decode(self) -> Iterator[av.VideoFrame]:
        """Decode what can be decoded, and note about when anything was lost."""
        try:
            for packet in self._container.demux():
                if packet.pts is not None and packet.time_base:
                    end_s = float((packet.pts + (packet.duration or 0)) * packet.time_base)
                    self._last_packet_s = max(self._last_packet_s, end_s)
                if packet.stream is self._stream:
                    yield from self._decode_packet(cast("av.Packet[av.VideoStream]", packet))
        except av.InvalidDataError:
            self._faults_s.append(self._end_s)
            yield from self._decode_packet(None)

    def _decode_packet(self, packet: "av.Packet[av.VideoStream] | None") -> list[av.VideoFrame]:
        try:
            frames = self._stream.decode(packet)
        except av.FFmpegError:
            self._faults_s.append(self._end_s)
            return []
        if (packet is not None and packet.is_corrupt) or any(f.is_corrupt for f in frames):
            self._faults_s.append(self._end_s)
        return frames

    def _timed(self) -> Iterator[tuple[float, av.VideoFrame]]:
        """Pair each frame with its time. A clock that stalls or restarts moves on by one frame."""
        offset_s, last_s = 0.0, None
        for stamp, pixels in self._with_sorted_stamps():
            if last_s is not None and stamp is not None and stamp + offset_s > last_s:
                last_s = stamp + offset_s
            else:
                last_s = 0.0 if last_s is None else last_s + 1 / self._rate
                if stamp is not None:
                    offset_s = last_s - stamp
            yield last_s, pixels

    def _with_sorted_stamps(self) -> Iterator[tuple[float | None, av.VideoFrame]]:
        """Frames leave the decoder in display order, so deal their timestamps out in order."""
        time_base = self._stream.time_base or 0
        waiting: deque[av.VideoFrame] = deque()
        stamps: list[float] = []

        def release(count: int) -> Iterator[tuple[float | None, av.VideoFrame]]:
            for _ in range(count):
                pixels = waiting.popleft()
                yield None if pixels.pts is None else heapq.heappop(stamps), pixels

        for pixels in self._decoded:
            if pixels.pts is not None:
                stamp = float(pixels.pts * time_base)
                if stamps and stamp < stamps[0] - REORDER_FRAMES / self._rate:
                    yield from release(len(waiting))  # the clock restarted
                heapq.heappush(stamps, stamp)
            waiting.append(pixels)
            yield from release(len(waiting) - REORDER_FRAMES)
        yield from release(len(waiting))

    def _damage(self) -> str | None:
        notes = []
        if seconds := sorted({round(time_s) for time_s in self._faults_s}):
            shown = ", ".join(f"{second} s" for second in islice(seconds, 10))
            more = f" and {len(seconds) - 10} more places" if len(seconds) > 10 else ""
            notes.append(f"frames are lost or corrupt near {shown}{more}")
        # The container's length may be that of a longer sound track, so any stream may reach it.
        reached_s = self._end_s if self._stream.duration else self._last_packet_s
        stated_s = self.stated_duration_s
        if stated_s and stated_s - reached_s > MISSING_END_S:
            notes.append(f"the picture is missing from {self._end_s:.1f} s to {stated_s:.1f} s")
        return "; ".join(notes) or None


class _Nameless:
    """A file without its name, so that FFmpeg judges it by content and not by extension."""

    def __init__(self, file: IO[bytes]) -> None:
        self.read, self.seek, self.tell = file.read, file.seek, file.tell


@contextmanager
def open_video(file: IO[bytes]) -> Iterator[Video]:
    """Open a seekable file as video, or raise VideoError with the cause."""
    if not file.read(1):
        raise VideoError("it is empty")
    file.seek(0)
    try:
        container = av.open(
            _Nameless(file),
            "r",
            # No protocol is allowed, so a playlist or script cannot open another file or URL.
            container_options={"protocol_whitelist": "none"},
            metadata_errors="replace",
        )
    except av.FFmpegError as error:
        raise VideoError(
            f"it is not a video, or its index is missing (FFmpeg: {error.strerror})"
        ) from error
    with container:
        yield Video(container)
