"""Remembering files' hashes, so that a run with nothing to do need not read a whole library."""

import os
import time
from contextlib import suppress

from fsspec.implementations.local import LocalFileSystem

from fcluster_core.fingerprint import fingerprint
from fcluster_core.io.cache import cache_folder, save
from fcluster_core.io.sources import hash_source, is_web, parts_of

SETTLE_S = 3
"""A file system's clock may tick this slowly, so a younger file could change and keep its times."""


def remembered_hash(url: str) -> str:
    """A file's SHA-256. It is read only if it may have changed since this machine last read it."""
    if (stamp := _stamp(url)) is None:
        return hash_source(url)
    entry = cache_folder() / "hashes" / fingerprint(url)
    with suppress(OSError):
        known_stamp, _, sha256 = entry.read_text(errors="replace").partition(" ")
        if known_stamp == stamp and len(sha256) == 64:
            return sha256
    sha256 = hash_source(url)
    if _stamp(url) == stamp:
        with suppress(OSError):  # A cache that cannot be written only costs time.
            save(f"{stamp} {sha256}".encode(), entry)
    return sha256


def _stamp(url: str) -> str | None:
    """A text that changes whenever the file's bytes do, if there is such a text.

    A program can set a file's time of modification back, but not its time of last change.
    """
    if is_web(url):
        return None
    fs, paths = parts_of(url)
    if not isinstance(fs, LocalFileSystem):
        tags = [fs.info(path).get("ETag") for path in paths]
        return fingerprint(tags) if all(tags) else None
    facts = [(f.st_ctime, f.st_mtime, f.st_size, f.st_ino) for f in map(os.stat, paths)]
    return fingerprint(facts) if max(facts)[0] < time.time() - SETTLE_S else None
