"""Decoding from the middle of a video, on the clock that a whole pass over it gave."""

import math
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from typing import IO

import av
from av.format import Flags

from fcluster_core.errors import VideoError
from fcluster_core.video.clock import sorted_stamps, timed
from fcluster_core.video.container import main_sound, main_stream, open_container
from fcluster_core.video.picture import Display
from fcluster_core.video.reader import MAX_SPLICE_S
from fcluster_core.video.reshaping import Reshaper

FIRST_LEAD_S = 0.5
"""How far ahead of a moment decoding starts. It doubles until a key frame lies in between."""


@dataclass(frozen=True)
class KeyFrame:
    """Where in a file a key frame lies, and its timestamp and time."""

    position: int
    stamp_s: float
    time_s: float


class Seeker:
    """One open video. It seeks by timestamp, or by `index` in a file whose clock jumps.

    A file that can do neither, such as a raw stream, is decoded from its start.
    """

    def __init__(self, file: IO[bytes], rate: float, index: Sequence[KeyFrame] = ()) -> None:
        self._file, self._rate, self._index = file, rate, index
        self._open()
        self.sound: list[tuple[float, av.AudioFrame]] = []
        """With timestamps: what `frames` has passed, if `with_sound` was set."""
        first = next(sorted_stamps(self._decoded(False), rate), None)
        if first is None:
            raise VideoError("none of its frames can be decoded")
        self.origin_s, self.first = first
        """The first frame, and its timestamp if it has one."""
        self.display = Display.of(self.first, self.stream.sample_aspect_ratio)
        self.offset_s = 0.0
        """Added to a timestamp near the latest seek, it gives the time."""

    @property
    def may_be_spliced(self) -> bool:
        """Whether its format allows the clock to jump."""
        return Flags.ts_discont in Flags(self.container.format.flags)

    def frames(
        self, start_s: float, with_sound: bool = False
    ) -> Iterator[tuple[float, av.VideoFrame]]:
        """Frames with their times, from one at or before `start_s` if there is any."""
        lead_s = FIRST_LEAD_S
        while True:
            self.sound.clear()
            self.offset_s = self._seek(start_s - lead_s)
            frames = sorted_stamps(self._decoded(with_sound), self._rate)
            first = next(frames, None)
            from_s = math.inf if first is None else (first[0] or 0) + self.offset_s
            # A key frame is corrupt if it depends on settings that the stream gave earlier.
            if (first and from_s <= start_s and not first[1].is_corrupt) or lead_s >= start_s:
                break
            lead_s *= 2
        if first:
            reshape, shape = Reshaper(), float(self.stream.sample_aspect_ratio or 1)
            reshape(self.first, shape)
            max_step_s = MAX_SPLICE_S if self.may_be_spliced else math.inf
            for time_s, frame in timed(chain([first], frames), self._rate, max_step_s):
                shape = float(self.stream.codec_context.sample_aspect_ratio or 1)
                yield from_s + time_s, reshape(frame, shape)

    def key_frames(self) -> list[KeyFrame]:
        """An index. This reads the whole file, but decodes nothing."""
        self._reopen()
        base = float(self.stream.time_base or 0)
        packets = ((p.dts * base, p) for p in self._packets(False) if p.dts is not None)
        index: list[KeyFrame] = []
        for time_s, packet in timed(packets, self._rate, MAX_SPLICE_S):
            if packet.is_keyframe and None not in (packet.pos, packet.pts):
                stamp_s, dts_s = ((ticks or 0) * base for ticks in (packet.pts, packet.dts))
                index.append(KeyFrame(packet.pos or 0, stamp_s, time_s + stamp_s - dts_s))
        return [KeyFrame(k.position, k.stamp_s, k.time_s - index[0].time_s) for k in index]

    def close(self) -> None:
        """The file itself stays open."""
        self.container.close()

    def _open(self) -> None:
        self._file.seek(0)
        self.container = open_container(self._file)
        self.stream = main_stream(self.container)
        self.stream.codec_context.thread_type, self._awaits_key_frame = "AUTO", False
        self.audio = main_sound(self.container)

    def _reopen(self) -> None:
        self.close()
        self._open()

    def _seek(self, time_s: float) -> float:
        """Go to this time or near it, and return the offset of the timestamps there."""
        self._awaits_key_frame = True
        with suppress(av.FFmpegError):
            if place := bisect_right(self._index, time_s, key=lambda key: key.time_s):
                key = self._index[place - 1]
                self.container.seek(key.position, unsupported_byte_offset=True)
                return key.time_s - key.stamp_s
            if time_s > 0 and self.origin_s is not None and self.stream.time_base:
                ticks = round((self.origin_s + time_s) / self.stream.time_base)
                self.container.seek(ticks, stream=self.stream)
                return -self.origin_s
        self._reopen()
        return -(self.origin_s or 0)

    def _packets(self, with_sound: bool) -> Iterator["av.Packet[av.stream.Stream]"]:
        streams = [self.stream, *([self.audio] if with_sound and self.audio else [])]
        with suppress(av.FFmpegError):
            yield from self.container.demux(streams)

    def _decoded(self, with_sound: bool) -> Iterator[tuple[float | None, av.VideoFrame]]:
        for packet in self._packets(with_sound):
            # A seek can end between key frames, and what is decoded from there is garbled.
            if self._awaits_key_frame and packet.stream is self.stream:
                self._awaits_key_frame = not packet.is_keyframe
                if self._awaits_key_frame:
                    continue
            with suppress(av.FFmpegError):
                for frame in packet.decode():
                    if isinstance(frame, av.VideoFrame):
                        frame.time_base = self.stream.time_base or frame.time_base
                        yield frame.time, frame
                    elif isinstance(frame, av.AudioFrame) and frame.time is not None:
                        self.sound.append((frame.time, frame))
