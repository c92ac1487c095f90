"""Deciding when a child process ends: never after this one, and not before it is time."""

import signal
import subprocess
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager


def kill_with_parent(pid: int) -> Callable[[], None]:
    """Have a process killed when this one ends. Returns a function that cancels this.

    A negative `pid` stands for a process group.
    A shell waits on a pipe, whose other end only we hold.
    """
    watcher = subprocess.Popen(
        ["/bin/sh", "-c", f"read -r _ || kill -9 {pid}"],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )

    def cancel() -> None:
        watcher.communicate(b"\n")

    return cancel


@contextmanager
def blocking(signals: Iterable[signal.Signals]) -> Iterator[None]:
    """A process that this thread starts within the block never gets these signals."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, signals)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
