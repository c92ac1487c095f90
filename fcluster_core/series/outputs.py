"""Files that a command writes outside the store. None may replace an input or a store's file."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from fcluster_core.errors import FclusterError
from fcluster_core.store import layout
from fcluster_core.store.kinds import TOP_LEVEL
from fcluster_core.store.store import Store


def check_output(
    store: Store, output: Path, is_earlier_output: Callable[[Path], bool] = lambda _: True
) -> None:
    """Refuse a path in a store's own folders, or the video of any episode in this store.

    Any other file is replaced only if it is empty, or if `is_earlier_output` says so. That also
    protects inputs that no store knows of, such as a file of labels or a video yet to be added.
    """
    path = output.resolve()
    for root in path.parents:
        is_store = (root / layout.FORMAT).is_file() and (root / layout.INTERNAL).is_dir()
        if is_store and path.relative_to(root).parts[0] in TOP_LEVEL:
            raise FclusterError(f"{output} belongs to the store {root}. Choose another output.")
    if not path.is_file():
        return
    sources = (e.source for name in store.series() for e in store.require(name).episodes.values())
    if any(os.path.exists(source) and path.samefile(source) for source in sources):
        raise FclusterError(f"{output} is an episode's own video. Choose another output.")
    if path.stat().st_size and not is_earlier_output(path):
        raise FclusterError(
            f"{output} exists, and is not an earlier output of this command. "
            "Choose another output, or delete it first."
        )


def starts_with(prefix: bytes) -> Callable[[Path], bool]:
    """Recognise earlier outputs by their first bytes."""

    def test(path: Path) -> bool:
        with path.open("rb") as file:
            return file.read(len(prefix)) == prefix

    return test


@contextmanager
def replacing(output: Path) -> Iterator[Path]:
    """A path to write to. The output then appears whole, or not at all."""
    if output.exists() and not output.is_file():  # A pipe or a device cannot be replaced.
        yield output
        return
    target = output.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".", dir=target.parent) as folder:
        yield (draft := Path(folder, target.name))
        draft.replace(target)
