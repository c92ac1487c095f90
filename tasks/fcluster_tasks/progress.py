"""Showing the progress of long stages in the Prefect UI."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import cast
from uuid import UUID

import httpx
from prefect.artifacts import create_progress_artifact, update_progress_artifact

from fcluster_core.runtime.progress import Advance, listener, notice
from fcluster_tasks.context import is_deployed, logged

UPDATE_EVERY_S = 5


@contextmanager
def progress_in_the_ui() -> Iterator[None]:
    """On a worker, show each stage as a line in the log and, if its size is known, as a bar."""
    token = listener.set(_log_and_bar if is_deployed() else listener.get())
    told = notice.set(logged if is_deployed() else notice.get())
    try:
        yield
    finally:
        listener.reset(token)
        notice.reset(told)


@contextmanager
def _log_and_bar(description: str, total: float | None) -> Iterator[Advance]:
    logged(description)
    if not total:
        yield lambda done: None
        return
    # The log has the episode's name. An artifact's description would read it as Markdown.
    artifact = cast("UUID", create_progress_artifact(0, description=description.split()[0]))
    shown = time.monotonic()

    def show(share: float) -> None:
        with suppress(httpx.HTTPError):  # A failed update must not stop the work.
            update_progress_artifact(artifact, round(100 * min(1, share), 1))

    def advance(done: float) -> None:
        nonlocal shown
        if time.monotonic() - shown >= UPDATE_EVERY_S:
            show(done / total)
            shown = time.monotonic()

    yield advance
    show(1)
