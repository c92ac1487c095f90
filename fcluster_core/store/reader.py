"""Reading the public tables of one revision, for downstream jobs."""

import os
from collections.abc import Sequence

import pyarrow as pa

from fcluster_core.errors import StoreError, UsageError
from fcluster_core.store import layout, schemas
from fcluster_core.store.copies import originals
from fcluster_core.store.manifest import Manifest
from fcluster_core.store.store import Store

TABLES = layout.EPISODE_TABLES + layout.SERIES_TABLES
SMALL_TABLES = ("episodes", *layout.SERIES_TABLES)


def read_tables(
    store: str | os.PathLike[str],
    series: str,
    tables: Sequence[str] = SMALL_TABLES,
    *,
    episodes: Sequence[str] | None = None,
    revision: int | None = None,
) -> dict[str, pa.Table]:
    """Read tables that all belong to one revision: the newest, unless `revision` says.

    Every table gets `series`, and per-episode tables `episode`, as strings. `episodes` limits
    which of those partitions are read.
    """
    if unknown := [table for table in tables if table not in TABLES]:
        raise UsageError(f"There is no table {unknown[0]!r}. The tables are: {', '.join(TABLES)}.")
    opened = Store(os.fspath(store))
    while True:
        number = opened.require(series).revision if revision is None else revision
        try:
            manifest = opened.manifest(series, number)
            return {table: read_public(opened, manifest, table, episodes) for table in tables}
        except FileNotFoundError as error:
            if revision is not None or opened.require(series).revision == number:
                raise StoreError(
                    f"Revision {number} of {series!r} is pruned or incomplete: {error}"
                ) from error


def read_public(
    store: Store, manifest: Manifest, table: str, episodes: Sequence[str] | None = None
) -> pa.Table:
    """One public table of a revision."""
    keys = ["series", "episode"] if table in layout.EPISODE_TABLES else ["series"]

    def keyed(rows: pa.Table, episode: str | None) -> pa.Table:
        for index, (key, value) in enumerate(zip(keys, [manifest.series, episode], strict=False)):
            rows = rows.add_column(index, key, pa.repeat(pa.scalar(value, pa.string()), len(rows)))
        return rows

    parts = []
    for original in originals(manifest):
        if original.table == table and (episodes is None or original.episode in (None, *episodes)):
            schema = original.schema(store)
            pieces = [
                schema.empty_table(),
                *(p.cast(schema) for p in original.pieces(store, schema)),
            ]
            parts.append(keyed(pa.concat_tables(pieces), original.episode))
    if not parts:
        return keyed(schemas.FIXED.get(table, schemas.embeddings(0)).empty_table(), None)
    return pa.concat_tables(parts)
