"""How far apart a model puts faces."""

from dataclasses import dataclass

CUT_BETWEEN = 0.37
"""Where the cut lies between one person's distance and strangers'. It is short of the middle,
because joining two people is worse than leaving one in two parts."""


@dataclass(frozen=True)
class Scale:
    """The usual cosine distances between tubes of one person, and between those of two."""

    same_distance: float
    stranger_distance: float

    @property
    def max_distance(self) -> float:
        """The cut: up to this distance, two groups of tubes are taken for one person."""
        return self.same_distance + CUT_BETWEEN * (self.stranger_distance - self.same_distance)
