"""What changed between two casts, for jobs that follow a series."""

from dataclasses import dataclass

import pyarrow.compute as pc

from fcluster_core.cast.model import Cast, is_in


@dataclass(frozen=True)
class Change:
    """A row of `changes`, less its revision and time."""

    kind: str
    episode: str | None = None
    person_id: str | None = None


def changes_between(before: Cast, after: Cast) -> list[Change]:
    """A change for each way in which a person differs."""
    regrouped = _gained(before, after) | _gained(after, before)
    changes = []
    for person, successor in after.current.items():
        lived, lives = before.current.get(person) == person, successor == person
        moved_on = not lives and before.current.get(person) != successor
        link = after.links.get(person)
        kinds = {
            "person_added": lives and not lived,
            "person_merged": moved_on and successor is not None,
            "person_removed": moved_on and successor is None,
            "person_changed": lives and lived and person in regrouped,
            "person_named": lives and before.names.get(person) != after.names.get(person),
            "person_linked": link is not None and link != before.links.get(person),
            "person_unlinked": lives and link is None and person in before.links,
            "person_hidden": person in after.hidden and person not in before.hidden,
            "person_shown": lives and person in before.hidden and person not in after.hidden,
        }
        changes += [Change(kind, person_id=person) for kind, happened in kinds.items() if happened]
    return changes


def relabelled_episodes(before: Cast, after: Cast) -> list[str]:
    """Those with a tube whose person, confidence, name or hiding differs."""
    tubes, earlier = after.tubes, before.tubes.select(["tube_id", "person_id", "confidence"])
    if not tubes["tube_id"].equals(earlier["tube_id"]):
        earlier = earlier.take(pc.index_in(tubes["tube_id"], earlier["tube_id"]))
    renamed = {person for person, _ in before.names.items() ^ after.names.items()}
    differs = is_in(tubes["person_id"], renamed | (before.hidden ^ after.hidden))
    for column, none in (("person_id", ""), ("confidence", -1)):
        differs = pc.or_(
            differs, pc.not_equal(*(t[column].fill_null(none) for t in (tubes, earlier)))
        )
    return sorted(tubes["episode"].filter(differs).unique().to_pylist())


def _gained(before: Cast, after: Cast) -> set[str | None]:
    """The people who have a tube that they did not have."""
    people = after.tubes["person_id"]
    differs = pc.fill_null(pc.not_equal(people, before.people_of(after.tubes["tube_id"])), True)
    return set(people.filter(differs).unique().to_pylist())
