"""Whole-file reads and writes under one root, on disk or in object storage."""

import errno
import fcntl
import os
import tempfile
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, cast

from fsspec.implementations.local import LocalFileSystem

from fcluster_core.advice import repair_hint
from fcluster_core.errors import FclusterError, StoreError, UnwritableStoreError
from fcluster_core.io.urls import locate, public_url
from fcluster_core.store import layout
from fcluster_core.store.folder_names import folder_encoding


class Files:
    """Paths are relative to the root, and never patterns. A reader never meets half a file."""

    def __init__(self, url: str) -> None:
        try:
            self._fs, root = locate(url)
        except FclusterError as error:
            raise StoreError(f"The store {public_url(url)} cannot be used: {error}.") from error
        self._root = root.rstrip("/")
        self._local = isinstance(self._fs, LocalFileSystem)
        self._encoding = folder_encoding(root) if self._local else None
        self.url: str = root if self._local else url.rstrip("/")

    def location(self, path: str = "") -> str:
        """Where a user finds this path."""
        return f"{public_url(self.url)}/{self._to_disk(path)}".rstrip("/")

    def exists(self, path: str) -> bool:
        """Whether there is a file at this path."""
        try:
            self._fs.info(self._full(path))
        except FileNotFoundError:
            return False
        return True

    def open(self, path: str, read_ahead: bool = True) -> IO[bytes]:
        """A seekable reader. From object storage it fetches megabytes if it may `read_ahead`."""
        options = {} if read_ahead else {"cache_type": "none"}
        with self._naming(path):
            return cast("IO[bytes]", self._fs.open(self._full(path), "rb", **options))

    def read(self, path: str) -> bytes:
        """A file's bytes."""
        with self._naming(path):
            return cast("bytes", self._fs.cat_file(self._full(path)))

    def names(self, folder: str) -> list[str]:
        """What lies directly in a folder, sorted; nothing if there is no such folder."""
        try:
            paths = self._fs.ls(self._full(folder), detail=False)
        except FileNotFoundError:
            return []
        return sorted(self._from_disk(path.rsplit("/", 1)[1]) for path in paths)

    def walk(self, folder: str) -> list[str]:
        """The paths of all the files under a folder."""
        paths = self._fs.find(self._full(folder))
        return [self._from_disk(path[len(self._root) + 1 :]) for path in paths]

    def abandoned(self) -> list[str]:
        """The drafts of writers that were killed. A living writer holds a lock on its own."""
        paths = []
        for path in (
            path for folder in layout.STAGING_FOLDERS if self._local for path in self.walk(folder)
        ):
            with suppress(BlockingIOError, FileNotFoundError), open(self._full(path), "rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                if os.fstat(file.fileno()).st_size:  # an empty one may be about to be locked
                    paths.append(path)
        return paths

    def write(self, path: str, data: bytes) -> None:
        """Make or replace a file."""
        with self.writing(path) as file:
            file.write(data)

    @contextmanager
    def writing(self, path: str) -> Iterator[IO[bytes]]:
        """Make or replace a file in pieces. It appears only if the block ends without error."""
        with self._staged(path) as file:
            yield file
            file.flush()
            if self._local:
                self._install(file, path, os.replace)
            else:
                self._fs.put_file(file.name, self._full(path))

    def create(self, path: str, data: bytes) -> bool:
        """Make a file unless there is one, and say whether the file there now holds `data`."""
        try:
            if self._local:
                with self._staged(path) as file:
                    file.write(data)
                    file.flush()
                    self._install(file, path, self._link)
            else:
                with self._explained():
                    self._fs.pipe_file(self._full(path), data, mode="create")
        except OSError:
            # S3 servers report a lost race in different ways, and a retry can meet its own write.
            if not self.exists(path):
                raise
            return self.read(path) == data
        return True

    def delete(self, path: str) -> None:
        """Remove a file if it is there, and its folder if that leaves it empty."""
        with self._explained(), suppress(FileNotFoundError):
            self._fs.rm_file(self._full(path))
        if self._local and not path.startswith(layout.STAGING_FOLDERS):
            with suppress(OSError):
                Path(self._full(path)).parent.rmdir()

    def _full(self, path: str) -> str:
        return f"{self._root}/{self._to_disk(path)}"

    def _to_disk(self, path: str) -> str:
        """Python encodes a path by the locale, so give it the text that has the wanted bytes."""
        if not self._encoding:
            return path
        return os.fsdecode(path.encode(self._encoding, "surrogateescape"))

    def _from_disk(self, path: str) -> str:
        if not self._encoding:
            return path
        return os.fsencode(path).decode(self._encoding, "surrogateescape")

    @contextmanager
    def _naming(self, path: str) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError as error:
            raise FileNotFoundError(f"{self.location(path)} is missing. {repair_hint()}") from error

    @contextmanager
    def _staged(self, path: str) -> Iterator[IO[bytes]]:
        with self._explained(), self._draft(path) as file:
            yield file

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if self._is_refusal(error):
                raise UnwritableStoreError(
                    f"The store {self.location()} is read-only for this user."
                ) from error
            if error.errno == errno.ENOLCK:
                raise self._lacking("locks") from error
            if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise
            disk = self.url if self._local else tempfile.gettempdir()
            raise StoreError(
                f"The disk of {disk} is full. Make room and run again; finished work is kept."
            ) from error

    def _is_refusal(self, error: OSError) -> bool:
        """The block that writes a file may also fail to read another, such as a video."""
        if not self._local:
            return isinstance(error, PermissionError) and error.filename is None
        root, failed = Path(self._root), Path(str(error.filename))
        is_ours = failed.is_relative_to(root) or root.is_relative_to(failed)
        return is_ours and error.errno in (errno.EROFS, errno.EACCES)

    @contextmanager
    def _draft(self, path: str) -> Iterator[IO[bytes]]:
        if not self._local:
            with tempfile.NamedTemporaryFile() as temporary:
                yield temporary
            return
        # A rename is atomic only within one file system.
        staged = Path(self._full(layout.staging(path)), f"{uuid.uuid4().hex}.tmp")
        staged.parent.mkdir(parents=True, exist_ok=True)
        try:
            with staged.open("wb") as file:
                fcntl.flock(file, fcntl.LOCK_EX)
                yield file
        finally:
            staged.unlink(missing_ok=True)

    def _link(self, draft: str, target: str) -> None:
        """Unlike a rename, a link fails if the target exists."""
        try:
            os.link(draft, target)
        except OSError as error:
            if error.errno not in (errno.EPERM, errno.ENOTSUP, errno.EOPNOTSUPP, errno.ENOSYS):
                raise
            raise self._lacking("hard links") from error

    def _lacking(self, feature: str) -> UnwritableStoreError:
        return UnwritableStoreError(
            f"The file system of {self.location()} has no {feature}, which a store needs to keep "
            "its writers apart. Keep the store on another disk, or in a bucket."
        )

    def _install(self, file: IO[bytes], path: str, rename: Callable[[str, str], None]) -> None:
        os.fsync(file.fileno())
        while True:
            try:
                Path(self._full(path)).parent.mkdir(parents=True, exist_ok=True)
                return rename(file.name, self._full(path))
            except FileNotFoundError:  # Another writer's `delete` may have removed the folder.
                if not os.path.exists(file.name):
                    raise
