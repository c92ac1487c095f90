"""Reading the public tables of one revision, for downstream jobs."""

import os
from collections.abc import Collection, Sequence
from functools import partial

import pyarrow as pa

from fcluster_core.cast.model import Cast, is_in
from fcluster_core.cast.tables import people_table
from fcluster_core.errors import StoreError, UnknownNameError, UsageError
from fcluster_core.store import schemas
from fcluster_core.store.copies import Original, originals, recipe_rows
from fcluster_core.store.kinds import EPISODE_TABLES, SeriesFile
from fcluster_core.store.manifest import Manifest
from fcluster_core.store.parquet import read_table
from fcluster_core.store.scenes import with_scenes
from fcluster_core.store.series import load_series
from fcluster_core.store.store import Store

SMALL_TABLES = ("episodes", "clusters", "people", "appearances", "person_ids", "changes", "review")
_NEW_IN_FORMAT_2 = (
    "scenes",
    "scene_people",
    "screen_time",
    "roles",
    "recipes",
    "clusters",
    "appearances",
)
"""The tables that are new, or have new columns."""


def read_tables(
    store: str | os.PathLike[str],
    series: str,
    tables: str | Sequence[str] = SMALL_TABLES,
    *,
    episodes: str | Collection[str] | None = None,
    revision: int | None = None,
) -> dict[str, pa.Table]:
    """Read tables that all belong to one revision: the newest, unless `revision` says.

    Every table gets `series`, and per-episode tables `episode`, as strings. With `episodes`, each
    table describes only those episodes.
    """
    tables = [tables] if isinstance(tables, str) else tables
    episodes = [episodes] if isinstance(episodes, str) else episodes
    if unknown := [table for table in tables if table not in schemas.PUBLIC]:
        known = ", ".join(schemas.PUBLIC)
        raise UsageError(f"There is no table {unknown[0]!r}. The tables are: {known}.")
    opened = Store(os.fspath(store))
    while True:
        manifest = opened.require(series, revision)
        try:
            _check_episodes(opened, manifest, episodes or ())
            return {table: read_public(opened, manifest, table, episodes) for table in tables}
        except FileNotFoundError as error:
            # If the revision was pruned meanwhile, `require` says so or gives the next one.
            if opened.require(series, revision).revision == manifest.revision:
                raise StoreError(str(error)) from error


def read_public(
    store: Store, manifest: Manifest, table: str, episodes: Collection[str] | None = None
) -> pa.Table:
    """One public table of a revision."""
    keys = ["series", "episode"] if table in EPISODE_TABLES else ["series"]

    def keyed(rows: pa.Table, episode: str | None) -> pa.Table:
        for index, (key, value) in enumerate(zip(keys, [manifest.series, episode], strict=False)):
            rows = rows.add_column(index, key, pa.repeat(pa.scalar(value, pa.string()), len(rows)))
        return rows

    parts, schema = [], None
    for original in _originals(store, manifest, table, episodes):
        schema = schema or original.schema(store)
        if episodes is None or original.episode in (None, *episodes):
            pieces = [piece.cast(schema) for piece in original.pieces(store, schema)]
            parts += [keyed(piece, original.episode) for piece in pieces]
    rows = pa.concat_tables([keyed((schema or schemas.PUBLIC[table]).empty_table(), None), *parts])
    if episodes is None or table in (*EPISODE_TABLES, "recipes"):
        return rows
    if "episode" in rows.column_names:
        return rows.filter(is_in(rows["episode"], episodes))
    cast = load_series(store, manifest).cast
    part = Cast(cast.where("episode", episodes), cast.current, cast.corrections)
    if table != SeriesFile.PEOPLE:
        people = part.tubes["person_id"].drop_null().to_pylist()
        return rows.filter(is_in(rows["person_id" if table == "roles" else "current_id"], people))
    columns = schemas.PUBLIC[table]
    return keyed(people_table(part, manifest.revision).select(columns.names).cast(columns), None)


def _originals(
    store: Store, manifest: Manifest, table: str, episodes: Collection[str] | None
) -> list[Original]:
    """What a revision of format 1 lacks is worked out as its migration would."""
    if manifest.format > 1 or table not in _NEW_IN_FORMAT_2:
        return [original for original in originals(manifest) if original.table == table]
    if table == "recipes":
        return [Original(table, None, partial(recipe_rows, manifest.recipe))]
    series = load_series(store, manifest)
    if table in ("scenes", "scene_people", "clusters"):
        series = with_scenes(store, series, episodes)
    if table == "scenes":
        return [Original(table, name, scenes.rows) for name, scenes in series.scenes.items()]
    rows = series.tables(manifest.revision)[table].select(schemas.PUBLIC[table].names)
    return [Original(table, None, rows.to_pylist)]


def _check_episodes(store: Store, manifest: Manifest, episodes: Collection[str]) -> None:
    """An episode that was removed is still known, and has no rows but those of `changes`."""
    if unknown := set(episodes) - manifest.episodes.keys():
        changes = read_table(store, manifest.files[SeriesFile.CHANGES], ["episode"])
        unknown -= set(changes["episode"].drop_null().unique().to_pylist())
    if unknown:
        raise UnknownNameError(
            f"There is no episode {min(unknown, key=str)!r} in {manifest.series!r}. "
            "The table `episodes` lists them."
        )
