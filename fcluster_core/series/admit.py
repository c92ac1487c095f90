"""Whether a file may become an episode of a series, and what a run did with each."""

from collections.abc import Mapping
from typing import Literal

from pydantic import BaseModel

from fcluster_core.advice import option
from fcluster_core.store.manifest import Episode

Action = Literal[
    "added",
    "replaced",
    "reprocessed",
    "moved",
    "unchanged",
    "skipped",
    "cancelled",
    "refused",
    "failed",
]


class Delivery(BaseModel):
    """What a run brings to a series. Episodes that the series has are named by their SHA-256."""

    episodes: dict[str, Episode] = {}
    """Those that were tracked and embedded, or refused, by id."""
    moved: dict[str, str] = {}
    """The new source of each episode whose file is elsewhere now."""
    superseded: list[str] = []
    """The episodes whose file is gone, and of which `episodes` has another copy."""


class Outcome(BaseModel):
    """What became of one input. `episode` is None if it never got an id."""

    episode: str | None
    source: str
    action: Action
    note: str | None = None

    @property
    def is_problem(self) -> bool:
        """Whether this makes the run's exit status 1."""
        return self.action in ("refused", "failed")

    @property
    def sentence(self) -> str:
        """For the operator."""
        return f"{self.action.capitalize()} {self.source}{f': {self.note}' if self.note else ''}."


def check_by_hash(
    name: str,
    source: str,
    sha256: str,
    episodes: Mapping[str, Episode],
    removed: Mapping[str, str],
    replace: bool,
) -> Outcome:
    """Check a file by its id and hash alone. `episodes` are those that have footage."""

    def outcome(action: Action, note: str | None = None) -> Outcome:
        return Outcome(episode=name, source=source, action=action, note=note)

    old = episodes.get(name)
    if old and old.sha256 == sha256:
        return outcome("unchanged")
    if sha256 in removed and not replace:
        cause = f"it was removed, as episode {removed[sha256]}"
        return outcome("skipped", f"{cause}; {option('replace')} takes it back")
    if twin := next(
        (other for other, episode in episodes.items() if episode.sha256 == sha256), None
    ):
        return outcome("skipped", f"it has the same bytes as episode {twin}")
    if old and old.source != source and not replace:
        return outcome("refused", f"episode {name} comes from {old.source}; {ways_to_admit()}")
    return outcome("replaced" if old else "added")


def ways_to_admit() -> str:
    """What to do with a file whose episode id belongs to other footage."""
    return f"give {option('episode')} another id, or use {option('replace')}"


def check_after_decode(outcome: Outcome, new: Episode, old: Episode | None) -> Outcome:
    """Check an admitted file again after decoding: a bad copy never replaces a good one."""
    if new.status == "refused" or (new.status == "damaged" and old and old.status == "ok"):
        kept = "; the episode that was there is kept" if old else ""
        return outcome.model_copy(update={"action": "refused", "note": f"{new.reason}{kept}"})
    notes = [outcome.note] if outcome.note else []
    if new.reason:
        notes.append(f"damaged: {new.reason}")
    if new.unaligned:
        notes.append(
            f"{new.unaligned} forgotten tube(s) of another edit could not be aligned with this "
            "file, and dropped nobody; if that person is in it, forget them again"
        )
    return outcome.model_copy(update={"note": "; ".join(notes) or None})
