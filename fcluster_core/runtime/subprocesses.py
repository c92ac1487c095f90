"""Calling functions in other processes, for work that Python's lock keeps threads from sharing.

The pools of `multiprocessing` do not serve here. They fork a process that has threads, or else run
the user's script again, and their work can neither call back nor be stopped halfway.
"""

import gc
import io
import os
import pickle
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from multiprocessing.connection import Connection, Pipe
from typing import Any, Generic, ParamSpec, TypeVar

from fcluster_core.errors import FclusterError

P = ParamSpec("P")
R = TypeVar("R")

_ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "OPENCV_FOR_THREADS_NUM": "1",
    # Otherwise glibc hands each picture's memory back, and the kernel clears it for the next.
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
    "MALLOC_TRIM_THRESHOLD_": str(2**26),
    "MALLOC_ARENA_MAX": "1",  # Otherwise each new thread keeps a heap of its own.
}
_RETURNED, _RAISED = -1, -2
"""A child's message starts with one of these, or else with the number of a callback."""


class Callback(Generic[P, R]):
    """A function that runs in this process, even when a child calls it.

    If it raises an error, the child is killed, and the error comes out of `Pool.call`.
    """

    def __init__(self, function: Callable[P, R]) -> None:
        self._function = function

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return self._function(*args, **kwargs)


class Pool:
    """Child processes, which are started on demand and live as long as they are `kept`."""

    def __init__(self) -> None:
        self._idle: list[_Child] = []
        self.busy = 0
        """How many children are at work."""
        self._keepers = 0
        self._changed = threading.Condition()

    @contextmanager
    def kept(self) -> Iterator[None]:
        """Within this, a child that has finished one call is used for the next."""
        with self._changed:
            self._keepers += 1
        try:
            yield
        finally:
            with self._changed:
                self._keepers -= 1
                while self._idle and not self._keepers:
                    self._idle.pop().kill()

    def call(self, function: Callable[[], R], limit: int) -> R:
        """Call a function that can be pickled, as soon as fewer than `limit` children are busy."""
        with self.kept(), self._place(limit):
            with self._changed:
                child = self._idle.pop() if self._idle else _Child()
            try:
                result = child.call(function)
            except BaseException:
                child.kill()
                raise
            self._idle.append(child)
            return result

    @contextmanager
    def _place(self, limit: int) -> Iterator[None]:
        with self._changed:
            self._changed.wait_for(lambda: self.busy < limit)
            self.busy += 1
        try:
            yield
        finally:
            with self._changed:
                self.busy -= 1
                self._changed.notify_all()


pool = Pool()
"""There is one, so that the episodes that are worked on together share the cores."""


class _Child:
    """It ends when its connection closes, and so also when this process is killed."""

    def __init__(self) -> None:
        self._connection, theirs = Pipe()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                env=os.environ | _ENVIRONMENT | {"PYTHONPATH": os.pathsep.join(sys.path)},
                start_new_session=True,  # Ctrl-C is for the parent to act on.
            )

    def call(self, function: Callable[[], R]) -> R:
        pickler = _Pickler(job := io.BytesIO())
        pickler.dump(function)
        subject, value = self._exchange(job.getvalue())
        while subject >= 0:
            args, kwargs = value
            answer = pickler.callbacks[subject](*args, **kwargs)
            subject, value = self._exchange(pickle.dumps(answer))
        if subject == _RAISED:
            raise value
        return value

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()
        self._connection.close()

    def _exchange(self, message: bytes) -> tuple[int, Any]:
        try:
            self._connection.send_bytes(message)
            return self._connection.recv()
        except (EOFError, OSError):
            raise FclusterError(
                f"one of its processes ended with status {self._process.wait()}; "
                "-9 mostly means that memory ran out"
            ) from None


class _Pickler(pickle.Pickler):
    """Writes a number in place of each callback."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.callbacks: list[Callback[..., Any]] = []

    def persistent_id(self, obj: object) -> int | None:
        if not isinstance(obj, Callback):
            return None
        self.callbacks.append(obj)
        return len(self.callbacks) - 1


def _serve(connection: Connection) -> None:
    lock = threading.Lock()

    def call_back(number: int, *args: object, **kwargs: object) -> object:
        with lock:
            connection.send((number, (args, kwargs)))
            return connection.recv()

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, number: int) -> object:
            return partial(call_back, number)

    while True:
        job = connection.recv_bytes()
        try:
            connection.send((_RETURNED, Unpickler(io.BytesIO(job)).load()()))
        except Exception as error:
            error.add_note(traceback.format_exc())
            connection.send((_RAISED, error))
        gc.collect()  # Decoders and frames are large, and to the collector they look small.


if __name__ == "__main__":
    with suppress(EOFError, OSError):  # The parent has ended.
        _serve(Connection(int(sys.argv[1])))
