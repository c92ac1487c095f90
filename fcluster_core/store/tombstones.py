"""Where forgotten people were on screen: times and boxes, which every later tracking obeys."""

import pyarrow as pa
import pyarrow.compute as pc

from fcluster_core.fingerprint import fingerprint
from fcluster_core.store import schemas
from fcluster_core.store.parquet import read_table
from fcluster_core.store.store import Store


def read_tombstones(store: Store, path: object) -> pa.Table:
    """A series' tombstones, from the path in its manifest, if it has one."""
    return read_table(store, path) if isinstance(path, str) else schemas.TOMBSTONES.empty_table()


def tombstones_for(tombstones: pa.Table, episode: str, sha256: str) -> pa.Table:
    """Those that bind a file: of its episode id, or of the same bytes under any id."""
    return tombstones.filter((pc.field("episode") == episode) | (pc.field("sha256") == sha256))


def tombstones_key(tombstones: pa.Table) -> str | None:
    """A fingerprint of the tombstones that bind a file, if any do."""
    return (
        fingerprint(tombstones.select(["time_s", "x1", "y1"]).to_pydict())
        if len(tombstones)
        else None
    )
