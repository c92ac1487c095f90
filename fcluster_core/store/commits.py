"""Changing a series: one new revision, made with a conditional create."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

from fcluster_core.errors import StoreError
from fcluster_core.runtime.cores import map_ahead
from fcluster_core.store import journal, layout
from fcluster_core.store.actors import tidy_actors
from fcluster_core.store.copies import refresh_copies
from fcluster_core.store.manifest import FORMAT_VERSION, Manifest
from fcluster_core.store.migrations import migrate_files, migrate_series
from fcluster_core.store.retention import prune
from fcluster_core.store.revisions import write_revision
from fcluster_core.store.scenes import with_scenes
from fcluster_core.store.series import Series
from fcluster_core.store.store import Store
from fcluster_core.store.turns import taking_turn

PRUNE_EVERY = 10
PATIENCE = 2
"""How many races a slow writer loses before it asks the others to wait."""


def commit(
    store: Store,
    series: str,
    change: Callable[[Series | None], Series],
    migrate: bool = False,
    is_slow: bool = False,
) -> Manifest:
    """Apply `change` to the newest revision, and again whenever another writer gets in first.

    `change` is given the series with the journal's corrections, which the revision takes in.
    A change that changes nothing makes no revision. A series of an older format is migrated by
    the first revision that is made, so the migration is as safe as any other commit.
    `migrate` makes that revision even if nothing else changes.
    A writer that `is_slow` and keeps losing asks the others to wait.
    """
    manifest, _ = _commit(store, series, change, migrate, is_slow)
    tidy(store, series)
    return manifest


def commit_journal(store: Store, series: str) -> Manifest | None:
    """Make a revision of the journal alone, if anything waits. The caller must tidy next."""
    if not journal.waiting(store, store.require(series)):
        return None
    manifest, is_new = _commit(store, series, partial(_existing, store, series))
    return manifest if is_new else None


def _commit(
    store: Store,
    series: str,
    change: Callable[[Series | None], Series],
    migrate: bool = False,
    is_slow: bool = False,
) -> tuple[Manifest, bool]:
    """The revision that has the change, and whether this call made it."""
    losses = 0
    while True:
        with taking_turn(store, series, insist=is_slow and losses >= PATIENCE):
            base = store.head(series)
            if manifest := _attempt(store, series, base, change, migrate):
                return manifest, manifest is not base
        losses += 1


def _attempt(
    store: Store,
    series: str,
    base: Manifest | None,
    change: Callable[[Series | None], Series],
    migrate: bool,
) -> Manifest | None:
    """The revision that has the change, or None if another writer got in first."""
    try:
        before = current = migrate_series(store, base) if base else None
        listed = journal.names(store, series)
        waiting = [name for name in listed if base and name not in base.journal]
        if before and waiting:
            current = replace(before, cast=journal.applied(store, series, waiting, before.cast))
        after = change(current)
        must_write = waiting or (migrate and base and base.format < FORMAT_VERSION)
        if after == before and not must_write:
            return base
        store.initialise()
        if base:
            migrate_files(store, base, after)
        else:
            store.check_series(series)
        manifest = write_revision(store, series, base, before, with_scenes(store, after))
        manifest = manifest.model_copy(update={"journal": listed})
    except FileNotFoundError:
        if store.head(series) == base:
            raise
        return None  # The base was pruned meanwhile.
    if _claim(store, manifest):
        _write_spares(store, manifest)
        return manifest
    for path in set(manifest.files.values()) - (base.paths() if base else set()):
        store.delete(path)
    return None


def amend(
    store: Store, series: str, change: Callable[[Series], Series], migrate: bool = False
) -> Manifest:
    """`commit`, for a series that must exist."""
    return commit(store, series, lambda before: change(_existing(store, series, before)), migrate)


def _existing(store: Store, series: str, before: Series | None) -> Series:
    return before or migrate_series(store, store.require(series))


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
    def write(spare: str) -> None:
        with suppress(FileNotFoundError):  # pruned already
            store.write(spare, store.read(spare.removesuffix(layout.SPARE)))

    list(map_ahead(write, manifest.spares()))
    if not store.exists(layout.manifest(manifest.series, manifest.revision)):
        for spare in manifest.spares():  # a `forget` may have come between a read and its write
            if not store.exists(spare.removesuffix(layout.SPARE)):
                store.delete(spare)


def tidy(store: Store, series: str) -> Manifest:
    """Finish whatever a writer left undone after its commit, and return the head."""
    head = refresh_copies(store, series)
    journal.discard(store, head)
    for path in store.abandoned():
        store.delete(path)
    prune(store, head)
    with suppress(StoreError):  # A corrupt list of actors holds no series up. `repair` reports it.
        tidy_actors(store)
    return head


def tidy_after_journal(store: Store, series: str) -> None:
    """What cannot wait of `tidy`. The episodes' tables are not looked at, and pruning is rare."""
    head = refresh_copies(store, series, episodes_too=False)
    journal.discard(store, head)
    if head.revision % PRUNE_EVERY == 0:
        prune(store, head)
