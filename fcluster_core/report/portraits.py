"""Portraits as files that are named after their people."""

import io
import re
import zipfile
from collections import Counter
from collections.abc import Mapping
from typing import IO

from PIL import Image, UnidentifiedImageError

from fcluster_core.cast.model import Cast

MARK = "fcluster portrait of "
"""With the person's id, a JPEG's comment. By it, a portrait under an old name is found."""
MAX_STEM_BYTES = 200
_DEVICES = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)


def file_names(cast: Cast) -> dict[str, str]:
    """For each person with a name, one that every system allows. The others go by their id."""
    stems = {person: safe_stem(name) for person, name in cast.names.items()}
    counts = Counter(stem.casefold() for stem in stems.values())
    for person, stem in stems.items():
        if counts[stem.casefold()] > 1:
            stems[person] = f"{stem} ({person})"
    return {person: f"{stems.get(person) or person}.jpg" for person in cast.current}


def marked(jpeg: bytes, person_id: str) -> bytes:
    """The same picture, with the comment."""
    with Image.open(io.BytesIO(jpeg)) as image:
        image.save(file := io.BytesIO(), "JPEG", quality="keep", comment=MARK + person_id)
    return file.getvalue()


def person_of(file: IO[bytes]) -> str | None:
    """Whose portrait a file is, if it is one."""
    try:
        with Image.open(file, formats=["JPEG"]) as image:
            comment = image.info.get("comment", b"").decode("latin-1")
    except UnidentifiedImageError:
        return None
    return comment.removeprefix(MARK) if comment.startswith(MARK) else None


def to_zip(files: Mapping[str, bytes]) -> bytes:
    """An archive of files, by name."""
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return file.getvalue()


def safe_stem(name: str) -> str:
    """A name without what some system forbids in a file's."""
    stem = re.sub(r'[/\\:*?"<>|\x00-\x1f]|^[.-]', "_", name)
    stem = stem.encode()[:MAX_STEM_BYTES].decode(errors="ignore")
    return f"_{stem}" if _DEVICES.fullmatch(stem) else stem
