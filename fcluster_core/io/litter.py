"""Which files and folders of a library are no video, to judge by their names."""

import mimetypes
import re
from pathlib import PurePosixPath

_SYSTEM_FOLDERS = re.compile(
    r"""
    \#recycle | \#snapshot | @eaDir | @tmp | @sharebin | @Syno\w*Drive.*    # Synology and Asustor
    | @Recycle | @Recently-Snapshot | @Transcode | @__thumb                # QNAP
    | trashbox | ~snapshot | @GMT-[\d.-]+                                  # Buffalo, NetApp, Samba
    | \$RECYCLE\.BIN | RECYCLER | System\ Volume\ Information | FOUND\.\d{3}
    | __MACOSX | Network\ Trash\ Folder | Temporary\ Items | Backups\.backupdb
    | lost\+found | Plex\ Versions | .*\.trickplay
    """,
    re.IGNORECASE | re.VERBOSE,
)
"""Recycle bins, snapshots, thumbnails and indexes. They are listed one by one, since a series'
name can also start with `#` or `@`."""
_SYSTEM_FILES = re.compile(
    r"Icon\r|~\$.*|SYNO(INDEX|PHOTO|VIDEO)_.*|.*@Syno\w+|.*:Zone\.Identifier"
)
_OTHER_EXTENSIONS = frozenset(
    """
    .txt .md .nfo .log .csv .tsv .json .xml .toml .yaml .yml .ini .cue .edl .pdf .md5 .sha256 .sfv
    .srt .vtt .ass .ssa .sub .idx .sup .smi .scc .stl .ttml .dfxp .tbn .psd
    .flac .m4a .m4b .mka .oga .wma .ac3 .eac3 .dts .aac .opus
    .db .lnk .url .webloc .desktop .plist .vsmeta .bif .metathumb .thm .xmp .ffindex .sfk .pek .cfa
    .ifo .bup .bdmv .clpi .mpls .bdm .cpi .mpl .torrent .nzb .par2
    """.split()  # noqa: SIM905
)
"""Text, subtitles, pictures, sound and indexes, beside those in Python's own table of types."""
_TYPES = mimetypes.MimeTypes().types_map[True] | {".webp": "image/webp", ".hif": "image/heif"}
_SOUND_OR_VIDEO = (".3gp", ".3gpp", ".3g2", ".3gpp2", ".ogg")
"""That table lists these as sound."""
_UNFINISHED = (".part", ".partial", ".filepart", ".crdownload", ".download", ".tmp", ".!qb")
"""What copying programs add to a name until they are done."""


def is_litter(name: str) -> bool:
    """Whether a file or folder is hidden, or is a NAS's or a desktop's own."""
    return name.startswith(".") or bool(
        _SYSTEM_FOLDERS.fullmatch(name) or _SYSTEM_FILES.fullmatch(name)
    )


def lies_in_litter(url: str) -> bool:
    """Whether a path leads through a recycle bin, a snapshot or the like."""
    return any(map(_SYSTEM_FOLDERS.fullmatch, url.split("/")[:-1]))


def may_be_video(path: PurePosixPath) -> bool:
    """An unknown extension may be video. FFmpeg then judges the file by its content."""
    extension = path.suffix.lower()
    is_other = _TYPES.get(extension, "").startswith(("text/", "image/", "audio/"))
    return extension in _SOUND_OR_VIDEO or not (
        is_other or extension in _OTHER_EXTENSIONS or extension in _UNFINISHED
    )


def is_picture(path: PurePosixPath) -> bool:
    """By its extension."""
    return _TYPES.get(path.suffix.lower(), "").startswith("image/")
