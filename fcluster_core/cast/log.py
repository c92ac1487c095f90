"""An entry in a series' log of corrections."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, ConfigDict

Placing = tuple[str | None, float | None]
"""A tube's person and confidence."""


class Correction(BaseModel):
    """It says what it makes true, and what `undo` puts back."""

    model_config = ConfigDict(frozen=True)

    kind: Literal["name", "merge", "move", "hide", "confirm", "apart", "reject", "link", "unlink"]
    """`apart` tells two people apart, and `reject` says that tubes are not the person's."""
    time: datetime
    """When it was made or, if it is undone, when that happened."""
    person_id: str
    name: str | None = None
    """The person's name from now on; None leaves it."""
    hidden: bool | None = None
    """Whether the person is hidden from now on; None leaves it."""
    actor_id: str | None = None
    """The person's actor from now on or, for `unlink`, an actor who they are not."""
    tubes: dict[str, Placing] = {}
    """The tubes that it is about, each with its placing before."""
    apart_from: list[str] = []
    """People who are someone else."""
    retired: list[str] = []
    """Ids that this entry merged into the person."""
    followers: dict[str, str] = {}
    """Ids that had been merged into those before, each with which."""
    creates: bool = False
    """Whether the person began with this entry."""
    is_undone: bool = False

    @property
    def people(self) -> set[str]:
        """Everyone whom it concerns, by the ids that they had then."""
        holders = (person for person, _ in self.tubes.values() if person)
        return {self.person_id, *self.apart_from, *self.retired, *holders}

    def nameless(self) -> "Correction":
        """This entry without its name."""
        return self.model_copy(update={"name": None})

    def anonymous(self) -> "Correction":
        """This entry without its name and its actor."""
        return self.model_copy(update={"name": None, "actor_id": None})
