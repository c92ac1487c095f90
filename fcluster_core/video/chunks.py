"""Dividing a video into chunks that can be decoded side by side.

A chunk is a run of whole shots. Nobody knows where the cuts are before decoding, so it is given by
two times: it begins after the first cut from its start on, and ends at the first from its stop on.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise

import av

from fcluster_core.errors import VideoError
from fcluster_core.video.clock import sorted_stamps
from fcluster_core.video.cuts import FLASH_FRAMES, REACH, Marked
from fcluster_core.video.damage import Damage
from fcluster_core.video.reader import Frame, Video

SHORTEST_S, LONGEST_S = 20.0, 120.0
"""The frames before a chunk's first cut are decoded twice, so a short chunk wastes time. The crops
of a long one fill memory."""
CONTEXT_FRAMES = 2 * REACH + FLASH_FRAMES + 2
"""Whether a frame ends a shot depends on no more than this many before it."""


@dataclass(frozen=True)
class Chunk:
    """Decoding starts at the key frame that a seek to `seek_s` reaches, or else at the start."""

    seek_s: float | None
    start_s: float
    stop_s: float


@dataclass(frozen=True)
class Seam:
    """The last frame of a chunk. The next chunk decodes it too, and must find the same."""

    time_s: float
    end_s: float
    thumbnail: bytes

    @classmethod
    def at(cls, marked: Marked[Frame]) -> "Seam":
        """The seam after this frame."""
        return cls(marked.frame.time_s, marked.frame.end_s, marked.thumbnail.tobytes())


def is_divisible(length_s: float) -> bool:
    """Whether this much video makes more than one chunk."""
    return length_s >= 2 * SHORTEST_S


class ChunkedVideo(Video):
    """A video that is either divided, with `chunks`, or read in part, with `frames_around`."""

    def chunks(self, processes: int) -> list[Chunk]:
        """They get shorter towards the end, so that the processes finish together."""
        duration_s, target_s = self.stated_duration_s or 0, 0.0
        starts: list[tuple[float | None, float]] = [(None, -math.inf)]
        with suppress(av.FFmpegError, VideoError):  # What cannot be sought stays in one piece.
            while is_divisible(left_s := duration_s - target_s):
                target_s += min(max(left_s / processes, SHORTEST_S), LONGEST_S)
                start_s = self._key_frame_s(target_s) + CONTEXT_FRAMES / self._rate
                if max(starts[-1][1], 0) + SHORTEST_S / 2 < start_s < duration_s:
                    starts.append((target_s, start_s))
        pairs = pairwise([*starts, (None, math.inf)])
        return [Chunk(seek_s, start_s, stop_s) for (seek_s, start_s), (_, stop_s) in pairs]

    def frames_around(self, chunk: Chunk) -> Iterator[Frame]:
        """The frames from a little before the chunk's start."""
        if chunk.seek_s is None:
            yield from self.frames()
            return
        self._seek(chunk.seek_s)
        self._decoded = self._decode()
        for frame in self.frames():
            if frame.time_s < chunk.start_s:  # It may depend on frames before the key frame.
                self._damage = Damage(self._rate)
            yield frame

    @property
    def may_be_damaged(self) -> bool:
        """Of the frames read so far."""
        return self._damage.is_possible

    def _key_frame_s(self, target_s: float) -> float:
        origin_s = self._seek(target_s)
        for packet in self._container.demux(self._stream):
            if packet.is_keyframe and packet.pts is not None and packet.time_base:
                return float(packet.pts * packet.time_base) - origin_s
        raise VideoError("no key frame with a timestamp follows")

    def _seek(self, time_s: float) -> float:
        """Return the timestamp of time 0."""
        if self._origin_s is None:
            self._origin_s, _ = next(sorted_stamps(self._decoded, self._rate), (None, None))
        if self._origin_s is None or not self._stream.time_base:
            raise VideoError("it has no timestamps to seek by")
        ticks = round((self._origin_s + time_s) / self._stream.time_base)
        self._container.seek(ticks, stream=self._stream)
        return self._origin_s


class ChunkShots:
    """Picks a chunk's shots from frames whose cuts are marked. Iterate it, then read the rest."""

    def __init__(self, chunk: Chunk, frames: Iterator[Marked[Frame]]) -> None:
        self._chunk, self._frames = chunk, frames
        self.follows: Seam | None = None
        """None for the first chunk."""
        self.last: Seam | None = None
        """None if it is empty, because one shot covers all its time."""
        self.ends_video = False

    def __iter__(self) -> Iterator[Marked[Frame]]:
        chunk = self._chunk
        if chunk.seek_s is not None:
            for marked in self._frames:
                if marked.frame.time_s >= chunk.stop_s:
                    return
                if marked.ends_shot and marked.frame.time_s >= chunk.start_s:
                    self.follows = Seam.at(marked)
                    break
        for marked in self._frames:
            is_cut = marked.ends_shot
            if is_cut:
                self.last = Seam.at(marked)
            yield marked
            if is_cut and marked.frame.time_s >= chunk.stop_s:
                break
        self.ends_video = next(self._frames, None) is None
