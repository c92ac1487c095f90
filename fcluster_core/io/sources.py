"""The user's videos: which files they are, and which episode each one is."""

import hashlib
import mimetypes
import os
import tempfile
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import IO, Any
from unicodedata import normalize

import fsspec
from fsspec.implementations.local import LocalFileSystem

from fcluster_core.errors import FclusterError, UsageError
from fcluster_core.fingerprint import fingerprint
from fcluster_core.io.urls import absolute, has_secret, locate, public_url

_PASSED_OVER = frozenset(
    """
    .txt .md .nfo .log .csv .tsv .json .xml .toml .yaml .yml .ini .cue .edl .pdf .md5 .sha256 .sfv
    .srt .vtt .ass .ssa .sub .idx .sup .smi .scc .stl .ttml .dfxp .tbn .psd
    .flac .m4a .m4b .mka .oga .wma .ac3 .eac3 .dts .aac .opus
    """.split()  # noqa: SIM905
)
"""Text, subtitle, image and audio extensions, beside those in Python's own table of types."""
_TYPES = mimetypes.MimeTypes().types_map[True] | {".webp": "image/webp", ".hif": "image/heif"}
_UNFINISHED = (".part", ".partial", ".filepart", ".crdownload", ".download", ".tmp", ".!qb")
"""What copying programs add to a name until they are done."""
MAX_SMALL_FILE_MB = 200
_STAMP_KEYS = ("size", "mtime", "created", "ETag", "etag")


@dataclass
class Inputs:
    """What the paths on a command line came to."""

    videos: dict[str, str] = field(default_factory=dict)
    """From episode id to URL."""
    refused: list[tuple[str, str]] = field(default_factory=list)
    """Source and cause."""
    passed_over: int = 0


def default_series(url: str) -> str:
    """A series is named after the first input: a folder's name, or a file's stem."""
    fs, path = locate(url)
    name = PurePosixPath(public_url(path))
    return normalize("NFC", name.name if _is_folder(fs, path) else name.stem)


def find_inputs(
    urls: Sequence[str], episode: str | None = None, only: Collection[str] = ()
) -> Inputs:
    """Expand files and folders into episodes: `only` these, if any are named.

    Two videos with one id are both refused.
    """
    inputs = Inputs()
    claims: dict[str, dict[str, str]] = defaultdict(dict)
    for url in urls:
        try:
            for name, video in _expand(url, inputs):
                # Case is folded because a store on macOS would hold the two in one folder.
                claims[name.casefold()][video] = name
        except (FclusterError, OSError) as error:
            inputs.refused.append((public_url(url), str(error).rstrip(".")))
    if episode is not None and sum(map(len, claims.values())) > 1:
        raise UsageError("--episode names one video, and several were given.")
    for videos in claims.values():
        for video, name in videos.items():
            if only and name not in only:
                continue
            if rivals := ", ".join(public_url(other) for other in videos if other != video):
                cause = (
                    f"it would share the episode id {name!r} with {rivals}; run each with --episode"
                )
                inputs.refused.append((public_url(video), cause))
            else:
                inputs.videos[name if episode is None else episode] = video
    absent = sorted(name for name in only if name.casefold() not in claims)
    inputs.refused += [(name, "no video has this episode id") for name in absent]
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


def list_inbox(inbox: str) -> dict[str, dict[str, str]]:
    """From each folder of an inbox to its episodes' stamps, which change when their files do.

    Files that lie in no folder come under the empty name. No file is opened.
    """
    fs, root = locate(inbox)
    if isinstance(fs, LocalFileSystem) and not fs.isdir(root):
        raise FclusterError(f"The inbox {root} is not a folder.")
    files = _files_under(fs, root)
    marks: dict[str, dict[str, list[object]]] = defaultdict(lambda: defaultdict(list))
    for path in _videos_among(files)[0]:
        folder = path.parts[0] if len(path.parts) > 1 else ""
        facts = [str(files[path].get(key)) for key in _STAMP_KEYS]
        marks[folder][_episode_id(path.relative_to(folder))].append([str(path), *facts])
    return {
        folder: {name: fingerprint(facts) for name, facts in episodes.items()}
        for folder, episodes in marks.items()
    }


@contextmanager
def open_source(url: str) -> Iterator[IO[bytes]]:
    """Open a user's file by its literal name: `*` and `[` are no pattern.

    A remote one is staged in a nameless temporary file, so that a fault of the network can never
    look like a fault of the video.
    """
    fs, path = locate(url)
    if isinstance(fs, LocalFileSystem):
        with open(path, "rb") as file:
            yield file
        return
    with tempfile.TemporaryFile() as staged:
        staged.writelines(_chunks(url))
        staged.seek(0)
        yield staged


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
    return _is_folder(*locate(url))


def is_file(url: str) -> bool:
    """Whether a text is a URL, or the path of a file."""
    return "://" in url or os.path.exists(absolute(url))


def hash_source(url: str) -> str:
    """A file's SHA-256."""
    digest = hashlib.sha256()
    for chunk in _chunks(url):
        digest.update(chunk)
    return digest.hexdigest()


def _chunks(url: str) -> Iterator[bytes]:
    fs, path = locate(url)
    streamed = {"block_size": 0} if _is_web(path) else {}  # not every server takes ranges
    try:
        with fs.open(path, "rb", **streamed) as file:
            while chunk := file.read(1 << 22):
                yield chunk
    except Exception as error:
        if not (_is_web(path) or has_secret(url)):
            raise
        # The text of such an error repeats the URL, credentials and all.
        status = getattr(error.__cause__ or error, "status", None)
        cause = f"the server answered {status}" if status else "the download failed"
        kind = FileNotFoundError if isinstance(error, FileNotFoundError) else OSError
        raise kind(f"{public_url(url)} cannot be read: {cause}") from None


def _is_web(path: str) -> bool:
    return path.startswith(("http://", "https://"))


def _is_folder(fs: fsspec.AbstractFileSystem, path: str) -> bool:
    return not _is_web(path) and bool(fs.isdir(path))


def _files_under(fs: fsspec.AbstractFileSystem, root: str) -> dict[PurePosixPath, dict[str, Any]]:
    """By relative path. The empty objects that S3 consoles make for folders are no files."""
    return {
        PurePosixPath(path).relative_to(root): facts
        for path, facts in sorted(fs.find(root, detail=True).items())
        if not path.endswith("/") and path != root
    }


def _list(url: str) -> tuple[str, list[PurePosixPath] | None]:
    """The URL in full, and the relative paths of the files under it, or None if it is a file."""
    fs, root = locate(url)
    base = root if isinstance(fs, LocalFileSystem) else url.rstrip("/")
    if _is_folder(fs, root):
        return base, list(_files_under(fs, root))
    if not fs.exists(root):
        raise FclusterError("there is no such file or folder")
    return base, None


def _expand(url: str, inputs: Inputs) -> list[tuple[str, str]]:
    base, paths = _list(url)
    if paths is None:
        return [(default_series(url), base)]
    videos, passed_over = _videos_among(paths)
    inputs.passed_over += passed_over
    if not videos:
        raise FclusterError("there is no video in this folder")
    return [(_episode_id(path), f"{base}/{path}") for path in videos]


def _videos_among(paths: Collection[PurePosixPath]) -> tuple[list[PurePosixPath], int]:
    """Those that may be video, and how many others there are outside any store."""
    stores = {path.parent for path in paths if path.name == "format.json"}  # as after `run .`
    own = [path for path in paths if not stores.intersection(path.parents)]
    videos = [p for p in own if not (_is_hidden(p) or _is_other_media(p.suffix.lower()))]
    return videos, len(own) - len(videos)


def _episode_id(path: PurePosixPath) -> str:
    return normalize("NFC", str(path.with_suffix("")))


def _is_hidden(path: PurePosixPath) -> bool:
    return path.suffix.lower() in _UNFINISHED or any(part.startswith(".") for part in path.parts)


def _is_other_media(extension: str) -> bool:
    kind = _TYPES.get(extension, "").partition("/")[0]
    either = extension in (".3gp", ".3gpp", ".3g2", ".3gpp2", ".ogg")  # listed as audio
    return extension in _PASSED_OVER or (kind in ("text", "image", "audio") and not either)
