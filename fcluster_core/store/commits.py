"""Changing a series: one new revision, made with a conditional create."""

import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from itertools import pairwise
from typing import TypeVar

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import TypeAdapter, ValidationError

from fcluster_core.cast.changes import Change, changes_between
from fcluster_core.cast.model import Cast, Correction, is_in
from fcluster_core.cast.tables import public_tables
from fcluster_core.errors import CorruptFileError, StoreError
from fcluster_core.store import layout, schemas
from fcluster_core.store.copies import refresh_copies
from fcluster_core.store.manifest import Episode, Manifest, Recipe, Verification, footage
from fcluster_core.store.parquet import read_table, write_table
from fcluster_core.store.store import Store

T = TypeVar("T")

KEPT_REVISIONS = 5
"""A reader of an old revision has this many commits' time to finish."""
LINEAGE = 100
_EXTENSIONS = {"adapted": "pt", "metric": "pt", "corrections": "json", "merges": "json"}
_MERGES = TypeAdapter(tuple[tuple[str, str, float], ...])
_LOG = TypeAdapter(tuple[Correction, ...])


@dataclass(frozen=True)
class Series:
    """A series as a writer sees and changes it."""

    recipe: Recipe
    cast: Cast = field(default_factory=Cast)
    episodes: dict[str, Episode] = field(default_factory=dict)
    removed: dict[str, str] = field(default_factory=dict)
    people: int | None = None
    attachments: dict[str, str | bytes | pa.Table] = field(default_factory=dict)
    """`adapted`, `metric`, `gallery`, `map` and `tombstones`: a stored path, or new content."""
    verification: Verification | None = None
    forgotten: tuple[str, ...] = ()
    """Ids that this change erases from `changes` too."""
    purge: list[str] | None = None
    """Set to delete every older revision, and these files."""

    @property
    def footage(self) -> dict[str, Episode]:
        """The episodes that were not refused."""
        return footage(self.episodes)

    def without_models(self) -> "Series":
        """Drop all that was computed from the series' embeddings as a whole."""
        return replace(
            self, attachments={k: v for k, v in self.attachments.items() if k == "tombstones"}
        )


def load_series(store: Store, manifest: Manifest) -> Series:
    """Read a revision's cast. No face data is read."""
    ids = read_table(store, manifest.files["person_ids"])
    cast = Cast(
        read_table(store, manifest.files["tubes"]),
        dict(zip(*ids.to_pydict().values(), strict=True)),
        _read_json(store, manifest.files["corrections"], _LOG),
        _read_json(store, manifest.files["merges"], _MERGES),
    )
    own = {*layout.SERIES_TABLES, "tubes", "corrections", "merges"}
    attachments = {name: path for name, path in manifest.files.items() if name not in own}
    return Series(
        manifest.recipe,
        cast,
        manifest.episodes,
        manifest.removed,
        manifest.people,
        {**attachments},
        manifest.verification,
    )


def _read_json(store: Store, path: str, kind: TypeAdapter[T]) -> T:
    try:
        return kind.validate_json(store.read(path))
    except ValidationError as error:
        raise CorruptFileError(store.location(path)) from error


def commit(store: Store, series: str, change: Callable[[Series | None], Series]) -> Manifest:
    """Apply `change` to the newest revision, and again whenever another writer gets in first.

    A change that changes nothing makes no revision.
    """
    while True:
        base = store.head(series)
        try:
            before = load_series(store, base) if base else None
            after = change(before)
            if base and before and after == before:
                tidy(store, series)
                return base
            manifest = _write_files(store, series, base, before, after)
        except FileNotFoundError:
            if store.head(series) == base:
                raise
            continue  # the base was pruned under us
        if _claim(store, manifest):
            _write_spares(store, manifest)
            tidy(store, series)
            return manifest
        for path in set(manifest.files.values()) - (base.paths() if base else set()):
            store.delete(path)


def amend(store: Store, series: str, change: Callable[[Series], Series]) -> Manifest:
    """`commit`, for a series that must exist."""
    return commit(
        store, series, lambda before: change(before or load_series(store, store.require(series)))
    )


def _claim(store: Store, manifest: Manifest) -> bool:
    path = layout.manifest(manifest.series, manifest.revision)
    if not store.create(path, manifest.model_dump_json().encode()):
        return False
    # A very slow writer finds its number free because that revision has since been pruned.
    if manifest.lineage[-1] in store.require(manifest.series).lineage:
        return True
    store.delete(path)
    return False


def _write_spares(store: Store, manifest: Manifest) -> None:
    with suppress(FileNotFoundError):  # pruned already
        for spare in manifest.spares():
            store.write(spare, store.read(spare.removesuffix(layout.SPARE)))
    if not store.exists(layout.manifest(manifest.series, manifest.revision)):
        for spare in manifest.spares():  # a `forget` may have come between a read and its write
            if not store.exists(spare.removesuffix(layout.SPARE)):
                store.delete(spare)


def _write_files(
    store: Store, series: str, base: Manifest | None, before: Series | None, after: Series
) -> Manifest:
    store.initialise()
    revision, now, key = base.revision + 1 if base else 1, datetime.now(UTC), uuid.uuid4().hex[:12]
    history = read_table(store, base.files["changes"]) if base else schemas.CHANGES.empty_table()
    news = _episode_changes(before.episodes if before else {}, after.episodes)
    news += changes_between(before.cast if before else Cast(), after.cast)
    if after.forgotten:
        history = history.filter(pc.invert(is_in(history["person_id"], after.forgotten)))
        news = [change for change in news if change.person_id not in after.forgotten]
        news += [Change("person_forgotten", person_id=person) for person in after.forgotten]
    rows = [{"revision": revision, "time": now, **vars(change)} for change in news]

    contents: dict[str, str | bytes | pa.Table] = {
        **after.attachments,
        **public_tables(after.cast, revision, after.recipe.clustering.min_shared_frames),
        "changes": pa.concat_tables([history, pa.Table.from_pylist(rows, schemas.CHANGES)]),
        "tubes": after.cast.tubes,
        "corrections": _LOG.dump_json(after.cast.corrections),
        "merges": _MERGES.dump_json(after.cast.likely_merges),
    }
    files = {}
    for name, content in contents.items():
        extension = _EXTENSIONS.get(name, "parquet")
        files[name] = path = layout.series_file(f"{name}.{extension}", series, f"{revision}-{key}")
        if isinstance(content, str):
            files[name] = content
        elif isinstance(content, bytes):
            store.write(path, content)
        else:
            write_table(store, path, content, schemas.FIXED.get(name, content.schema))
    return Manifest(
        series=series,
        revision=revision,
        time=now,
        lineage=[*(base.lineage if base else []), key][-LINEAGE:],
        recipe=after.recipe,
        people=after.people,
        verification=after.verification,
        episodes=dict(sorted(after.episodes.items())),
        removed=after.removed,
        files=files,
        purge=after.purge,
    )


def _episode_changes(before: dict[str, Episode], after: dict[str, Episode]) -> list[Change]:
    changes = [Change("episode_removed", name) for name in before if name not in after]
    for name, episode in sorted(after.items()):
        if episode != before.get(name):
            had_footage = name in before and before[name].files
            kind = "refused" if not episode.files else "changed" if had_footage else "added"
            changes.append(Change(f"episode_{kind}", name))
    return changes


def tidy(store: Store, series: str) -> Manifest:
    """Finish whatever a writer left undone after its commit, and return the head."""
    head = refresh_copies(store, series)
    for path in store.abandoned():
        store.delete(path)
    with suppress(FileNotFoundError):  # another writer is pruning, and will finish the job
        _prune(store, list(_manifests(store, series, head.revision)))
    return head


def _manifests(store: Store, series: str, head: int) -> Iterator[Manifest]:
    """An old one that is corrupt is left where it is, and holds nothing up."""
    for revision in store.revisions(series):
        try:
            yield store.manifest(series, revision)
        except StoreError:
            if revision >= head:
                raise


def _prune(store: Store, manifests: list[Manifest]) -> None:
    """Delete all but the newest revisions, with the files that only they needed."""
    purges = [i for i, manifest in enumerate(manifests) if manifest.purge is not None]
    first_kept = max(0, len(manifests) - KEPT_REVISIONS, *purges)
    needed = [manifest.paths() for manifest in manifests[first_kept:]]
    for manifest, following in pairwise(manifests[: first_kept + 1]):
        unneeded = manifest.paths().union(following.purge or []).difference(*needed)
        # Markers go first, so that no stage is skipped for the sake of a file that is gone.
        for path in sorted(unneeded, key=lambda path: not path.endswith(".json")):
            store.delete(path)
        store.delete(layout.manifest(manifest.series, manifest.revision))
