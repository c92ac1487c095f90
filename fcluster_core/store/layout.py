"""The folders of a store, and the names in them. docs/tables.md describes the layout."""

import re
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
    if len(_encode(name).encode()) > MAX_NAME_BYTES:
        raise FclusterError(
            f"The {kind} name {name!r} is over {MAX_NAME_BYTES} bytes. Give a shorter one."
        )
    if name.upper() in ("NULL", "__HIVE_DEFAULT_PARTITION__"):
        raise FclusterError(
            f"Parquet readers take the {kind} name {name!r} for null. Give another."
        )
    return name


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


def staging(path: str) -> str:
    """Where a file is written before it is renamed to `path`: face data stays in face folders."""
    return STAGING_FOLDERS[path.split("/")[0] in FACE_DATA]
