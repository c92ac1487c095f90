"""Knowing a file as one that fcluster wrote, and that nobody has changed since.

Such a file has a receipt, which is its SHA-256. The receipt stays with the file, so it serves on
any machine, and for a user who may only read the store. On S3 it is in the object's metadata, and
on a disk in an extended attribute. Where there is neither, it is in a hidden file beside the file.
"""

import os
from contextlib import suppress
from pathlib import Path

from fcluster_core.fingerprint import fingerprint
from fcluster_core.io.sources import hash_source
from fcluster_core.io.urls import is_s3, locate

_KEY = "fcluster-sha256"
_ATTRIBUTE = f"user.{_KEY}"


def install(draft: Path, output: str) -> None:
    """Put a finished file at a URL, or at a path on its own file system, with its receipt."""
    (fs, path), sha256 = locate(output), hash_source(str(draft))
    if is_s3(output):
        fs.put_file(str(draft), path, Metadata={_KEY: sha256})
    elif "://" in output:
        _write_beside(output, sha256)
        fs.put_file(str(draft), path)
    else:
        try:
            os.setxattr(draft, _ATTRIBUTE, sha256.encode())
        except (AttributeError, OSError):  # Python on macOS has none, nor have NFS 3 and exFAT.
            _write_beside(output, sha256)
        draft.replace(path)


def is_as_written(output: str) -> bool:
    """Whether a file that exists has a receipt, and still matches it."""
    fs, path = locate(output)
    if is_s3(output):
        receipts = fs.metadata(path).get(_KEY, "")
    else:
        receipts = ""
        with suppress(AttributeError, OSError):
            receipts += os.getxattr(path, _ATTRIBUTE).decode("latin-1")
        with suppress(OSError):
            receipts += fs.cat_file(_beside(path)).decode("latin-1")
    return bool(receipts) and hash_source(output) in receipts


def discard(output: str) -> None:
    """Delete an outdated file and its receipt, but only if it is as fcluster wrote it."""
    if not is_as_written(output):
        return
    fs, path = locate(output)
    fs.rm_file(path)
    if fs.isfile(_beside(path)):
        fs.rm_file(_beside(path))


def _write_beside(output: str, sha256: str) -> None:
    """The present file's receipt is kept too, in case the new file never takes its place."""
    fs, path = locate(output)
    present = [hash_source(output)] if fs.isfile(path) and is_as_written(output) else []
    fs.pipe_file(_beside(path), "\n".join([sha256, *present]).encode())


def _beside(path: str) -> str:
    """The name is made from a hash, since the file's own may be as long as a name can be."""
    folder, _, name = path.rpartition("/")
    return f"{folder}/.fcluster-{fingerprint(name)}"
