"""From the timestamps in a file to times that start at 0 and always rise."""

import heapq
from collections import deque
from collections.abc import Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")

REORDER_FRAMES = 4
"""How far a timestamp may lie from its frame. AVI with B-frames labels them in coding order."""


def timed(
    frames: Iterable[tuple[float | None, T]],
    rate: float,
    max_step_s: float,
    origin_s: float | None = None,
) -> Iterator[tuple[float, T]]:
    """A clock that stalls, restarts or leaps more than `max_step_s` moves on by one frame.

    If the frames are from the middle of a video, `origin_s` is the timestamp of its first.
    """
    offset_s, last_s = 0.0, None
    for stamp, frame in sorted_stamps(frames, rate):
        if last_s is None and stamp is not None and origin_s is not None:
            offset_s, last_s = -origin_s, stamp - origin_s
        elif (
            last_s is not None and stamp is not None and 0 < stamp + offset_s - last_s <= max_step_s
        ):
            last_s = stamp + offset_s
        else:
            last_s = 0.0 if last_s is None else last_s + 1 / rate
            if stamp is not None:
                offset_s = last_s - stamp
        yield last_s, frame


def sorted_stamps(
    frames: Iterable[tuple[float | None, T]], rate: float
) -> Iterator[tuple[float | None, T]]:
    """Frames leave the decoder in display order, so give them their timestamps sorted."""
    waiting: deque[tuple[bool, T]] = deque()
    stamps: list[float] = []

    def release(count: int) -> Iterator[tuple[float | None, T]]:
        for _ in range(count):
            stamped, frame = waiting.popleft()
            yield heapq.heappop(stamps) if stamped else None, frame

    for stamp, frame in frames:
        if stamp is not None:
            if stamps and stamp < stamps[0] - REORDER_FRAMES / rate:
                yield from release(len(waiting))  # the clock restarted
            heapq.heappush(stamps, stamp)
        waiting.append((stamp is not None, frame))
        yield from release(len(waiting) - REORDER_FRAMES)
    yield from release(len(waiting))
