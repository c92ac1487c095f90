"""The actors of a store. A person is a character in one series, and an actor may play many."""

import uuid
from typing import Any

from pydantic import BaseModel, ConfigDict

from fcluster_core.advice import command, listed_by
from fcluster_core.cast.model import as_name, checked_name
from fcluster_core.errors import FclusterError, UnknownNameError


class Actor(BaseModel):
    """A row of `actors`."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    actor_id: str
    actor_name: str
    external_id: str | None = None

    @property
    def label(self) -> str:
        """How they are shown in a message."""
        return f"{self.actor_name} ({self.external_id or self.actor_id})"


class Actors(BaseModel):
    """Immutable. A change returns another list."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    by_id: dict[str, Actor] = {}
    photographs: str | None = None
    """The path of the file that has the faces of their photographs."""

    @property
    def names(self) -> dict[str, str]:
        """By id."""
        return {actor.actor_id: actor.actor_name for actor in self.by_id.values()}

    def rows(self) -> list[dict[str, Any]]:
        """The table `actors`, in order of name."""
        ordered = sorted(self.by_id.values(), key=lambda a: (a.actor_name.casefold(), a.actor_id))
        return [actor.model_dump() for actor in ordered]

    def called(self, text: str) -> list[Actor]:
        """Those who have this id, external id or name, in any letter case."""
        wanted = as_name(text).casefold()
        return [
            actor
            for actor in self.by_id.values()
            if wanted in (value.casefold() for _, value in actor if value)
        ]

    def actor(self, text: str) -> Actor:
        """The one actor that a text stands for."""
        if not (found := self.called(text)):
            raise UnknownNameError(f"There is no actor {text!r}. {listed_by('actors', 'Actors')}")
        if len(found) > 1:
            labels = ", ".join(actor.label for actor in found)
            raise FclusterError(f"Several actors have that name: {labels}. Give the id.")
        return found[0]

    def including(self, text: str, external_id: str | None = None) -> tuple["Actors", Actor]:
        """The actor who is meant, and a list that has them.

        One who has no external id yet is given it. One who has another is a namesake.
        """
        name, named = checked_name(text), self.called(text)
        if external_id is not None:
            if holder := self._holder(external_id, {actor.actor_id for actor in named}):
                return self, holder
            named = [a for a in named if a.external_id is None or a.actor_id == name]
        if not named:
            new = Actor(actor_id=f"a{uuid.uuid4().hex[:11]}", actor_name=name)
            return self._with(new).edited(new.actor_id, None, external_id)
        actor = named[0] if len(named) == 1 else self.actor(text)
        return self.edited(actor.actor_id, None, external_id)

    def edited(
        self, text: str, name: str | None, external_id: str | None
    ) -> tuple["Actors", Actor]:
        """An actor with another name or external id. An empty id takes theirs away."""
        actor = self.actor(text)
        if name is not None:
            actor = actor.model_copy(update={"actor_name": checked_name(name)})
        if external_id is not None:
            given = checked_name(external_id, "An external id") if external_id.strip() else None
            if given:
                self._holder(given, {actor.actor_id})
            actor = actor.model_copy(update={"external_id": given})
        return self._with(actor), actor

    def without(self, *actor_ids: str) -> "Actors":
        """The list less some actors."""
        kept = {key: actor for key, actor in self.by_id.items() if key not in actor_ids}
        return self.model_copy(update={"by_id": kept})

    def _holder(self, external_id: str, expected: set[str]) -> Actor | None:
        """Who has this external id, which is refused if it is someone else."""
        wanted = as_name(external_id).casefold()
        holders = (
            a for a in self.by_id.values() if a.external_id and a.external_id.casefold() == wanted
        )
        if (holder := next(holders, None)) and holder.actor_id not in expected:
            raise FclusterError(
                f"{holder.external_id} is the external id of {holder.actor_name}. "
                f"Give that name, or change it with {command('actors', 'edit-actor')}."
            )
        return holder

    def _with(self, actor: Actor) -> "Actors":
        return self.model_copy(update={"by_id": self.by_id | {actor.actor_id: actor}})
