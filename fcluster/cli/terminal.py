"""Printing. Users' text is never read as markup."""

import json
import re
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from threading import Lock

from rich.box import SIMPLE_HEAD
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn
from rich.table import Column, Table
from rich.text import Text

from fcluster_core.runtime import progress
from fcluster_core.video.timecode import clock

LOG_EVERY_S = 15
UNLIMITED_WIDTH = 10_000

_out = Console(markup=False, highlight=False, emoji=False)
_err = Console(markup=False, highlight=False, emoji=False, stderr=True)
_bars = Progress(
    TextColumn("{task.description}", markup=False),
    BarColumn(),
    TaskProgressColumn(),
    TimeRemainingColumn(),
    TextColumn("left"),
    console=_err,
    transient=True,
)
_bars_lock = Lock()


def _printable(text: str) -> str:
    """A file's name may hold control characters, or bytes that are no text at all."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]", "\ufffd", text)


def say(text: str = "", style: str | None = None) -> None:
    """Print a line of results."""
    _out.print(_printable(text), style=style, soft_wrap=True)


def complain(text: str) -> None:
    """Print a problem."""
    _err.print(_printable(text), style="red", soft_wrap=True)


def say_json(value: object) -> None:
    """Print one JSON value."""
    print(json.dumps(value, default=str))


def say_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a table. A heading that starts with > is set to the right. Nothing is cut short."""
    columns = (
        Column(h.lstrip(">"), justify="right" if h.startswith(">") else "left", overflow="fold")
        for h in header
    )
    table = Table(*columns, box=SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for row in rows:
        table.add_row(*(Text(_printable("" if cell is None else str(cell))) for cell in row))
    Console(width=None if _out.is_terminal else UNLIMITED_WIDTH).print(table)


def show_progress() -> None:
    """From now on, show stages: as a bar on a terminal, and as a line now and then in a log."""
    progress.listener.set(_bar if _err.is_terminal else _lines)


@contextmanager
def _bar(description: str, total: float | None) -> Iterator[progress.Advance]:
    """Stages that run side by side have a bar each."""
    with _bars_lock:
        task = _bars.add_task(_printable(description), total=total)
        _bars.start()
    try:
        yield lambda done: _bars.update(task, completed=done)
    finally:
        with _bars_lock:
            if len(_bars.tasks) == 1:
                _bars.stop()
            _bars.remove_task(task)


@contextmanager
def _lines(description: str, total: float | None) -> Iterator[progress.Advance]:
    started = shown = time.monotonic()

    def advance(done: float) -> None:
        nonlocal shown
        if (now := time.monotonic()) - shown >= LOG_EVERY_S and done:
            shown = now
            share = min(1, done / total) if total else None
            state = (
                f"{share:.0%}, {clock((now - started) * (1 / share - 1))} left"
                if share
                else f"{clock(now - started)} so far"
            )
            _err.print(_printable(f"{description}: {state}"), soft_wrap=True)

    yield advance
