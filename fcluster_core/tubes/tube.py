"""A tube: one face through one shot, with a box on every frame."""

from dataclasses import dataclass, replace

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

    def split(self, last: int, following: int) -> tuple["Tube", "Tube"]:
        """The part up to the frame `last`, and the part from the frame `following` on."""
        stop, start = last + 1 - self.frames[0], following - self.frames[0]
        first = self._part(slice(stop), float(self.times_s[stop]))
        return first, self._part(slice(start, None), self.end_s)

    def renumbered(self, frames: int, shots: int) -> "Tube":
        """The same tube, if this many more frames and shots come before it."""
        crops = [replace(crop, frame=crop.frame + frames) for crop in self.crops]
        return replace(self, shot=self.shot + shots, frames=self.frames + frames, crops=crops)

    def _part(self, rows: slice, end_s: float) -> "Tube":
        frames = self.frames[rows]
        return Tube(
            self.shot,
            frames,
            self.times_s[rows],
            end_s,
            self.boxes[rows],
            self.scores[rows],
            self.detected[rows],
            [crop for crop in self.crops if frames[0] <= crop.frame <= frames[-1]],
        )
