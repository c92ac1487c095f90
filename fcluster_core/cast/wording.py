"""The log of corrections in words."""

from fcluster_core.cast.log import Correction
from fcluster_core.cast.model import Cast


def describe(cast: Cast, entry: Correction) -> str:
    """What an entry did, as a phrase that can follow "Undid". People have their names in `cast`."""
    person, count = cast.label(entry.person_id), len(entry.tubes)
    tubes = "1 tube" if count == 1 else f"{count} tubes"
    match entry.kind:
        case "name":
            return f"naming {entry.person_id} {entry.name or ''}".rstrip()
        case "hide":
            return f"{'hiding' if entry.hidden else 'showing'} {person}"
        case "link":
            return f"linking {person} to an actor"
        case "unlink":
            return f"telling {person} apart from an actor"
        case "merge":
            return f"merging {', '.join(map(cast.label, entry.retired))} into {person}"
        case "move":
            return f"moving {tubes} to {person}"
        case "confirm":
            return f"confirming {tubes} of {person}"
        case "apart":
            return f"telling {person} apart from {cast.label(entry.apart_from[0])}"
        case "reject":
            return f"telling {tubes} apart from {person}"
