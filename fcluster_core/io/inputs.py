"""The user's videos: which files they are, and which episode each one is."""

import os
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from unicodedata import normalize

from fsspec.implementations.local import LocalFileSystem

from fcluster_core.advice import option
from fcluster_core.errors import FclusterError, UsageError
from fcluster_core.fingerprint import fingerprint
from fcluster_core.io import dvd
from fcluster_core.io.folders import Listing, list_each_folder, list_folder
from fcluster_core.io.litter import is_picture, may_be_video
from fcluster_core.io.sources import is_folder
from fcluster_core.io.urls import as_text, locate, public_url

_NOT_TEXT = "its path is not valid UTF-8, so the tables cannot record it; rename it"


@dataclass
class Inputs:
    """What the paths on a command line came to."""

    videos: dict[str, str] = field(default_factory=dict)
    """From episode id to URL."""
    ids: dict[str, str] = field(default_factory=dict)
    """From the source of each video that was seen to the id that its path gives."""
    rivals: list[tuple[str, str]] = field(default_factory=list)
    """The id and URL of each video that lies beside an episode's own file, and has its id."""
    refused: list[tuple[str, str]] = field(default_factory=list)
    """Source and cause."""
    passed_over: int = 0


@dataclass(frozen=True)
class InboxFolder:
    """One series' folder in an inbox."""

    stamps: dict[str, str]
    """By episode id. A stamp changes when the episode's files do."""
    unreadable: list[str]
    """A sentence for each file or subfolder that could not be listed."""


def default_series(url: str) -> str:
    """A series is named after the first input: a folder's name, or a file's stem."""
    name = PurePosixPath(public_url(locate(url)[1]))
    return normalize("NFC", name.name if is_folder(url) else name.stem)


def episode_id(path: PurePosixPath) -> str:
    """The id that a video's path within its folder gives."""
    return normalize("NFC", str(path.with_suffix("")))


def find_inputs(
    urls: Sequence[str],
    episode: str | None = None,
    only: Collection[str] = (),
    sources: Collection[tuple[str, str]] = (),
) -> Inputs:
    """Expand files and folders into episodes: `only` these, if any are named.

    Two videos with one id are both refused, unless one is in `sources`, which has the id and the
    source of each episode that is known.
    """
    inputs, only = Inputs(), set(only)
    found: dict[str, str] = {}
    for url in urls:
        try:
            found |= _expand(url, inputs, only)
        except (FclusterError, OSError) as error:
            inputs.refused.append((as_text(public_url(url)), as_text(str(error)).rstrip(".")))
    claims: dict[str, dict[str, str]] = defaultdict(dict)
    for video, name in found.items():
        if not _continues_a_title(video, found):
            # Case is folded because a store on macOS would hold the two in one folder.
            claims[name.casefold()][video] = name
    if episode is None:
        inputs.ids = {public_url(video): name for video, name in found.items()}
    elif sum(map(len, claims.values())) > 1:
        raise UsageError(f"Several videos were given, and {option('episode')} names only one.")
    for videos in claims.values():
        if not only or not only.isdisjoint(videos.values()):
            _settle_claims(inputs, videos, episode, sources)
    absent = sorted(name for name in only if name.casefold() not in claims)
    inputs.refused += [(name, "no video has this episode id") for name in absent]
    return inputs


def find_photographs(folder: str) -> dict[str, str]:
    """The pictures in a folder and its subfolders, from relative path to URL."""
    listing = list_folder(folder, is_picture) if is_folder(folder) else Listing()
    base = _in_full(folder)
    for path, cause in listing.unreadable.items():
        raise FclusterError(f"{public_url(_under(base, path))}: {cause}.")
    if not listing.files:
        raise FclusterError(f"{public_url(folder)} is not a folder with photographs in it.")
    return {normalize("NFC", str(path)): _under(base, path) for path in listing.files}


def list_inbox(inbox: str) -> dict[str, InboxFolder]:
    """The folders that hold any video, by name. Files in no folder come under the empty name."""
    fs, root = locate(inbox)
    if isinstance(fs, LocalFileSystem) and not os.path.isdir(root):
        raise FclusterError(f"The inbox {root} is not a folder.")
    folders = {}
    for folder, listing in list_each_folder(inbox, _is_video).items():
        marks, base = defaultdict(list), f"{_in_full(inbox)}/{folder}"
        for path, stamp in _usable(listing).files.items():
            first = next(iter(dvd.earlier_parts(str(path))), path)
            marks[episode_id(PurePosixPath(first))].append([f"{folder}/{path}", *stamp])
        if marks or listing.unreadable:
            folders[folder] = InboxFolder(
                {name: fingerprint(facts) for name, facts in marks.items()},
                [
                    as_text(f"{_under(base, p)}: {cause}.")
                    for p, cause in listing.unreadable.items()
                ],
            )
    return folders


def _settle_claims(
    inputs: Inputs,
    videos: dict[str, str],
    episode: str | None,
    sources: Collection[tuple[str, str]],
) -> None:
    """Note what becomes of the videos that claim one id."""
    own = next((v for v, name in videos.items() if (name, public_url(v)) in sources), None)
    for video, name in videos.items():
        if len(videos) == 1 or video == own:
            inputs.videos[name if episode is None else episode] = video
        elif own:
            inputs.rivals.append((videos[own], video))
        else:
            others = ", ".join(public_url(other) for other in videos if other != video)
            cause = f"it would share the episode id {name!r} with {others}"
            inputs.refused.append(
                (public_url(video), f"{cause}; run each with {option('episode')}")
            )


def _expand(url: str, inputs: Inputs, only: Collection[str]) -> dict[str, str]:
    """The videos at a path or URL, each with its id. All else is noted in `inputs`."""
    base = _in_full(url)
    if as_text(base) != base:
        raise FclusterError(_NOT_TEXT)
    if not is_folder(url):
        fs, path = locate(url)
        if not fs.exists(path):
            raise FclusterError("there is no such file or folder")
        return {base: default_series(url)}
    listing = _usable(list_folder(url, _is_video))
    inputs.passed_over += len(listing.passed_over)
    if not (listing.files or listing.unreadable):
        raise FclusterError("there is no video in this folder")
    for unreadable, cause in listing.unreadable.items():
        if not (only and listing.files):  # The scan that chose `only` has reported these.
            inputs.refused.append((as_text(public_url(_under(base, unreadable))), cause))
    return {_under(base, path): episode_id(path) for path in listing.files}


def _usable(listing: Listing) -> Listing:
    """Count as unreadable a path that is not text, and a DVD's part without the earlier parts."""
    for path in list(listing.files):
        earlier = map(PurePosixPath, dvd.earlier_parts(str(path)))
        if as_text(str(path)) != str(path):
            del listing.files[path]
            listing.unreadable[path] = _NOT_TEXT
        elif missing := next((part for part in earlier if part not in listing.files), None):
            del listing.files[path]
            listing.unreadable[path] = f"its DVD title lacks {missing.name}"
    return listing


def _continues_a_title(video: str, videos: Collection[str]) -> bool:
    earlier = dvd.earlier_parts(video)
    return bool(earlier) and all(part in videos for part in earlier)


def _is_video(path: PurePosixPath) -> bool:
    return may_be_video(path) and not dvd.is_menu(path.name)


def _in_full(url: str) -> str:
    fs, path = locate(url)
    return path if isinstance(fs, LocalFileSystem) else url.rstrip("/")


def _under(base: str, path: PurePosixPath) -> str:
    return "/".join([base, *path.parts])
