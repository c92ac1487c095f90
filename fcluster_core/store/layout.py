"""The folders of a store, and the names in them. docs/tables.md describes the layout."""

import re
from collections.abc import Callable, Iterable
from unicodedata import category, normalize
from urllib.parse import quote, unquote

from fcluster_core.errors import FclusterError

FORMAT = "format.json"
INTERNAL = "_series"
CROPS_ROOT, MODELS_ROOT, REPORTS_ROOT = "crops", "models", "reports"
FACE_DATA = (CROPS_ROOT, "embeddings", MODELS_ROOT, REPORTS_ROOT)
WEIGHTS = f"{MODELS_ROOT}/weights"
ROLE_FACES = f"{MODELS_ROOT}/role_faces"
"""Has a copy of each series' newest file of that kind, so that no manifest need be read."""
ACTORS, ACTOR_LISTS, PHOTOGRAPHS = "actors/part-0.parquet", "_actors", f"{CROPS_ROOT}/actors"
LEDGERS, REPLIES = "_inbox", "_runs"
SPARE = ".spare"
"""Ends the name of the second copy of a file that nothing else could rebuild."""
STAGING_FOLDERS = ("_staging", "models/_staging")
MAX_NAME_BYTES = 240
"""File systems allow 255 bytes for a folder's name, `episode=` included."""

_UNSAFE = re.compile(r"[^\w.\-\x80-\U0010ffff]")


def check_name(kind: str, name: str) -> str:
    """Return a series or episode name, or refuse one that no partition can hold."""
    if not name.strip():
        raise FclusterError(f"The {kind} name is empty.")
    if re.search(r"[\ud800-\udfff]", name):
        raise FclusterError(f"The {kind} name {name!a} is not valid Unicode. Give another.")
    if (size := len(_encode(name).encode())) > MAX_NAME_BYTES:
        raise FclusterError(
            f"The {kind} name {name!r} is too long for a folder of the store. It would take {size} "
            f"bytes there, and the limit is {MAX_NAME_BYTES}. A space or a punctuation mark takes "
            "three, and a letter outside ASCII two or more. Give a shorter name."
        )
    if name.upper() in ("NULL", "__HIVE_DEFAULT_PARTITION__"):
        raise FclusterError(
            f"Parquet readers take the {kind} name {name!r} for null. Give another."
        )
    return name


def check_new_series(
    name: str, others: Iterable[str], has_revision: Callable[[str], object]
) -> None:
    """Refuse a name that could be taken for one of the others that has a revision."""
    check_name("series", name)
    if name != name.strip() or any(map(_is_unseen, name)):
        raise FclusterError(
            f"The series name {name!a} has a control character, or a space at one end. "
            "Give another."
        )
    alike = (other for other in others if other != name and _folded(other) == _folded(name))
    if twin := next(filter(has_revision, alike), None):
        raise FclusterError(
            f"There is a series {twin!r} already, and {name!r} is too like it. "
            "Use that name, or a clearly different one."
        )


def _is_unseen(character: str) -> bool:
    """The two joiners are a part of Persian and Indic spelling, and of emoji."""
    return category(character) in ("Cc", "Cf", "Zl", "Zp") and character not in "\u200c\u200d"


def _folded(name: str) -> str:
    """A store on macOS would hold names that differ only in case or accents' form in one folder."""
    return normalize("NFKC", name).casefold()


def _encode(value: str) -> str:
    return _UNSAFE.sub(lambda match: quote(match[0], safe="").replace("~", "%7E"), value)


def partition(root: str, series: str, episode: str | None = None) -> str:
    """A series' folder under `root`, or an episode's."""
    folder = f"{root}/series={_encode(series)}"
    return folder if episode is None else f"{folder}/episode={_encode(episode)}"


def partition_value(folder_name: str) -> str:
    """The series or episode that a partition's folder is named for."""
    return unquote(folder_name.partition("=")[2])


def public(table: str, series: str, episode: str | None = None) -> str:
    """The one file of a table's partition, for downstream readers."""
    return f"{partition(table, series, episode)}/part-0.parquet"


def revisions(series: str) -> str:
    """The folder of a series' manifests."""
    return f"{partition(INTERNAL, series)}/revisions"


def manifest(series: str, revision: int) -> str:
    """The manifest of one revision."""
    return f"{revisions(series)}/{revision:08d}.json"


def turns(series: str) -> str:
    """The folder of the marker by which a slow writer asks the others to wait."""
    return f"{partition(INTERNAL, series)}/turn"


def turn(series: str) -> str:
    """That marker."""
    return f"{turns(series)}/wanted"


def journal(series: str) -> str:
    """The folder of the corrections that wait for a commit."""
    return f"{partition(INTERNAL, series)}/journal"


def rounds(series: str) -> str:
    """The folder of checkpoints of unfinished clusterings."""
    return f"{partition(MODELS_ROOT, series)}/rounds"


def labelled(series: str) -> str:
    """The folder of what was trained on a user's labels."""
    return f"{partition(MODELS_ROOT, series)}/labelled"


def labelled_metric(series: str) -> str:
    """The metric that was trained on a user's labels of a series' tubes."""
    return f"{labelled(series)}/metric.pt"


def weights(sha256: str) -> str:
    """The store's own copy of base weights."""
    return f"{WEIGHTS}/{sha256}.pt"


def reports(series: str) -> str:
    """The folder of a series' page."""
    return partition(REPORTS_ROOT, series)


def report(series: str) -> str:
    """A series' page."""
    return f"{reports(series)}/report.html"


def ledgers(inbox_key: str, series: str) -> str:
    """The folder of what the scans of one inbox remember about a series."""
    return partition(f"{LEDGERS}/{inbox_key}", series)


def reply(run_id: str) -> str:
    """What a run on a worker returns to the run that called it."""
    return f"{REPLIES}/{run_id}.json"


def order(key: str) -> str:
    """What a run hands to its clustering."""
    return f"{REPLIES}/order-{_encode(key)}.json"


def staging(path: str) -> str:
    """Where a file is written before it is renamed to `path`: face data stays in face folders."""
    return STAGING_FOLDERS[path.split("/")[0] in FACE_DATA]
