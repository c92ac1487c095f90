"""Files that a command writes outside the store. None may destroy a file of the user's."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from fcluster_core.advice import option
from fcluster_core.errors import FclusterError
from fcluster_core.io import receipts
from fcluster_core.io.urls import absolute, locate, public_url
from fcluster_core.store import layout
from fcluster_core.store.kinds import TOP_LEVEL
from fcluster_core.store.store import Store


@dataclass(frozen=True)
class Outputs:
    """Writes files at paths and URLs. Each appears whole, or not at all.

    Without `overwrite`, a file is replaced only if fcluster wrote it and it is unchanged. Nothing
    is ever written into a store's own folders, or over the video of an episode in this store.
    """

    store: Store
    overwrite: bool = False

    def check(self, output: str, data: bytes | None = None) -> None:
        """Refuse an output that may not be written. One that holds `data` loses nothing."""
        fs, path = locate(_resolved(output))
        for root in PurePosixPath(path).parents:
            is_own_folder = (
                root.name and PurePosixPath(path).relative_to(root).parts[0] in TOP_LEVEL
            )
            if (
                is_own_folder
                and fs.isfile(f"{root}/{layout.FORMAT}")
                and fs.isdir(f"{root}/{layout.INTERNAL}")
            ):
                raise FclusterError(f"{output} belongs to the store {root}. Choose another output.")
        if not fs.isfile(path):
            return
        if _identity(output) in self._videos:
            raise FclusterError(f"{output} is an episode's own video. Choose another output.")
        size = fs.size(path)
        if not size or (data and size == len(data) and fs.cat_file(path) == data):
            return
        if not (self.overwrite or receipts.is_as_written(_resolved(output))):
            raise FclusterError(
                f"{output} exists, and is not an earlier output of fcluster, or has been changed "
                f"since. Choose another output, or replace it with {option('overwrite')}."
            )

    def write(self, files: Mapping[str, bytes]) -> list[str]:
        """Write files, unless any of them is refused. Return where they are."""
        for output, data in files.items():
            self.check(output, data)
        for output, data in files.items():
            with _drafting(output) as draft:
                draft.write_bytes(data)
        return list(files)

    @contextmanager
    def writing(self, output: str) -> Iterator[Path]:
        """A path to write a large file to. The output is checked before and after the work."""
        self.check(output)
        with _drafting(output) as draft:
            yield draft
            self.check(output)

    @cached_property
    def _videos(self) -> set[object]:
        manifests = map(self.store.require, self.store.series())
        return {_identity(e.source) for manifest in manifests for e in manifest.episodes.values()}


def _resolved(output: str) -> str:
    """Where a link leads."""
    return output if "://" in output else os.path.realpath(absolute(output))


def _identity(url: str) -> object:
    """The same for all the paths of one file."""
    if not os.path.exists(url):
        return public_url(url)
    facts = os.stat(url)
    return facts.st_dev, facts.st_ino


@contextmanager
def _drafting(output: str) -> Iterator[Path]:
    if os.path.exists(output) and not os.path.isfile(output):  # A pipe cannot be replaced.
        yield Path(output)
        return
    target = _resolved(output)
    beside = None if "://" in target else os.path.dirname(target)
    if beside:
        os.makedirs(beside, exist_ok=True)
    with TemporaryDirectory(prefix=".", dir=beside) as folder:
        yield (draft := Path(folder, "output"))
        receipts.install(draft, target)
