"""Reading a user's files, by path or URL. A DVD's title is read whole, through its first file."""

import hashlib
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import IO, Any

import fsspec
from fsspec.implementations.local import LocalFileSystem

from fcluster_core.errors import FclusterError
from fcluster_core.io.dvd import joined, parts_from
from fcluster_core.io.litter import lies_in_litter
from fcluster_core.io.urls import absolute, has_secret, locate, public_url
from fcluster_core.runtime.progress import check_for_stop

MAX_SMALL_FILE_MB = 200
BLOCK_BYTES = 1 << 20


@contextmanager
def open_source(url: str) -> Iterator[IO[bytes]]:
    """Open a user's file by its literal name: `*` and `[` are no pattern.

    A remote one is staged in a nameless temporary file, so that a fault of the network can never
    look like a fault of the video.
    """
    if isinstance(locate(url)[0], LocalFileSystem):
        with open_in_place(url) as file:
            yield file
        return
    with tempfile.TemporaryFile() as staged:
        staged.writelines(_chunks(url))
        staged.seek(0)
        yield staged


@contextmanager
def open_in_place(url: str) -> Iterator[IO[bytes]]:
    """Open a file of which little is read. A remote one is fetched a block at a time."""
    fs, paths = parts_of(url)
    is_local = isinstance(fs, LocalFileSystem)
    opener: Callable[[str, str], Any] = (
        open if is_local else partial(fs.open, block_size=BLOCK_BYTES)
    )
    with ExitStack() as stack:
        files = [stack.enter_context(opener(path, "rb")) for path in paths]
        yield files[0] if len(files) == 1 else joined(files)


def read_source(url: str) -> bytes:
    """A small file of the user's, such as a CSV or a photograph."""
    try:
        with open_source(url) as file:
            data = file.read(MAX_SMALL_FILE_MB * 10**6 + 1)
    except (FileNotFoundError, IsADirectoryError) as error:
        raise FclusterError(f"There is no file {public_url(url)}.") from error
    if len(data) > MAX_SMALL_FILE_MB * 10**6:
        raise FclusterError(f"{public_url(url)} is over the limit of {MAX_SMALL_FILE_MB} MB.")
    return data


def is_folder(url: str) -> bool:
    """Whether there is a folder at a path or URL."""
    fs, path = locate(url)
    return not is_web(path) and bool(fs.isdir(path))


def is_file(url: str) -> bool:
    """Whether a text is a URL, or the path of a file."""
    return "://" in url or os.path.exists(absolute(url))


def is_web(url: str) -> bool:
    """Whether it is a web address. One is recorded without its query, so may not open again."""
    return url.startswith(("http://", "https://"))


def is_gone(url: str) -> bool:
    """Whether a file is known to be deleted, moved or in a recycle bin. In doubt, it is not."""
    try:
        if not is_web(url):
            size_and_stamp(url)
    except (FileNotFoundError, NotADirectoryError):
        return True
    except (OSError, FclusterError):
        pass  # It may be there, and only out of reach.
    return lies_in_litter(url)


def size_and_stamp(url: str) -> tuple[int, str]:
    """A file's size, and a text that changes when the file does."""
    fs, paths = parts_of(url)
    facts = [fs.info(path) for path in paths]
    stamps = [part.get("mtime") or part.get("ETag") for part in facts]
    return sum(int(part["size"] or 0) for part in facts), str(stamps)


def hash_source(url: str) -> str:
    """A file's SHA-256."""
    digest = hashlib.sha256()
    for chunk in _chunks(url):
        digest.update(chunk)
    return digest.hexdigest()


def _chunks(url: str) -> Iterator[bytes]:
    fs, paths = parts_of(url)
    streamed = {"block_size": 0} if is_web(url) else {}  # not every server takes ranges
    try:
        for path in paths:
            with fs.open(path, "rb", **streamed) as file:
                while chunk := file.read(4 * BLOCK_BYTES):
                    check_for_stop()
                    yield chunk
    except Exception as error:
        if not (is_web(url) or has_secret(url)):
            raise
        # The text of such an error repeats the URL, credentials and all.
        status = getattr(error.__cause__ or error, "status", None)
        cause = f"the server answered {status}" if status else "the download failed"
        kind = FileNotFoundError if isinstance(error, FileNotFoundError) else OSError
        raise kind(f"{public_url(url)} cannot be read: {cause}") from None


def parts_of(url: str) -> tuple[fsspec.AbstractFileSystem, list[str]]:
    """The file system and the paths of a source: one, unless it is a DVD's title."""
    fs, path = locate(url)
    return fs, [path] if is_web(path) else parts_from(path, fs.isfile)
