"""The encoding of the folder names in a store on a disk."""

import sys
from pathlib import Path

from fcluster_core.store import layout


def folder_encoding(root: str) -> str:
    """UTF-8 in every locale, unless the store's folders are already named in this locale's way.

    fcluster 0.3 named them in its locale's encoding. Then the names as this locale reads them are
    the names in the manifests.
    """
    locale_encoding = sys.getfilesystemencoding()
    if locale_encoding == "utf-8":
        return "utf-8"
    series = Path(root, layout.INTERNAL).glob("series=*")
    return locale_encoding if any(map(_reads_as_in_its_manifest, series)) else "utf-8"


def _reads_as_in_its_manifest(series: Path) -> bool:
    names = [path.name for path in (series, *series.glob("episode=*")) if not path.name.isascii()]
    if not (names and (newest := max(series.glob("revisions/*.json"), default=None))):
        return False
    manifest = newest.read_text("utf-8", errors="replace")
    return any(f"/{name}/" in manifest for name in names)
