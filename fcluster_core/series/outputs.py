"""Files that a command writes outside the store. None may replace an input or a store's file."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import IO

from fcluster_core.errors import FclusterError
from fcluster_core.io.urls import locate, public_url
from fcluster_core.store import layout
from fcluster_core.store.kinds import TOP_LEVEL
from fcluster_core.store.store import Store

Recogniser = Callable[[IO[bytes]], object]
"""Says whether a file is an earlier output, which may be replaced."""
HEAD_BYTES = 4096


def check_output(store: Store, output: str, is_earlier_output: Recogniser = lambda _: True) -> None:
    """Refuse a path or URL in a store's own folders, or the video of any episode in this store.

    Any other file is replaced only if it is empty, or if `is_earlier_output` says so. That also
    protects inputs that no store knows of, such as a file of labels or a video yet to be added.
    """
    fs, located = locate(output)
    path = PurePosixPath(located if "://" in output else os.path.realpath(located))
    for root in path.parents:
        is_own_folder = root.name and path.relative_to(root).parts[0] in TOP_LEVEL
        if (
            is_own_folder
            and fs.isfile(f"{root}/{layout.FORMAT}")
            and fs.isdir(f"{root}/{layout.INTERNAL}")
        ):
            raise FclusterError(f"{output} belongs to the store {root}. Choose another output.")
    if not fs.isfile(str(path)):
        return
    if any(
        _is_same(output, e.source)
        for name in store.series()
        for e in store.require(name).episodes.values()
    ):
        raise FclusterError(f"{output} is an episode's own video. Choose another output.")
    with fs.open(str(path), "rb") as file:
        if not fs.size(str(path)) or is_earlier_output(file):
            return
    raise FclusterError(
        f"{output} exists, and is not an earlier output of this command. "
        "Choose another output, or delete it first."
    )


def _is_same(output: str, source: str) -> bool:
    if os.path.exists(output) and os.path.exists(source):
        return os.path.samefile(output, source)
    return public_url(output) == source


def starts_with(*prefixes: bytes) -> Recogniser:
    """Recognise earlier outputs by their first bytes."""
    return lambda file: file.read(HEAD_BYTES).startswith(prefixes)


def mentions(mark: str) -> Recogniser:
    """Recognise earlier outputs by some words near their start."""
    return lambda file: mark.encode() in file.read(HEAD_BYTES)


@contextmanager
def replacing(output: str) -> Iterator[Path]:
    """A path to write to. The output then appears whole, or not at all."""
    fs, located = locate(output)
    if "://" in output:
        with TemporaryDirectory() as folder:
            yield (draft := Path(folder, "output"))
            fs.put_file(str(draft), located)
        return
    if (path := Path(located)).exists() and not path.is_file():  # A pipe cannot be replaced.
        yield path
        return
    target = path.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".", dir=target.parent) as folder:
        yield (draft := Path(folder, target.name))
        draft.replace(target)


def write_output(output: str, data: bytes) -> str:
    """Write a whole file, and return where it is."""
    with replacing(output) as draft:
        draft.write_bytes(data)
    return output
