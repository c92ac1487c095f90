"""The public table folders, kept as copies of a series' newest revision."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass

import pyarrow as pa

from fcluster_core.errors import StoreError
from fcluster_core.fingerprint import fingerprint
from fcluster_core.runtime.cores import map_ahead
from fcluster_core.store import layout, schemas
from fcluster_core.store.kinds import EPISODE_TABLES, SERIES_TABLES
from fcluster_core.store.manifest import Episode, Manifest
from fcluster_core.store.parquet import appending, opened, read_groups
from fcluster_core.store.store import Store

_COPY_OF = b"fcluster.copy_of"
"""A copy names its original in its footer, so staleness needs no record that could be wrong."""
_GROUP_ROWS = 2048


@dataclass(frozen=True)
class Original:
    """What one public partition holds: an immutable file, or an episode's row of the manifest."""

    table: str
    episode: str | None
    content: str | Episode

    @property
    def identity(self) -> bytes:
        """Changes whenever the content does."""
        content = self.content if isinstance(self.content, str) else _episode_row(self.content)
        return fingerprint(content).encode()

    def schema(self, store: Store) -> pa.Schema:
        """The public columns."""
        if self.table == "embeddings" and isinstance(self.content, str):
            with opened(store, self.content) as parquet:
                return schemas.embeddings(parquet.schema_arrow.field("embedding").type.list_size)
        return schemas.PUBLIC[self.table]

    def pieces(self, store: Store, schema: pa.Schema) -> Iterator[pa.Table]:
        """The rows, a few at a time."""
        if isinstance(self.content, str):
            yield from read_groups(store, self.content, schema.names)
        else:
            yield pa.Table.from_pylist([_episode_row(self.content)], schema)


def originals(manifest: Manifest) -> list[Original]:
    """A revision's public partitions. Episodes come first, as the series' tables refer to them."""
    found = []
    for name, episode in sorted(manifest.episodes.items()):
        found += [Original(k.value, name, path) for k, path in episode.files.items() if k.is_public]
        found.append(Original("episodes", name, episode))
    return found + [Original(k.value, None, p) for k, p in manifest.files.items() if k.is_public]


def refresh_copies(store: Store, series: str, episodes_too: bool = True) -> Manifest:
    """Mend every stale or missing copy, again if the head moves meanwhile. Return the head."""
    head = first = store.require(series)
    while True:
        try:
            _copy_all(store, head, episodes_too or head.episodes != first.episodes)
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

    def copy(path: str) -> None:
        if not is_current(store, path, original := wanted[path]):
            schema = original.schema(store).with_metadata({_COPY_OF: original.identity})
            with appending(store, path, schema, _GROUP_ROWS) as append:
                for piece in original.pieces(store, schema):
                    append(piece)

    # A table is copied only after those that it refers to.
    for tables in (set(EPISODE_TABLES) - {"episodes"}, {"episodes"}, set(SERIES_TABLES)):
        list(map_ahead(copy, [path for path in wanted if wanted[path].table in tables]))
    for table in EPISODE_TABLES if episodes_too else ():
        for path in store.walk(layout.partition(table, manifest.series)):
            if path not in wanted and path.endswith("/part-0.parquet"):
                store.delete(path)


def is_current(store: Store, path: str, original: Original) -> bool:
    """Whether there is a copy of `original` at this path, to judge by its footer."""
    with suppress(OSError, StoreError), opened(store, path, read_ahead=False) as parquet:
        return (parquet.schema_arrow.metadata or {}).get(_COPY_OF) == original.identity
    return False


def _episode_row(episode: Episode) -> dict[str, object]:
    facts = episode.model_dump() | (asdict(episode.video) if episode.video else {})
    return {name: facts.get(name) for name in schemas.EPISODES.names}
