"""Several readers of one open file, each with a position of its own."""

import io
from collections.abc import Callable
from threading import Lock
from typing import IO, Any

from fcluster_core.runtime.subprocesses import Callback

BUFFER_BYTES = 1 << 18


class SharedFile:
    """It can be sent to a child process, whose reads the parent then does.

    So a child reads the very file that is open here, even a nameless or a joined one.
    """

    def __init__(self, file: IO[bytes]) -> None:
        lock = Lock()

        def read_at(offset: int, size: int) -> bytes:
            with lock:
                file.seek(offset)
                return file.read(size)

        self._read_at, self._size = Callback(read_at), file.seek(0, io.SEEK_END)

    def view(self) -> IO[bytes]:
        """A new reader, at the start."""
        return io.BufferedReader(View(self._read_at, self._size), BUFFER_BYTES)


class View(io.RawIOBase):
    """A seekable file over a function that reads up to so many bytes at an offset."""

    def __init__(self, read_at: Callable[[int, int], bytes], size: int) -> None:
        self._read_at, self._size, self._position = read_at, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max(0, offset + (0, self._position, self._size)[whence])
        return self._position

    def readinto(self, buffer: Any) -> int:
        data = self._read_at(self._position, len(buffer))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)
