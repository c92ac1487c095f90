"""Whether two videos are copies of one footage, and where the shots of one lie in the other."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fcluster_core.arrays import Bools, Floats, unit
from fcluster_core.video.alignment import HEIGHT, MIN_CONTRAST, WIDTH, nearest
from fcluster_core.video.shots import Shot

SAME_TIME_S = 0.07
"""Two encodings at different frame rates can put a cut this far apart."""
SAME_SHARE = 0.85
"""Of each copy, this much is in the other. The rest may be a logo, a recap or credits."""
LONGEST_SHOTS, TRIED_SHIFTS, VOTING_CUTS = 8, 8, 400
MAX_STILL_DIFFERENCE = 0.3
"""Between two copies of a shot, at any pixel of its mean miniature, as a share of the contrast."""
MAX_MOTION_DIFFERENCE, NOISE_LEVELS = 0.5, 0.7
"""What changes during the shot may differ by this share of itself, and by encoding noise. That
tells two takes from one fixed camera apart."""
TELLING_LENGTHS, MIN_LIGHT_CORRELATION = 10, 0.9
"""With this many different lengths of shot in common, the cuts alone identify an edit, provided
that its shots are bright and dark alike. The picture may then be cropped or letterboxed."""
MAX_SHOTS_IN_TWO = 3
"""Two shots of one copy can be three of the other, where a cut was found in only one."""
MAX_SPEED_UP = 1.05
"""Film at 23.976 frames a second is played at 25 on PAL television and discs."""


@dataclass(frozen=True)
class Alignment:
    """How the times of a first video map to those of a second."""

    stretch: float
    starts_s: Floats
    """Of the first one's shots."""
    shifts_s: Floats
    """Added to each shot's stretched times. It is 0 for a shot that was not found."""
    share: float
    """How much of the longer video the two have in common."""

    @property
    def is_same_footage(self) -> bool:
        """Whether they are copies of each other."""
        return self.share >= SAME_SHARE

    def moved(self, times_s: Floats) -> Floats:
        """The second video's times, for times of the first."""
        shots = np.searchsorted(self.starts_s, times_s, side="right") - 1
        return times_s * self.stretch + self.shifts_s[shots]


@dataclass(frozen=True)
class Sketch:
    """A few numbers that tell most videos apart, so that their shots need not be read."""

    longest_shots_s: tuple[float, ...]
    picture: str
    """The mean of all its miniatures, as 8×3 grey levels in hexadecimal."""

    @classmethod
    def of(cls, shots: Sequence[Shot]) -> "Sketch":
        """From all of a video's shots."""
        lengths_s = sorted((round(shot.end_s - shot.start_s, 2) for shot in shots), reverse=True)
        pixels = np.concatenate([shot.keyframes.pixels for shot in shots])
        mean = pixels.reshape(-1, 3, HEIGHT // 3, 8, WIDTH // 8).mean(axis=(0, 2, 4))
        return cls(tuple(lengths_s[:LONGEST_SHOTS]), mean.round().astype(np.uint8).tobytes().hex())

    def likeness(self, others: Sequence["Sketch"]) -> Floats:
        """The correlation of its picture with each of theirs."""
        levels = bytes.fromhex("".join(sketch.picture for sketch in (self, *others)))
        pictures = np.frombuffer(levels, np.uint8).reshape(1 + len(others), -1).astype(np.float32)
        pictures = unit(pictures - pictures.mean(axis=1, keepdims=True))
        return pictures[1:] @ pictures[0]

    def may_be_copy(self, second: "Sketch", stretch: float) -> bool:
        """Whether the lengths of their shots allow it."""
        own, theirs = [s * stretch for s in self.longest_shots_s], second.longest_shots_s
        count = min(len(own), len(theirs))
        if count < LONGEST_SHOTS and abs(own[0] - theirs[0]) <= (1 - SAME_SHARE) * theirs[0]:
            return True  # With so few shots, a trimmed start or end can change most of them.
        return 2 * sum(any(abs(a - b) <= 2 * SAME_TIME_S for b in theirs) for a in own) >= count


def stretches(first_rate: float, second_rate: float) -> list[float]:
    """By what the first video's times may have to be multiplied, given both frame rates."""
    ratio = first_rate / second_rate
    return [1.0, ratio] if 1.0005 < max(ratio, 1 / ratio) < MAX_SPEED_UP else [1.0]


def align(first: Sequence[Shot], second: Sequence[Shot], stretch: float = 1.0) -> Alignment:
    """Find each shot of the first video in the second. Their order may differ."""
    own, other = _Footage(first), _Footage(second)
    cuts_s = own.cuts_s * stretch
    tried_s = _likely_shifts(cuts_s, other.cuts_s)
    shifts_s = _shifts_by_cuts(own, other, stretch, tried_s)
    for number, shot in enumerate(first):
        if np.isnan(shifts_s[number]):
            shifts_s[number] = next((s for s in tried_s if other.shows(shot, stretch, s)), np.nan)
    spans_s = np.clip([cuts_s[:-1] + shifts_s, cuts_s[1:] + shifts_s], 0, other.cuts_s[-1])
    share = float(np.nansum(spans_s[1] - spans_s[0]) / max(cuts_s[-1], other.cuts_s[-1]))
    return Alignment(stretch, own.cuts_s[:-1], np.nan_to_num(shifts_s), share)


def _shifts_by_cuts(own: "_Footage", other: "_Footage", stretch: float, tried_s: Floats) -> Floats:
    """Each shot's shift, or NaN. All are NaN unless the cuts identify the edit."""
    cuts_s = own.cuts_s * stretch
    shifts_s, measured = np.full(len(cuts_s) - 1, np.nan), np.zeros(len(cuts_s) - 1, bool)
    for shift_s in tried_s[::-1]:
        shared = np.flatnonzero(other.has_cuts(cuts_s + shift_s))
        # One shot can fit by chance, but hardly two in a row. Either copy may have a false cut.
        for start, middle, end in zip(shared, shared[1:], shared[2:], strict=False):
            if end - start <= MAX_SHOTS_IN_TWO:
                shifts_s[start:end], measured[[start, middle]] = shift_s, True
    lengths = np.unique((np.diff(cuts_s)[measured] / (2 * SAME_TIME_S)).round())
    if len(lengths) >= TELLING_LENGTHS:
        light = (
            own.light(own.cuts_s[:-1][measured]),
            other.light((cuts_s[:-1] + shifts_s)[measured]),
        )
        if np.std(light, axis=1).all() and np.min(np.corrcoef(light)) >= MIN_LIGHT_CORRELATION:
            return shifts_s
    return np.full_like(shifts_s, np.nan)


def _likely_shifts(first_s: Floats, second_s: Floats) -> Floats:
    """Those that put most cuts onto cuts, and then those that line up the starts and the ends."""
    differences_s = np.sort(second_s[:, None] - first_s[:: 1 + len(first_s) // VOTING_CUTS], None)
    votes = np.searchsorted(differences_s, differences_s + SAME_TIME_S)
    votes -= np.arange(len(votes))
    shifts_s: list[float] = []
    while len(shifts_s) < TRIED_SHIFTS and votes[best := votes.argmax()] > 1:
        shifts_s.append(shift_s := np.median(differences_s[best : best + votes[best]]))
        votes[abs(differences_s - shift_s) <= 2 * SAME_TIME_S] = 0
    return np.array([*shifts_s, 0, second_s[-1] - first_s[-1]])


class _Footage:
    """The cuts and keyframes of a video, in which shots of another are looked for."""

    def __init__(self, shots: Sequence[Shot]) -> None:
        self.cuts_s: Floats = np.array([*(shot.start_s for shot in shots), shots[-1].end_s])
        self._times_s = np.concatenate([shot.keyframes.times_s for shot in shots])
        self._pixels = np.concatenate([shot.keyframes.pixels for shot in shots]).astype(np.float32)

    def has_cuts(self, times_s: Floats) -> Bools:
        """Which of these times are on a cut."""
        return abs(self._nearest_cuts(times_s) - times_s) <= SAME_TIME_S

    def light(self, cuts_s: Floats) -> Floats:
        """The brightness of the picture's middle, where no black bar is, just after these cuts."""
        pictures = self._at(self._nearest_cuts(cuts_s)).reshape(-1, HEIGHT, WIDTH)
        return pictures[:, 2:-2, 3:-3].mean(axis=(1, 2))

    def shows(self, shot: Shot, stretch: float, shift_s: float) -> bool:
        """Whether this video has the pictures of a shot, at its stretched and shifted times."""
        # The last keyframe is left out, as it may fall on either side of the next cut.
        own = shot.keyframes.pixels[: max(1, len(shot.keyframes.pixels) - 1)].astype(np.float32)
        times_s = shot.keyframes.times_s[: len(own)] * stretch + shift_s
        if abs(snap_s := self._nearest_cuts(times_s[:1])[0] - times_s[0]) <= SAME_TIME_S:
            times_s += snap_s
        inside = (times_s >= 0) & (times_s < self.cuts_s[-1])
        if not inside.any() or (contrast := own[inside].std()) < MIN_CONTRAST:
            return False
        both = np.stack([own[inside], self._at(times_s[inside])])
        both -= both.mean(axis=(1, 2), keepdims=True)
        both /= np.maximum(both.std(axis=(1, 2), keepdims=True), MIN_CONTRAST)
        still = both.mean(axis=1, keepdims=True)
        motion = both - still
        allowed = MAX_MOTION_DIFFERENCE * motion[0].std() + NOISE_LEVELS / contrast
        return bool(
            abs(still[0] - still[1]).max() <= MAX_STILL_DIFFERENCE
            and (motion[0] - motion[1]).std() <= allowed
        )

    def _nearest_cuts(self, times_s: Floats) -> Floats:
        return self.cuts_s[nearest(self.cuts_s, times_s)]

    def _at(self, times_s: Floats) -> Floats:
        """Miniatures (n, 144), interpolated between the keyframes."""
        places = np.interp(times_s, self._times_s, np.arange(len(self._times_s)))
        before, after = np.floor(places).astype(int), np.ceil(places).astype(int)
        weights = (places - before)[:, None]
        return (1 - weights) * self._pixels[before] + weights * self._pixels[after]
