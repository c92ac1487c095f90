"""Corrections that were accepted before their commit, and how they are made on a later cast."""

from contextlib import suppress
from dataclasses import replace

from pydantic import BaseModel

from fcluster_core.cast.history import repeated
from fcluster_core.cast.log import Correction
from fcluster_core.cast.model import Cast
from fcluster_core.cast.shown import log_fingerprint, subjects_fingerprint
from fcluster_core.errors import FclusterError


class Accepted(BaseModel):
    """The log's new entries, with fingerprints of the cast that they were made on."""

    entries: list[Correction]
    log: str
    subjects: str

    @classmethod
    def between(cls, before: Cast, after: Cast) -> "Accepted":
        """What a correction added to the log. It must not be an undo or a redo."""
        entries = list(after.corrections[len(before.corrections) :])
        subjects = subjects_fingerprint(before, _subjects(entries))
        return cls(entries=entries, log=log_fingerprint(before), subjects=subjects)

    def applied_to(self, cast: Cast) -> Cast:
        """It overrules a run that got in first, as any correction does.

        It gives way only to another operator who has changed the same people or tubes, and to an
        erasure of them. The cast is then returned as it is.
        """
        is_next = log_fingerprint(cast) == self.log
        if is_next or subjects_fingerprint(cast, _subjects(self.entries)) == self.subjects:
            with suppress(FclusterError):
                return self._repeated(cast)
        return cast

    def is_lost_in(self, cast: Cast) -> bool:
        """Whether a cast that it was applied to lacks it, and says something else."""
        times = {entry.time for entry in (*cast.corrections, *cast.undone)}
        if any(entry.time in times for entry in self.entries):
            return False
        try:
            return self._repeated(cast) is not cast
        except FclusterError:
            return True

    def _repeated(self, cast: Cast) -> Cast:
        for entry in self.entries:
            # An entry keeps its time, by which it is known in every cast that has it.
            if (after := repeated(cast, entry)) is not cast:
                *earlier, new = after.corrections
                new = new.model_copy(update={"time": entry.time})
                cast = replace(after, corrections=(*earlier, new))
        return cast


def _subjects(entries: list[Correction]) -> list[str]:
    people = {person for e in entries for person in (e.person_id, *e.retired, *e.apart_from)}
    return sorted(people.union(*(e.tubes for e in entries if e.kind != "merge")))
