"""Listing the files of a user's folder, on disk or in a bucket."""

import os
import stat
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

from fsspec.implementations.local import LocalFileSystem

from fcluster_core.io.litter import is_litter
from fcluster_core.io.urls import locate

Wanted = Callable[[PurePosixPath], bool]
_STAMP_KEYS = ("size", "mtime", "created", "ETag", "etag")
_IN_A_STORE = frozenset(("_series", "_staging", "_inbox", "models"))


@dataclass
class Listing:
    """What a folder and its subfolders hold. Paths are relative to it."""

    files: dict[PurePosixPath, list[str]] = field(default_factory=dict)
    """The wanted files, each with facts that change when its content does."""
    unreadable: dict[PurePosixPath, str] = field(default_factory=dict)
    """Files and folders, each with the cause."""
    passed_over: set[PurePosixPath] = field(default_factory=set)
    """All the others. A folder that is passed over stands for everything in it."""


def list_folder(url: str, wanted: Wanted) -> Listing:
    """No file is opened, and litter and stores are passed over."""
    fs, root = locate(url)
    if isinstance(fs, LocalFileSystem):
        return _Walk(Path(root), wanted).finish()
    objects = {
        PurePosixPath(path).relative_to(root): facts
        for path, facts in sorted(fs.find(root, detail=True).items())
        if not path.endswith("/") and path != root  # S3 consoles make such objects for folders.
    }
    names = defaultdict(set)
    for path in objects:
        for step in (path, *path.parents[:-1]):
            names[step.parent].add(step.name)
    listing, stores = Listing(), {folder for folder in names if _is_store(names[folder])}
    for path, facts in objects.items():
        steps = (*reversed(path.parents), path)
        if other := next((p for p in steps if p in stores or is_litter(p.name)), None):
            listing.passed_over.add(other)
        elif wanted(path):
            listing.files[path] = _stamp(facts)
        else:
            listing.passed_over.add(path)
    return listing


def list_each_folder(url: str, wanted: Wanted) -> dict[str, Listing]:
    """A listing of each folder that lies directly in this one. Its own files come under ""."""
    fs, root = locate(url)
    listings = {"": Listing()}
    if isinstance(fs, LocalFileSystem):
        # Each is walked alone, since two of them may link to one folder.
        for entry in sorted(Path(root).iterdir()):
            leads_back = Path(root).resolve().is_relative_to(os.path.realpath(entry))
            if leads_back or is_litter(entry.name):
                continue
            if os.path.isdir(entry):
                listings[entry.name] = list_folder(str(entry), wanted)
            elif wanted(name := PurePosixPath(entry.name)):
                listings[""].files[name] = []
        return listings
    for path, stamp in list_folder(url, wanted).files.items():
        folder = path.parts[0] if len(path.parts) > 1 else ""
        listings.setdefault(folder, Listing()).files[path.relative_to(folder)] = stamp
    return listings


def _is_store(names: Collection[str]) -> bool:
    """By what lies in a folder. A store can be among the videos, as after `fcluster run .`."""
    return "format.json" in names and not _IN_A_STORE.isdisjoint(names)


def _stamp(facts: Mapping[str, Any]) -> list[str]:
    return [str(facts.get(key)) for key in _STAMP_KEYS]


class _Walk:
    """Links are followed last, so that what has two names is listed once, under its own."""

    def __init__(self, root: Path, wanted: Wanted) -> None:
        self._root, self._wanted, self._listing = root, wanted, Listing()
        self._seen: set[str] = set()
        """Real paths. Inode numbers would be quicker, but some network shares have none."""
        self._links: deque[PurePosixPath] = deque()

    def finish(self) -> Listing:
        self._visit(PurePosixPath())
        while self._links:
            self._visit(self._links.popleft(), is_link=True)
        self._listing.files = dict(sorted(self._listing.files.items(), key=lambda f: str(f[0])))
        return self._listing

    def _visit(self, path: PurePosixPath, real: str = "", is_link: bool = False) -> None:
        """`real` is the real path of its folder, unless it is a link or the root."""
        listing = self._listing
        try:
            facts = (self._root / path).stat()
            identity = (
                os.path.join(real, path.name) if real else os.path.realpath(self._root / path)
            )
            if is_link and (identity in self._seen or self._leads_back(path)):
                listing.passed_over.add(path)
            elif stat.S_ISDIR(facts.st_mode):
                self._seen.add(identity)
                self._enter(path, identity)
            elif stat.S_ISREG(facts.st_mode) and self._wanted(path):
                self._seen.add(identity)
                listing.files[path] = _stamp(
                    {"size": facts.st_size, "mtime": facts.st_mtime, "created": facts.st_ctime}
                )
            else:
                listing.passed_over.add(path)
        except OSError as error:
            is_missing = isinstance(error, FileNotFoundError)
            if not (os.path.isdir(self._root / path) or self._wanted(path)):
                listing.passed_over.add(path)
            elif is_link and is_missing:
                listing.unreadable[path] = "it is a link to something that is not there"
            elif not is_missing:  # Otherwise it has just been moved or deleted.
                listing.unreadable[path] = f"it cannot be read: {error.strerror}"

    def _enter(self, folder: PurePosixPath, real: str) -> None:
        with os.scandir(self._root / folder) as entries:
            is_link = {entry.name: entry.is_symlink() for entry in entries}
        if _is_store(is_link):
            self._listing.passed_over.add(folder)
            return
        for name in sorted(is_link):
            if is_litter(name):
                self._listing.passed_over.add(folder / name)
            elif is_link[name]:
                self._links.append(folder / name)
            else:
                self._visit(folder / name, real)

    def _leads_back(self, link: PurePosixPath) -> bool:
        """Whether a link leads to a folder that it lies in, by any of the ways to it."""
        target = (self._root / link).resolve()
        return any((self._root / p).resolve().is_relative_to(target) for p in link.parents)
