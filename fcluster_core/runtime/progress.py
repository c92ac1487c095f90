"""Progress of long stages, for whoever is listening, and a way to stop them."""

import logging
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from threading import Event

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
stopping: ContextVar[Event | None] = ContextVar("stopping", default=None)
"""Ctrl-C reaches only the main thread, which sets this to pass it on."""


def check_for_stop() -> None:
    """Raise KeyboardInterrupt if this thread's work has been stopped."""
    if (event := stopping.get()) and event.is_set():
        raise KeyboardInterrupt


@contextmanager
def stage(description: str, total: float | None) -> Iterator[Advance]:
    """Announce a stage of `total` units of work, or of an unknown amount."""
    check_for_stop()
    with listener.get()(description, total) as show:

        def advance(done: float) -> None:
            check_for_stop()
            show(done)

        yield advance
