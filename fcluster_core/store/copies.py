"""The public table folders, kept as copies of a series' newest revision."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import partial

import pyarrow as pa

from fcluster_core.errors import StoreError
from fcluster_core.fingerprint import fingerprint
from fcluster_core.runtime.cores import map_ahead
from fcluster_core.store import layout, schemas
from fcluster_core.store.kinds import EPISODE_TABLES, SeriesFile
from fcluster_core.store.manifest import Episode, Manifest, Recipe
from fcluster_core.store.parquet import appending, opened, read_groups
from fcluster_core.store.store import Store

_COPY_OF = b"fcluster.copy_of"
"""A copy names its original in its footer, so staleness needs no record that could be wrong."""
_GROUP_ROWS = 2048
_SCHEMAS = schemas.PUBLIC | {layout.ROLE_FACES: schemas.ROLE_FACES, "actors": schemas.ACTORS}
_VARYING = ("embeddings", "clusters", "appearances")
"""The tables whose columns depend on the model or on the format."""


@dataclass(frozen=True)
class Original:
    """What one partition is a copy of: an immutable file, or rows that a manifest holds."""

    table: str
    episode: str | None
    content: str | Callable[[], list[dict[str, object]]]

    @property
    def identity(self) -> bytes:
        """Changes whenever the content does."""
        content = self.content
        return fingerprint(*([content] if isinstance(content, str) else content())).encode()

    def schema(self, store: Store) -> pa.Schema:
        """The public columns. A file of format 1 lacks the newer ones."""
        if self.table not in _VARYING or not isinstance(self.content, str):
            return _SCHEMAS[self.table]
        with opened(store, self.content, read_ahead=False) as parquet:
            stored = parquet.schema_arrow
        if self.table == "embeddings":
            return schemas.embeddings(stored.field("embedding").type.list_size)
        return pa.schema(field for field in _SCHEMAS[self.table] if field.name in stored.names)

    def pieces(self, store: Store, schema: pa.Schema) -> Iterator[pa.Table]:
        """The rows, a few at a time."""
        if isinstance(self.content, str):
            yield from read_groups(store, self.content, schema.names)
        else:
            yield pa.Table.from_pylist(self.content(), schema)

    def copy_to(self, store: Store, path: str) -> None:
        """Write the copy, unless it is there."""
        if not is_current(store, path, self):
            schema = self.schema(store).with_metadata({_COPY_OF: self.identity})
            with appending(store, path, schema, _GROUP_ROWS) as append:
                for piece in self.pieces(store, schema):
                    append(piece)


def originals(manifest: Manifest) -> list[Original]:
    """All that is copied of a revision."""
    found = []
    for name, episode in sorted(manifest.episodes.items()):
        found += [Original(k.value, name, path) for k, path in episode.files.items() if k.is_public]
        found.append(Original("episodes", name, partial(_episode_rows, episode, manifest.format)))
    found += [Original("scenes", name, scenes.rows) for name, scenes in manifest.scenes.items()]
    found += [Original(k.value, None, p) for k, p in manifest.files.items() if k.is_public]
    if path := manifest.files.get(SeriesFile.ROLE_FACES):
        found.append(Original(layout.ROLE_FACES, None, path))
    if manifest.format > 1:
        found.append(Original("recipes", None, partial(recipe_rows, manifest.recipe)))
    return found


def refresh_copies(store: Store, series: str, episodes_too: bool = True) -> Manifest:
    """Mend every stale or missing copy, again if the head moves meanwhile. Return the head."""
    head = first = store.require(series)
    while True:
        try:
            moved = (head.episodes, head.scenes) != (first.episodes, first.scenes)
            _copy_all(store, head, episodes_too or moved)
        except FileNotFoundError:
            if store.require(series).revision == head.revision:
                raise
        copied, head = head, store.require(series)
        if head.revision == copied.revision:
            return head


def _copy_all(store: Store, manifest: Manifest, episodes_too: bool) -> None:
    wanted = {
        layout.public(o.table, manifest.series, o.episode): o
        for o in originals(manifest)
        if episodes_too or o.episode is None
    }

    # A table is copied only after those that it refers to.
    for tables in (
        set(EPISODE_TABLES) - {"episodes"},
        {"episodes"},
        _SCHEMAS.keys() - EPISODE_TABLES,
    ):
        paths = [path for path in wanted if wanted[path].table in tables]
        list(map_ahead(lambda path: wanted[path].copy_to(store, path), paths))
    for table in EPISODE_TABLES if episodes_too else ():
        for path in store.walk(layout.partition(table, manifest.series)):
            if path not in wanted and path.endswith("/part-0.parquet"):
                store.delete(path)


def is_current(store: Store, path: str, original: Original) -> bool:
    """Whether there is a copy of `original` at this path, to judge by its footer."""
    with suppress(OSError, StoreError), opened(store, path, read_ahead=False) as parquet:
        return (parquet.schema_arrow.metadata or {}).get(_COPY_OF) == original.identity
    return False


def recipe_rows(recipe: Recipe) -> list[dict[str, object]]:
    """The one row of `recipes`."""
    facts = recipe.model_dump() | {"detector": recipe.tracking.detector}
    return [{name: facts[name] for name in schemas.RECIPES.names}]


def _episode_rows(episode: Episode, format_: int) -> list[dict[str, object]]:
    """Format 1 has no `offset_s`. With it, its copies would all look stale."""
    facts = episode.model_dump() | (asdict(episode.video) if episode.video else {})
    names = [name for name in schemas.EPISODES.names if format_ > 1 or name != "offset_s"]
    return [{name: facts.get(name) for name in names}]
