"""Gradual transitions: dissolves, wipes and fades.

In all of them one picture gives way to an unrelated one, and meanwhile every pixel stays between
its two values. Motion does not do that: a pixel takes the values of whatever passes over it.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise, takewhile
from typing import Generic, TypeVar

import cv2
import numpy as np

from fcluster_core.arrays import Floats, Image
from fcluster_core.video.cuts import CONTRAST_FLOOR, Marked

T = TypeVar("T")

LENGTHS_S = (0.2, 0.33, 0.5, 0.8, 1.3, 2.1)
"""The spans of time that are tried. A longer transition is found by a part of it."""
EVERY_S = 0.075
MAX_FRAMES = 600
"""Bounds the frames that are held, whatever their timestamps say."""
MAX_LIKENESS = 0.6
"""Ends whose edges correlate more than this are one picture, perhaps in another light."""
MIN_CHANGE = 0.4
"""The least difference between the ends, as a share of their contrast."""
MAX_OVERSHOOT = 0.055
"""How far the frames in between may leave the range of unrelated ends, as a share of that range."""
CHECKED_FRAMES = 5
PAN_REACH_PX, PAN_REMAINDER = (6, 10), 0.3
"""In a pan, a shift of up to so many rows and columns leaves this share of the squared change."""
BLENDED = 0.2
"""A frame is part of the transition if it holds at least this share of both pictures."""


@dataclass
class _Held(Generic[T]):
    marked: Marked[T]
    time_s: float
    is_blended: bool = False

    @cached_property
    def edges(self) -> Floats:
        """Of length 1, but near 0 for a blank picture."""
        grey = cv2.cvtColor(self.marked.thumbnail, cv2.COLOR_RGB2GRAY).astype(np.float32)
        detail = (cv2.GaussianBlur(grey, (3, 3), 0) - cv2.blur(grey, (9, 9))).ravel()
        return detail / np.sqrt(detail @ detail + detail.size / 4)


def mark_transitions(
    frames: Iterable[Marked[T]], time_s: Callable[[T], float]
) -> Iterator[Marked[T]]:
    """End a shot in the middle of each transition, and mark its frames as unclear."""
    held: deque[_Held[T]] = deque()
    tried_s, was_blended = -np.inf, False

    def release() -> Marked[T]:
        nonlocal was_blended
        if held[0].is_blended and not was_blended:
            run = [item.marked for item in takewhile(lambda item: item.is_blended, held)]
            if not any(marked.ends_shot for marked in run):
                run[(len(run) - 1) // 2].ends_shot = True
        first = held.popleft()
        was_blended = first.is_blended
        first.marked.is_clear &= not first.is_blended
        return first.marked

    for marked in frames:
        is_cut = marked.ends_shot
        held.append(last := _Held(marked, time_s(marked.frame)))
        if last.time_s - tried_s >= EVERY_S:
            tried_s, times_s = last.time_s, [item.time_s for item in held]
            for start in set(np.searchsorted(times_s, last.time_s - np.array(LENGTHS_S)).tolist()):
                if (likeness := float(held[start].edges @ last.edges)) < MAX_LIKENESS:
                    _mark_if_transition(list(held)[start:], likeness)
        while held and (
            marked.ends_shot
            or last.time_s - held[0].time_s > LENGTHS_S[-1]
            or len(held) > MAX_FRAMES
        ):
            yield release()
        if is_cut:  # Nothing carries over a cut, so a video can be divided there.
            tried_s, was_blended = -np.inf, False
    while held:
        yield release()


def _mark_if_transition(span: list[_Held[T]], likeness: float) -> None:
    if len(span) < 4:  # With so few frames in between, fast motion cannot be told from a blend.
        return
    if not (span[0].marked.is_clear and span[-1].marked.is_clear):  # A flash is no second picture.
        return
    first, last = span[0].marked.thumbnail, span[-1].marked.thumbnail
    change = cv2.norm(first, last, cv2.NORM_L1)
    contrast = np.mean([cv2.meanStdDev(end)[1] for end in (first, last)]) + CONTRAST_FLOOR
    if change < MIN_CHANGE * contrast * first.size:
        return
    low, high = np.minimum(first, last), np.maximum(first, last)
    rows = np.unique(np.linspace(0, len(span) - 1, CHECKED_FRAMES + 2).round().astype(int))[1:-1]
    between = np.array([span[row].marked.thumbnail for row in rows])
    overshoot = cv2.norm(between.ravel(), between.clip(low, high).ravel(), cv2.NORM_L1) / len(rows)
    if overshoot > MAX_OVERSHOOT * (1 - max(likeness, 0)) * change:
        return
    if _is_pan([first, *between, last]):
        return
    to_first, to_last = np.array(
        [[cv2.norm(i.marked.thumbnail, end, cv2.NORM_L1) for i in span] for end in (first, last)]
    )
    progress = to_first / (to_first + to_last)
    begun, unfinished = np.flatnonzero(progress > BLENDED), np.flatnonzero(progress < 1 - BLENDED)
    start, stop = sorted((begun[0], unfinished[-1]))
    for item in span[start : stop + 1]:
        item.is_blended = True


def _is_pan(thumbnails: list[Image]) -> bool:
    """Over a blurred backdrop, a pan also takes each pixel smoothly from one value to another."""
    rows, columns = PAN_REACH_PX
    errors = np.array(
        [
            cv2.matchTemplate(later, earlier[rows:-rows, columns:-columns], cv2.TM_SQDIFF)
            for earlier, later in pairwise(thumbnails)
        ]
    )
    return bool(errors.min(axis=(1, 2)).sum() < PAN_REMAINDER * errors[:, rows, columns].sum())
