"""The user's videos: which files they are, and which episode each one is."""

import hashlib
import mimetypes
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import IO
from unicodedata import normalize
from urllib.parse import urlsplit

import fsspec
from fsspec.implementations.local import LocalFileSystem

from fcluster_core.errors import FclusterError, UsageError

_PASSED_OVER = frozenset(
    [
        ".txt",
        ".md",
        ".nfo",
        ".log",
        ".csv",
        ".tsv",
        ".json",
        ".xml",
        ".toml",
        ".yaml",
        ".yml",
        ".ini",
        ".cue",
        ".edl",
        ".pdf",
        ".md5",
        ".sha256",
        ".sfv",
        ".srt",
        ".vtt",
        ".ass",
        ".ssa",
        ".sub",
        ".idx",
        ".sup",
        ".smi",
        ".scc",
        ".stl",
        ".ttml",
        ".dfxp",
        ".tbn",
        ".psd",
        ".flac",
        ".m4a",
        ".m4b",
        ".mka",
        ".oga",
        ".wma",
        ".ac3",
        ".eac3",
        ".dts",
        ".aac",
        ".opus",
    ]
)
"""Text, subtitle, image and audio extensions, beside those in Python's own table of types."""
_TYPES = mimetypes.MimeTypes().types_map[True] | {".webp": "image/webp"}


@dataclass
class Inputs:
    """What the paths on a command line came to."""

    videos: dict[str, str] = field(default_factory=dict)
    """From episode id to URL."""
    refused: list[tuple[str, str]] = field(default_factory=list)
    """Source and cause."""
    passed_over: int = 0


def public_url(url: str) -> str:
    """A URL without credentials: no user or password, and none in the query of a web address."""
    if "://" not in url:
        return url
    if "::" in url and "://" not in url.split("::")[0]:
        return public_url(url.split("::", 1)[1])
    parts = urlsplit(url)
    host = parts.netloc.rpartition("@")[2]
    if parts.scheme in ("http", "https"):
        return f"{parts.scheme}://{host}{parts.path}"
    return url.replace(parts.netloc, host, 1)


def default_series(url: str) -> str:
    """A series is named after the first input: a folder's name, or a file's stem."""
    fs, path = _locate(url)
    name = PurePosixPath(public_url(path))
    return normalize("NFC", name.name if _is_folder(fs, path) else name.stem)


def find_inputs(urls: Sequence[str], episode: str | None = None) -> Inputs:
    """Expand files and folders into episodes. Two videos with one id are both refused."""
    inputs = Inputs()
    claims: dict[str, dict[str, str]] = defaultdict(dict)
    for url in urls:
        try:
            for name, video in _expand(url, inputs):
                # Case is folded because a store on macOS would hold the two in one folder.
                claims[name.casefold()][video] = name
        except FclusterError as error:
            inputs.refused.append((public_url(url), str(error)))
    if episode is not None and sum(map(len, claims.values())) > 1:
        raise UsageError("--episode names one video, and several were given.")
    for videos in claims.values():
        for video, name in videos.items():
            if rivals := ", ".join(public_url(other) for other in videos if other != video):
                cause = (
                    f"it would share the episode id {name!r} with {rivals}; run each with --episode"
                )
                inputs.refused.append((public_url(video), cause))
            else:
                inputs.videos[name if episode is None else episode] = video
    return inputs


def find_photographs(folder: str) -> dict[str, str]:
    """The pictures in a folder and its subfolders, from relative path to URL."""
    try:
        base, paths = _list(folder)
    except FclusterError as error:
        raise FclusterError(f"{public_url(folder)}: {error}.") from error
    pictures = {
        normalize("NFC", str(path)): f"{base}/{path}"
        for path in paths or []
        if not _is_hidden(path) and _TYPES.get(path.suffix.lower(), "").startswith("image/")
    }
    if not pictures:
        raise FclusterError(f"{public_url(folder)} is not a folder with photographs in it.")
    return pictures


@contextmanager
def open_source(url: str) -> Iterator[IO[bytes]]:
    """Open a user's file by its literal name: `*` and `[` are no pattern."""
    fs, path = _locate(url)
    with fs.open(path, "rb") as file:
        yield file


def hash_source(url: str) -> str:
    """A file's SHA-256."""
    digest = hashlib.sha256()
    with open_source(url) as file:
        while chunk := file.read(1 << 22):
            digest.update(chunk)
    return digest.hexdigest()


def _locate(url: str) -> tuple[fsspec.AbstractFileSystem, str]:
    if "://" not in url:
        return LocalFileSystem(), os.path.abspath(os.path.expanduser(url))
    try:
        fs, path = fsspec.core.url_to_fs(url, use_listings_cache=False)
    except (ImportError, ValueError) as error:
        raise FclusterError(f"it cannot be opened: {error}") from error
    return fs, path


def _is_folder(fs: fsspec.AbstractFileSystem, path: str) -> bool:
    return not path.startswith(("http://", "https://")) and bool(fs.isdir(path))


def _list(url: str) -> tuple[str, list[PurePosixPath] | None]:
    """The URL in full, and the relative paths of the files under it, or None if it is a file."""
    fs, root = _locate(url)
    base = root if isinstance(fs, LocalFileSystem) else url.rstrip("/")
    if _is_folder(fs, root):
        return base, [PurePosixPath(path).relative_to(root) for path in sorted(fs.find(root))]
    if not fs.exists(root):
        raise FclusterError("there is no such file or folder")
    return base, None


def _expand(url: str, inputs: Inputs) -> list[tuple[str, str]]:
    base, paths = _list(url)
    if paths is None:
        return [(default_series(url), base)]
    found = []
    stores = {path.parent for path in paths if path.name == "format.json"}
    for path in paths:
        if stores.intersection(path.parents):
            continue  # a store inside the folder, as after `fcluster run .`
        if _is_hidden(path) or _is_other_media(path.suffix.lower()):
            inputs.passed_over += 1
        else:
            found.append((normalize("NFC", str(path.with_suffix(""))), f"{base}/{path}"))
    if not found:
        raise FclusterError("there is no video in this folder")
    return found


def _is_hidden(path: PurePosixPath) -> bool:
    return any(part.startswith(".") for part in path.parts)


def _is_other_media(extension: str) -> bool:
    kind = _TYPES.get(extension, "").partition("/")[0]
    either = extension in (".3gp", ".3gpp", ".3g2", ".3gpp2", ".ogg")  # listed as audio
    return extension in _PASSED_OVER or (kind in ("text", "image", "audio") and not either)
