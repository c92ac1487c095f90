"""A tube: one face through one shot, with a box on every frame."""

from dataclasses import dataclass

from fcluster_core.arrays import Bools, Floats, Ints
from fcluster_core.tubes.crops import Crop


@dataclass(frozen=True)
class Tube:
    """Arrays have a row for each frame. Boxes are in the player's pixels."""

    shot: int
    frames: Ints
    times_s: Floats
    end_s: float
    boxes: Floats
    scores: Floats
    detected: Bools
    crops: list[Crop]
