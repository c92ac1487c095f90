"""Which stretches of a video are lost, from what the decoder and the demuxer came across."""

from bisect import bisect_left

GAP_FRAMES = 2.5
"""A frame that lasts this many times as long as it should may hide lost frames."""
REACH_FRAMES = 40
"""A fault is noticed this near to its place: decoders work ahead, on several threads."""
MISSING_END_S = 1.0
"""Healthy headers overstate the length by a few frames; a larger shortfall is a cut-off file."""
SHOWN = 10


class Damage:
    """A pause alone is no damage, since video of a variable rate is full of them."""

    def __init__(self, rate: float) -> None:
        self._gap_s = GAP_FRAMES / rate
        self._frames, self._end_s = 0, 0.0
        self._faults: dict[int, float] = {}
        self._skips: list[int] = []
        self._gaps: list[tuple[int, float, float]] = []

    def frame(self, time_s: float, end_s: float) -> None:
        """Note the next frame."""
        if end_s - time_s > self._gap_s:
            self._gaps.append((self._frames, time_s, end_s))
        self._frames, self._end_s = self._frames + 1, end_s

    def fault(self) -> None:
        """Something did not decode."""
        self._faults[self._frames] = self._end_s

    def skip(self) -> None:
        """The demuxer skipped bytes without an error. That is damage if frames are missing too."""
        self._skips.append(self._frames)

    @property
    def is_possible(self) -> bool:
        """Whether there was any fault or skip, harmless or not."""
        return bool(self._faults or self._skips)

    def describe(self, shortfall_s: float, offset_s: float) -> str | None:
        """None for a healthy file. `shortfall_s` is how much sooner it ended than it claimed to.

        The times are a player's, which are later by `offset_s`.
        """
        signs = sorted([*self._faults, *self._skips])
        lost = [gap for gap in self._gaps if _near(gap[0], signs)]
        if shortfall_s > MISSING_END_S:
            lost.append((self._frames, self._end_s, self._end_s + shortfall_s))
        places = [frame for frame, *_ in lost]
        rest = {
            round(s + offset_s) for frame, s in self._faults.items() if not _near(frame, places)
        }
        notes = {
            "the picture is missing": [
                f"from {a + offset_s:.1f} s to {b + offset_s:.1f} s" for _, a, b in lost
            ],
            "frames are lost or corrupt near": [f"{second} s" for second in sorted(rest)],
        }
        return "; ".join(f"{what} {_some(where)}" for what, where in notes.items() if where) or None


def _near(frame: int, others: list[int]) -> bool:
    first = bisect_left(others, frame - REACH_FRAMES)
    return first < len(others) and others[first] <= frame + REACH_FRAMES


def _some(places: list[str]) -> str:
    more = f" and {len(places) - SHOWN} more places" if len(places) > SHOWN else ""
    return ", ".join(places[:SHOWN]) + more
