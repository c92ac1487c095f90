"""Cuts: frames that differ from those before them far more than their neighbours do."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from typing import Generic, TypeVar

import cv2
import numpy as np

from fcluster_core.arrays import Floats, Image

T = TypeVar("T")

REACH = 4
"""Frames on each side of a boundary that show how much change is usual there."""
GLITCH_FRAMES = 2
"""A change that is undone within this many frames is not a cut."""
FLASH_FRAMES = 6
FLASH_RISE, FLASH_REMAINDER = 0.4, 0.5
"""A flash lasts at most `FLASH_FRAMES`. It brightens the picture by the first share of its
contrast, and the frames on either side differ by less than the second share of its change."""
MAX_DARKENED = 0.1
"""The share of the picture that may get darker in a flash, because things move."""
MIN_CHANGE = 0.04
"""The least change at a cut between still pictures, as a share of their contrast."""
PEAK_RATIO = 2.2
"""How many times the usual change a cut must add to that."""
SLIGHT_CHANGE, LOCAL_CHANGE = 0.2, 1.0
"""A change below the first number is a cut only if some place changes by the second. So a slow pan
over a still picture, which moves by whole pixels, is not a cut."""
CONTRAST_FLOOR = 8.0
"""Grey levels added to the contrast, so that noise in a black picture is no change."""


@dataclass(frozen=True)
class _Thumbnail:
    pixels: Floats
    brightness: float
    contrast: float
    step: float = 0.0
    """The change from the frame before."""


@dataclass
class Marked(Generic[T]):
    """A frame, and its place in its shot."""

    frame: T
    thumbnail: Image
    ends_shot: bool = False
    is_clear: bool = True
    """False in a flash or a gradual transition, where faces cannot be trusted."""


def mark_cuts(frames: Iterable[T], thumbnail: Callable[[T], Image]) -> Iterator[Marked[T]]:
    """Mark the flashes and the last frame of each shot, reading a few frames ahead."""
    recent: deque[_Thumbnail | None] = deque([None] * (2 * REACH + 2), maxlen=2 * REACH + 2)
    waiting: deque[Marked[T]] = deque()
    marked = _without_flashes(Marked(frame, thumbnail(frame)) for frame in frames)
    for pair in chain(marked, [None] * (REACH + 1)):
        if pair is None:
            recent.append(None)
        else:
            waiting.append(pair[0])
            step = _change(recent[-1], pair[1]) if recent[-1] else 0.0
            recent.append(replace(pair[1], step=step))
        if recent[REACH] is not None:
            window = list(recent)
            before = [item for item in window[: REACH + 1] if item]
            after = [item for item in window[REACH + 1 :] if item]
            waiting[0].ends_shot = not after or _is_cut(before, after)
            yield waiting.popleft()


def _without_flashes(frames: Iterable[Marked[T]]) -> Iterator[tuple[Marked[T], _Thumbnail]]:
    """Each frame with its thumbnail. In a flash, that is a blend of the frames on either side."""
    window: list[tuple[Marked[T], _Thumbnail]] = []
    for frame in frames:
        window.append((frame, last := _measure(frame.thumbnail.astype(np.float32))))
        for start in range(len(window) - 2):
            first = window[start][1]
            if _is_flash(first, [lit for _, lit in window[start + 1 : -1]], last):
                for n, (lit, _) in enumerate(window[start + 1 : -1], 1):
                    share = n / (len(window) - 1 - start)
                    blend = first.pixels + share * (last.pixels - first.pixels)
                    window[start + n] = replace(lit, is_clear=False), _measure(blend)
                break
        if len(window) > FLASH_FRAMES + 1:
            yield window.pop(0)
    yield from window


def _is_flash(before: _Thumbnail, lit: list[_Thumbnail], after: _Thumbnail) -> bool:
    least = max(before.brightness, after.brightness) + FLASH_RISE * _contrast(before, after)
    return (
        all(item.brightness > least for item in lit)
        and _change(before, after) < FLASH_REMAINDER * max(_change(before, item) for item in lit)
        and all(_is_relit(before, item) for item in lit)
    )


def _is_relit(before: _Thumbnail, lit: _Thumbnail) -> bool:
    """Light only adds, whereas a brief shot of something else is darker in places."""
    return bool((lit.pixels < before.pixels - CONTRAST_FLOOR).mean() < MAX_DARKENED)


def _measure(pixels: Floats) -> _Thumbnail:
    means, deviations = cv2.meanStdDev(pixels)
    return _Thumbnail(pixels, float(sum(means.flat)) / 3, float(sum(deviations.flat)) / 3)


def _change(a: _Thumbnail, b: _Thumbnail) -> float:
    """Mean difference over contrast, so that dark scenes count as much as bright ones."""
    difference = cv2.norm(a.pixels, b.pixels, cv2.NORM_L1) / a.pixels.size
    return difference / _contrast(a, b)


def _local_change(a: _Thumbnail, b: _Thumbnail) -> float:
    return float(abs(cv2.blur(a.pixels - b.pixels, (3, 3))).max()) / _contrast(a, b)


def _contrast(a: _Thumbnail, b: _Thumbnail) -> float:
    return (a.contrast + b.contrast) / 2 + CONTRAST_FLOOR


def _is_cut(before: list[_Thumbnail], after: list[_Thumbnail]) -> bool:
    if after[0].step < MIN_CHANGE:
        return False
    if after[0].step < SLIGHT_CHANGE and _local_change(before[-1], after[0]) < LOCAL_CHANGE:
        return False
    # The largest step nearby may be the next cut; the mean would be fooled by repeated frames.
    steps = sorted(item.step for item in before[1:] + after[1:])
    usual = steps[-2] if len(steps) > 1 else 0.0
    lasting = min(
        _change(a, b) for a in before[-GLITCH_FRAMES - 1 :] for b in after[: GLITCH_FRAMES + 1]
    )
    return lasting >= MIN_CHANGE + PEAK_RATIO * usual
