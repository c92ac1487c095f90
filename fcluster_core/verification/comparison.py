"""The answer to whether two faces are one person."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Comparison:
    """`probability` is for when one person and two were equally likely beforehand."""

    same: bool
    probability: float
    method: str
    distance: float
    threshold: float

    @property
    def sentence(self) -> str:
        """For the operator."""
        return (
            f"{'Same person' if self.same else 'Different people'}: "
            f"the probability of one person is {self.probability:.3f} "
            f"({self.method} distance {self.distance:.2f}, threshold {self.threshold:.2f})."
        )
