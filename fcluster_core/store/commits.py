"""Changing a series: one new revision, made with a conditional create."""

import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import pairwise

import pyarrow as pa
import pyarrow.compute as pc

from fcluster_core.cast.changes import Change, changes_between
from fcluster_core.cast.model import Cast, is_in
from fcluster_core.cast.tables import public_tables
from fcluster_core.errors import StoreError
from fcluster_core.runtime.cores import map_ahead
from fcluster_core.store import journal, layout, schemas
from fcluster_core.store.copies import refresh_copies
from fcluster_core.store.kinds import SeriesFile
from fcluster_core.store.manifest import FORMAT_VERSION, Episode, Manifest
from fcluster_core.store.migrations import migrate_files, migrate_series
from fcluster_core.store.parquet import read_table, write_table
from fcluster_core.store.series import CORRECTIONS_JSON, MERGES_JSON, Content, Series
from fcluster_core.store.store import Store
from fcluster_core.store.turns import taking_turn

KEPT_REVISIONS = 5
"""A reader of an old revision has this many commits' time to finish."""
KEPT_IN_REVIEW, IN_REVIEW = 30, timedelta(minutes=10)
"""Answers in the review app follow each other within seconds, so more are kept for a while."""
PRUNE_EVERY = 10
LINEAGE = 100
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
        manifest = _write_files(store, series, base, before, after)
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


def _write_files(
    store: Store, series: str, base: Manifest | None, before: Series | None, after: Series
) -> Manifest:
    revision, now, key = base.revision + 1 if base else 1, datetime.now(UTC), uuid.uuid4().hex[:12]
    history = schemas.CHANGES.empty_table()
    if base:
        history = read_table(store, base.files[SeriesFile.CHANGES])
    news = _episode_changes(before.episodes if before else {}, after.episodes)
    news += changes_between(before.cast if before else Cast(), after.cast)
    if after.forgotten:
        history = history.filter(pc.invert(is_in(history["person_id"], after.forgotten)))
        news = [change for change in news if change.person_id not in after.forgotten]
        news += [Change("person_forgotten", person_id=person) for person in after.forgotten]
    rows = [{"revision": revision, "time": now, **vars(change)} for change in news]

    tables = public_tables(after.cast, revision, after.recipe.clustering.min_shared_frames)
    changes = pa.concat_tables([history, pa.Table.from_pylist(rows, schemas.CHANGES)])
    contents: dict[SeriesFile, Content] = {
        **after.attachments,
        **{kind: tables[kind] for kind in SeriesFile if kind in tables},
        SeriesFile.CHANGES: changes,
        SeriesFile.TUBES: after.cast.tubes,
        SeriesFile.CORRECTIONS: CORRECTIONS_JSON.dump_json(
            after.cast.corrections + after.cast.undone
        ),
        SeriesFile.CANDIDATES: after.cast.candidates,
        SeriesFile.MERGES: MERGES_JSON.dump_json(after.cast.likely_merges),
    }

    def write(kind: SeriesFile) -> str:
        content, path = contents[kind], kind.path(series, f"{revision}-{key}")
        if isinstance(content, str):
            return content
        if isinstance(content, bytes):
            store.write(path, content)
        else:
            write_table(store, path, content, kind.schema)
        return path

    files = dict(zip(contents, map_ahead(write, contents), strict=True))
    return Manifest(
        format=FORMAT_VERSION,
        series=series,
        revision=revision,
        time=now,
        lineage=[*(base.lineage if base else []), key][-LINEAGE:],
        recipe=after.recipe,
        people_given=after.people,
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
    journal.discard(store, head)
    for path in store.abandoned():
        store.delete(path)
    with suppress(FileNotFoundError):  # another writer is pruning, and will finish the job
        _prune(store, list(_manifests(store, series, head.revision)))
    return head


def tidy_after_journal(store: Store, series: str) -> None:
    """What cannot wait of `tidy`. The episodes' tables are not looked at, and pruning is rare."""
    head = refresh_copies(store, series, episodes_too=False)
    journal.discard(store, head)
    if head.revision % PRUNE_EVERY == 0:
        with suppress(FileNotFoundError):
            _prune(store, list(_manifests(store, series, head.revision)))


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
    in_review = any(m.journal and datetime.now(UTC) - m.time < IN_REVIEW for m in manifests)
    first_kept = max(0, len(manifests) - (KEPT_IN_REVIEW if in_review else KEPT_REVISIONS), *purges)
    needed = [manifest.paths() for manifest in manifests[first_kept:]]
    for manifest, following in pairwise(manifests[: first_kept + 1]):
        unneeded = manifest.paths().union(following.purge or []).difference(*needed)
        # Markers go first, so that no stage is skipped for the sake of a file that is gone.
        for path in sorted(unneeded, key=lambda path: not path.endswith(".json")):
            store.delete(path)
        store.delete(layout.manifest(manifest.series, manifest.revision))
