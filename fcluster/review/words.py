"""People and corrections in the words of the pages."""

import unicodedata
from collections.abc import Mapping, Sequence

from fcluster_core.cast.log import Correction
from fcluster_core.cast.model import Cast


def amount(number: int, one: str, many: str | None = None) -> str:
    """1 clip, or 1,200 clips."""
    return f"{number:,} {one if number == 1 else many or one + 's'}"


def plain(text: str) -> str:
    """Without case or accents, so that "zoe" finds Zoë."""
    letters = unicodedata.normalize("NFKD", text.casefold())
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


def sentences(cast: Cast, entries: Sequence[Correction], actors: Mapping[str, str]) -> list[str]:
    """What each entry of a log did. People are called what they were called at the time.

    `actors` are their names, by id.
    """
    names: dict[str, str] = {}
    said, numbered = [], cast.numbered
    for entry in entries:
        said.append(_sentence(entry, names, numbered, actors))
        if entry.name:
            names[entry.person_id] = entry.name
    return said


def _sentence(
    entry: Correction,
    names: Mapping[str, str],
    numbered: Mapping[str, str],
    actors: Mapping[str, str],
) -> str:
    def label(person: str) -> str:
        return names.get(person) or numbered.get(person, "a new person")

    person, clips = label(entry.person_id), amount(len(entry.tubes), "clip")
    everyone = [entry.person_id, *entry.retired]
    dropped = dict.fromkeys(names[p] for p in everyone if names.get(p, entry.name) != entry.name)
    lost = "".join(f" The name “{name}” was dropped." for name in dropped if entry.retired)
    match entry.kind:
        case "name" if entry.name is None:
            return f"Named {person}, who is no longer in the series."
        case "name":
            verb = "Renamed" if entry.person_id in names else "Named"
            return f"{verb} {person} “{entry.name}”."
        case "hide":
            return f"Hid {person}." if entry.hidden else f"Brought {person} back."
        case "link":
            return f"Linked {person} to {actors.get(entry.actor_id or '', 'an actor')}."
        case "unlink":
            return f"Said that {person} is not {actors.get(entry.actor_id or '', 'that actor')}."
        case "merge":
            return f"Merged {' and '.join(map(label, everyone))}.{lost}"
        case "move" if entry.creates:
            return f"Split {clips} off as {entry.name or person}.{lost}"
        case "move":
            return f"Moved {clips} to {person}.{lost}"
        case "confirm":
            return f"Confirmed {clips} of {person}."
        case "apart":
            return f"Said that {person} and {label(entry.apart_from[0])} are different people."
        case "reject":
            verb = "is" if len(entry.tubes) == 1 else "are"
            return f"Said that {clips} {verb} not {person}."
