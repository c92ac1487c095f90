"""Fingerprints of what an operator saw, by which a correction refuses to change anything else."""

from collections.abc import Sequence
from contextlib import suppress
from statistics import mode

from fcluster_core.cast.history import last_change
from fcluster_core.cast.model import Cast
from fcluster_core.errors import FclusterError
from fcluster_core.fingerprint import fingerprint


def subjects_fingerprint(cast: Cast, subjects: Sequence[str]) -> str:
    """Changes if one of these tubes gets another person, or one of these people another identity.

    A person who only gains tubes stays the same, so two operators can add to one lead at once.
    """
    return combined(each_fingerprint(cast, subjects))


def each_fingerprint(cast: Cast, subjects: Sequence[str]) -> list[str]:
    """One for each subject, for a page on which the operator chooses among many."""
    tubes = cast.placings("tube_id", subjects)
    return [fingerprint(tubes[s][0] if s in tubes else _identity(cast, s)) for s in subjects]


def combined(fingerprints: Sequence[str]) -> str:
    """From `each_fingerprint` of some subjects to their `subjects_fingerprint`."""
    return fingerprint(fingerprints)


def log_fingerprint(cast: Cast) -> str:
    """Changes whenever a correction is made, undone or redone."""
    return fingerprint(str(last_change(cast)), len(cast.corrections), len(cast.undone))


def _identity(cast: Cast, text: str) -> object:
    with suppress(FclusterError):
        person = cast.person(text)
        # The oldest id lives on, so a passer-by's id may have come to stand for a lead.
        takeovers = sum(
            mode(former for former, _ in entry.tubes.values()) != person
            for entry in cast.corrections
            if entry.kind == "merge" and entry.person_id == person and entry.tubes
        )
        return (
            person,
            cast.names.get(person),
            cast.links.get(person),
            person in cast.hidden,
            takeovers,
        )
    return None
