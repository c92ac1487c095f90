"""Child processes that must not outlive us, even if we are killed outright."""

import subprocess
from collections.abc import Callable


def kill_with_parent(pid: int) -> Callable[[], None]:
    """Have a process sent SIGTERM when this one ends. Returns a function that cancels this.

    A shell waits on a pipe, whose other end only we hold.
    """
    watcher = subprocess.Popen(
        ["/bin/sh", "-c", f"read -r _ || kill {pid}"],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )

    def cancel() -> None:
        watcher.communicate(b"\n")

    return cancel
