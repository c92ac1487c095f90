"""Progress of long stages, for whoever is listening."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from contextvars import ContextVar
from typing import cast
from uuid import UUID

Advance = Callable[[float], None]
"""Takes how much of a stage is done so far."""
Listener = Callable[[str, float | None], AbstractContextManager[Advance]]

UPDATE_EVERY_S = 5


@contextmanager
def _in_the_ui(description: str, total: float | None) -> Iterator[Advance]:
    """On a worker, a stage is a line in the log and, if its size is known, a progress bar."""
    # The command line imports this module before it has configured Prefect.
    import httpx
    from prefect.artifacts import create_progress_artifact, update_progress_artifact

    from fcluster_tasks.context import is_deployed, logged

    if is_deployed():
        logged(description)
    if not (total and is_deployed()):
        yield lambda done: None
        return
    # The log has the episode's name. An artifact's description would read it as Markdown.
    artifact = cast("UUID", create_progress_artifact(0, description=description.split()[0]))
    shown = time.monotonic()

    def show(share: float) -> None:
        with suppress(httpx.HTTPError):  # the work is worth more than its bar
            update_progress_artifact(artifact, round(100 * min(1, share), 1))

    def advance(done: float) -> None:
        nonlocal shown
        if time.monotonic() - shown >= UPDATE_EVERY_S:
            show(done / total)
            shown = time.monotonic()

    yield advance
    show(1)


listener: ContextVar[Listener] = ContextVar("listener", default=_in_the_ui)


def stage(description: str, total: float | None) -> AbstractContextManager[Advance]:
    """Announce a stage of `total` units of work, or of an unknown amount."""
    return listener.get()(description, total)
