"""Progress of long stages, for whoever is listening."""

import logging
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

Advance = Callable[[float], None]
"""Takes how much of a stage is done so far."""
Listener = Callable[[str, float | None], AbstractContextManager[Advance]]


@contextmanager
def _silent(description: str, total: float | None) -> Iterator[Advance]:
    yield lambda done: None


listener: ContextVar[Listener] = ContextVar("listener", default=_silent)
notice: ContextVar[Callable[[str], object]] = ContextVar(
    "notice", default=logging.getLogger("fcluster").warning
)
"""Tells the user of something that does not stop the work."""


def stage(description: str, total: float | None) -> AbstractContextManager[Advance]:
    """Announce a stage of `total` units of work, or of an unknown amount."""
    return listener.get()(description, total)
