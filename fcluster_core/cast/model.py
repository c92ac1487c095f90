"""A series' cast: its tubes, whose they are, every id ever given, and the corrections."""

import unicodedata
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fcluster_core.advice import listed_by
from fcluster_core.arrays import Ints
from fcluster_core.cast.log import Correction, Placing
from fcluster_core.errors import FclusterError
from fcluster_core.fingerprint import fingerprint

MAX_NAME_LENGTH = 200
NEW = "new"
"""Stands for a new person, as the target of a move."""
TUBES = pa.schema(
    [
        ("episode", pa.string()),
        ("tube_id", pa.string()),
        ("shot", pa.int64()),
        ("start_s", pa.float64()),
        ("end_s", pa.float64()),
        ("seen_with", pa.list_(pa.string())),  # other tubes; each pair is listed once
        ("shared_frames", pa.list_(pa.int64())),  # detected frames, for each of those
        ("merit", pa.float32()),  # of its portrait
        ("quality", pa.float32()),
        ("person_id", pa.string()),
        ("confidence", pa.float32()),
    ]
)
CANDIDATES = pa.schema(
    [("tube_id", pa.string()), ("person_id", pa.string()), ("odds", pa.float32())]
)
"""Who else a tube may be, by the id that they had then, with the odds against someone unknown."""


@dataclass(frozen=True)
class Cast:
    """Immutable. Names, links and hiding are not stored: they follow from the corrections."""

    tubes: pa.Table = field(default_factory=TUBES.empty_table)
    current: dict[str, str | None] = field(default_factory=dict)
    """Every id ever given, oldest first, with its successor: itself, a living id, or None."""
    corrections: tuple[Correction, ...] = ()
    likely_merges: tuple[tuple[str, str, float], ...] = ()
    """Pairs of people, by the ids that they had then, with the probability that they are one."""
    candidates: pa.Table = field(default_factory=CANDIDATES.empty_table)
    undone: tuple[Correction, ...] = ()
    """What `redo` can bring back, starting with the last."""

    @cached_property
    def names(self) -> dict[str, str]:
        """The living people who have a name."""
        entries = ((self.current[c.person_id], c.name) for c in self.corrections)
        return {person: name for person, name in entries if person and name is not None}

    @cached_property
    def links(self) -> dict[str, str]:
        """The living people who are linked to an actor, each with the actor's id."""
        links: dict[str, str] = {}
        for entry in self.corrections:
            if entry.actor_id and (person := self.current[entry.person_id]):
                if entry.kind != "unlink":
                    links[person] = entry.actor_id
                elif links.get(person) == entry.actor_id:
                    del links[person]
        return links

    @cached_property
    def unlinked(self) -> set[tuple[str, str]]:
        """Living people, each with an actor who an operator said they are not."""
        pairs = (
            (self.current[c.person_id], c.actor_id) for c in self.corrections if c.kind == "unlink"
        )
        return {(p, actor) for p, actor in pairs if p and actor and self.links.get(p) != actor}

    @cached_property
    def numbered(self) -> dict[str, str]:
        """What to call people with no name. Ids are never dropped, so a number never changes."""
        return {person: f"Person {number}" for number, person in enumerate(self.current, start=1)}

    @cached_property
    def hidden(self) -> set[str]:
        """The living people who are hidden."""
        latest = {
            self.current[c.person_id]: c.hidden for c in self.corrections if c.hidden is not None
        }
        return {person for person, hidden in latest.items() if person and hidden}

    @cached_property
    def pins(self) -> dict[str, str]:
        """The tubes that an operator moved to a person, or confirmed as theirs."""
        latest: dict[str, str | None] = {}
        for entry in self.corrections:
            person = self.current[entry.person_id]
            if entry.kind in ("move", "confirm"):
                latest.update(dict.fromkeys(entry.tubes, person))
            elif entry.kind == "reject":
                latest.update({tube: None for tube in entry.tubes if latest.get(tube) == person})
        return {tube: person for tube, person in latest.items() if person}

    @cached_property
    def merged_parts(self) -> list[list[str]]:
        """For each person who went into a merge, the tubes that have stayed, the surest first."""
        merges = [entry for entry in self.corrections if entry.kind == "merge"]
        now = self.placings("tube_id", {tube for entry in merges for tube in entry.tubes})
        parts = defaultdict(list)
        for number, entry in enumerate(merges):
            for tube in surest_first(entry.tubes):
                if (person := now[tube][0]) and person == self.current[entry.person_id]:
                    parts[number, entry.tubes[tube][0]].append(tube)
        return list(parts.values())

    @cached_property
    def held(self) -> dict[str, str]:
        """The tubes that must keep their person: the pins, and the surer half of each merged part.

        A merge says nothing of the doubtful tubes, so they may still go to someone else.
        """
        anchors = [tube for part in self.merged_parts for tube in surer_half(part)]
        placings = self.placings("tube_id", anchors)
        return {tube: person for tube, (person, _) in placings.items() if person} | self.pins

    @cached_property
    def rejected(self) -> set[tuple[str, str]]:
        """Tubes, each with a living person who an operator said it is not."""
        pairs = {
            (tube, self.current[entry.person_id])
            for entry in self.corrections
            if entry.kind == "reject"
            for tube in entry.tubes
        }
        now = self.placings("tube_id", [tube for tube, _ in pairs])
        # Only a later correction can have given the tube to that person, and it overrules this one.
        return {(tube, person) for tube, person in pairs if person and person != now[tube][0]}

    @cached_property
    def apart(self) -> set[frozenset[str]]:
        """The pairs of living people that an operator told apart."""
        pairs = (
            (self.current[c.person_id], self.current[o])
            for c in self.corrections
            for o in c.apart_from
        )
        return {frozenset((a, b)) for a, b in pairs if a and b and a != b}

    def label(self, person_id: str) -> str:
        """How a person is shown in a message."""
        return f"{person_id} ({self.names[person_id]})" if person_id in self.names else person_id

    def title(self, person_id: str) -> str:
        """How a person is shown to a viewer: by name, or else by number."""
        return self.names.get(person_id) or self.numbered[person_id]

    def knows(self, text: str) -> bool:
        """Whether `text` is a living person's name, or an id or a number that was ever given."""
        return text in self.current or bool(self.called(text) or self.with_number(text))

    def with_number(self, text: str) -> str | None:
        """The id that the review app shows as `text`, such as "Person 3", in any letter case."""
        wanted = " ".join(text.split()).capitalize()
        return next((person for person, shown in self.numbered.items() if shown == wanted), None)

    def called(self, text: str) -> list[str]:
        """The living people who have this name, in any letter case."""
        wanted = as_name(text).casefold()
        return [person for person, name in self.names.items() if name.casefold() == wanted]

    def person(self, text: str) -> str:
        """The living person that an id, a retired id, a name or a number stands for."""
        if living := self.current.get(text):
            return living
        named, numbered = self.called(text), self.with_number(text)
        if text in self.current or (numbered and not named and not self.current[numbered]):
            raise FclusterError(f"The person {text} is no longer in this series.")
        # Someone may have been given a name that is another person's number.
        if numbered and (not named or self.title(numbered) == self.numbered[numbered]):
            named = list(dict.fromkeys(filter(None, [*named, self.current[numbered]])))
        if len(named) > 1:
            raise FclusterError(
                f"Several people are named {text!r}: {', '.join(named)}. Give the id."
            )
        if not named:
            raise FclusterError(
                f"There is no person {text!r} in this series. {listed_by('people', 'Cast')}"
            )
        return named[0]

    def where(self, column: str, values: Collection[str]) -> pa.Table:
        """The tubes that have one of these values in a column."""
        return self.tubes.filter(is_in(self.tubes[column], values))

    def placings(self, column: str, values: Collection[str]) -> dict[str, Placing]:
        """Those tubes' placings, by tube id."""
        rows = self.where(column, values).select(["tube_id", "person_id", "confidence"])
        return {
            tube: (person, c) for tube, person, c in zip(*rows.to_pydict().values(), strict=True)
        }

    def seen_together(self, min_frames: int) -> pa.Table:
        """The pairs of tubes, `first` and `second`, detected together on enough frames."""
        seen_with = self.tubes["seen_with"].combine_chunks()
        first = self.tubes["tube_id"].take(pc.list_parent_indices(seen_with))
        pairs = pa.table({"first": first, "second": seen_with.flatten()})
        return pairs.filter(
            pc.greater_equal(pc.list_flatten(self.tubes["shared_frames"]), min_frames)
        )

    def people_of(self, tube_ids: pa.ChunkedArray) -> pa.ChunkedArray:
        """Each tube's person; null where it has none, or is not in the series."""
        return self.tubes["person_id"].take(pc.index_in(tube_ids, self.tubes["tube_id"]))

    def living(self, person_ids: pa.ChunkedArray) -> pa.ChunkedArray:
        """The living id for each of these; null where the person is gone."""
        ids, successors = (pa.array(s, pa.string()) for s in (self.current, self.current.values()))
        return pc.take(successors, pc.index_in(person_ids, ids))

    @cached_property
    def person_numbers(self) -> Ints:
        """For each tube, its person's place in `current`, or -1."""
        ids = pa.array(list(self.current), pa.string())
        return pc.index_in(self.tubes["person_id"], ids).fill_null(-1).to_numpy().astype(np.int64)

    def people_beside(self, min_frames: int) -> tuple[Ints, Ints]:
        """Rows of tubes, each with the number of a person who was seen beside it."""
        first, second, frames = self._shared_screens
        pairs = np.column_stack([first, second])[(frames >= min_frames) & (second >= 0)]
        rows, people = pairs.ravel(), self.person_numbers[pairs[:, ::-1].ravel()]
        return rows[people >= 0], people[people >= 0]

    @cached_property
    def _shared_screens(self) -> tuple[Ints, Ints, Ints]:
        """The rows of each two tubes that were seen together, and on how many frames."""
        seen_with = self.tubes["seen_with"].combine_chunks()
        second = pc.index_in(seen_with.flatten(), self.tubes["tube_id"]).fill_null(-1)
        frames = pc.list_flatten(self.tubes["shared_frames"])
        return pc.list_parent_indices(seen_with).to_numpy(), second.to_numpy(), frames.to_numpy()

    def new_id(self, first_tube: str, taken: Collection[str] = ()) -> str:
        """An id that was never given. Tube ids are unique in the store, so this one is too."""
        candidate = first_tube
        while True:
            candidate = "p" + fingerprint(candidate, length=11)
            if candidate not in self.current and candidate not in taken:
                return candidate

    def with_values(self, column: str, values: Mapping[str, object]) -> "Cast":
        """Set one column for some tubes, by tube id."""
        row = pc.index_in(self.tubes["tube_id"], pa.array(list(values), pa.string()))
        new = pa.array(list(values.values()), TUBES.field(column).type).take(row)
        merged = pc.if_else(row.is_valid(), new, self.tubes[column])
        return replace(self, tubes=self.tubes.set_column(TUBES.names.index(column), column, merged))

    def placed(self, placings: Mapping[str, Placing]) -> "Cast":
        """Give some tubes a person and a confidence."""
        cast = self.with_values("person_id", {tube: p[0] for tube, p in placings.items()})
        return cast.with_values("confidence", {tube: p[1] for tube, p in placings.items()})

    def settled(self, successors: Mapping[str, str] | None = None) -> "Cast":
        """Let the ids that have tubes live, and point the rest at a living successor, if any.

        A person who has no successor is gone, and their name and actor leave the log with them.
        """
        living = set(self.tubes["person_id"].unique().to_pylist())
        links = {**self.current, **(successors or {})}
        current: dict[str, str | None] = {}
        for person in self.current:
            end: str | None = person
            seen = set()
            while end is not None and end not in living:
                seen.add(end)
                end = None if links[end] in seen else links[end]
            current[person] = end
        log = (c if current[c.person_id] else c.anonymous() for c in self.corrections)
        exists = pc.is_in(self.candidates["tube_id"], self.tubes["tube_id"])
        return replace(
            self, current=current, corrections=tuple(log), candidates=self.candidates.filter(exists)
        )


def as_name(text: str) -> str:
    """A name as it is stored, however its accents were typed."""
    return unicodedata.normalize("NFC", text.strip())


def checked_name(text: str, what: str = "A name") -> str:
    """`as_name`, for text that is to be stored."""
    name = as_name(text)
    if not 0 < len(name) <= MAX_NAME_LENGTH:
        raise FclusterError(f"{what} has 1 to {MAX_NAME_LENGTH} characters.")
    if any(unicodedata.category(character) in ("Cc", "Cs", "Zl", "Zp") for character in name):
        raise FclusterError(f"{what} is one line of text, with no control characters.")
    return name


def surest_first(placings: Mapping[str, Placing]) -> list[str]:
    """Tubes by falling confidence."""
    return sorted(placings, key=lambda tube: (-(placings[tube][1] or 0), tube))


def surer_half(ranked: list[str]) -> list[str]:
    """The first half, rounded up."""
    return ranked[: (len(ranked) + 1) // 2]


def is_in(column: pa.ChunkedArray, values: Collection[str]) -> pa.ChunkedArray:
    """Which of a column's strings are among `values`."""
    return pc.is_in(column, pa.array(list(values), pa.string()))


def by_episode(tubes: pa.Table) -> dict[str, list[str]]:
    """The ids of some tubes, by episode in order of name."""
    grouped = tubes.group_by("episode", use_threads=False).aggregate([("tube_id", "list")])
    return dict(
        sorted(
            zip(grouped["episode"].to_pylist(), grouped["tube_id_list"].to_pylist(), strict=True)
        )
    )


def episodes_by_person(tubes: pa.Table) -> dict[str, list[str]]:
    """The episodes that each of these tubes' people is in, in order of name."""
    seen = tubes.group_by("person_id").aggregate([("episode", "distinct")]).to_pydict()
    return dict(zip(seen["person_id"], map(sorted, seen["episode_distinct"]), strict=True))


def without_tubes(tubes: pa.Table, gone: Collection[str]) -> pa.Table:
    """A table of `TUBES` less some tubes, which also leave the others' lists."""
    tubes = tubes.filter(pc.invert(is_in(tubes["tube_id"], gone)))
    seen_with = tubes["seen_with"].combine_chunks()
    stays = pc.invert(is_in(seen_with.flatten(), gone))
    rows = pc.list_parent_indices(seen_with).filter(stays).to_numpy()
    offsets = pa.array(np.searchsorted(rows, np.arange(len(tubes) + 1)), pa.int32())
    for name in ("seen_with", "shared_frames"):
        values = tubes[name].combine_chunks().flatten().filter(stays)
        tubes = tubes.set_column(
            TUBES.names.index(name), name, pa.ListArray.from_arrays(offsets, values)
        )
    return tubes
