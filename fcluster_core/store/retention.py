"""Which of a series' older revisions are kept, and deleting the others."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import islice

from fcluster_core.errors import StoreError
from fcluster_core.store import layout
from fcluster_core.store.manifest import Manifest
from fcluster_core.store.store import Store

KEPT_REVISIONS = 5
"""The latest are kept whatever their age."""
KEPT_FOR = timedelta(days=7)
"""How long a revision is kept after the next one is made."""
MAX_REVISIONS, LATEST = 100, 30
"""Beyond that many, the revision that stood for the shortest time goes, unless it is among the
latest. So a burst of corrections costs bounded room, and never last night's revision."""

Spans = dict[int, tuple[datetime, datetime]]
"""Revisions, each with when it was made and when it was replaced."""


def earlier_revisions(store: Store, base: Manifest, now: datetime) -> Spans:
    """Those to keep when the revision after `base` is made."""
    spans = _unexpired(_spans(store, base) | {base.revision: (base.time, now)}, base.revision + 1)
    older = [revision for revision in spans if revision <= base.revision + 1 - LATEST]
    older.sort(key=lambda revision: spans[revision][1] - spans[revision][0])
    for revision in older[: max(0, len(spans) + 1 - MAX_REVISIONS)]:
        del spans[revision]
    return spans


def prune(store: Store, head: Manifest) -> None:
    """Delete the revisions that `head` does not keep, with the files that only they needed."""
    spans, revisions = _unexpired(_spans(store, head), head.revision), store.revisions(head.series)
    kept = [revision for revision in revisions if revision in spans or revision >= head.revision]
    with suppress(FileNotFoundError):  # Another writer is pruning, and will finish the job.
        for manifest in _readable(store, head, [r for r in revisions if r not in kept]):
            later = [revision for revision in revisions if revision > manifest.revision]
            following = next(_readable(store, head, later), head)
            paths = manifest.paths().union(following.purge or [])
            unneeded = _unneeded(store, head, manifest, paths, kept)
            # Markers go first, so that no stage is skipped for the sake of a file that is gone.
            for path in sorted(unneeded, key=lambda path: not path.endswith(".json")):
                store.delete(path)
            store.delete(layout.manifest(head.series, manifest.revision))


def _unneeded(
    store: Store, head: Manifest, old: Manifest, paths: set[str], kept: list[int]
) -> set[str]:
    """Those of these paths that no kept revision has.

    A file of the whole series serves one unbroken run of revisions, so the two nearest settle it.
    An episode's file may come back later, and then all must be read.
    """
    for side in (
        [r for r in kept if r > old.revision],
        [r for r in kept[::-1] if r < old.revision],
    ):
        paths = paths.difference(*(m.paths() for m in islice(_readable(store, head, side), 1)))
    if paths.difference(old.files.values(), old.spares()):
        paths = paths.difference(*(m.paths() for m in _readable(store, head, kept)))
    return paths


def _unexpired(spans: Spans, head: int) -> Spans:
    now = datetime.now(UTC)
    return {
        revision: span
        for revision, span in spans.items()
        if revision > head - KEPT_REVISIONS or now - span[1] < KEPT_FOR
    }


def _spans(store: Store, head: Manifest) -> Spans:
    """The revisions before `head`. In format 1 they are those since the last erasure."""
    if head.earlier is not None:
        return head.earlier
    spans: Spans = {}
    older = [revision for revision in store.revisions(head.series) if revision < head.revision]
    with suppress(FileNotFoundError):
        for manifest in _readable(store, following := head, older[::-1]):
            if following.purge is not None:
                break
            spans[manifest.revision], following = (manifest.time, following.time), manifest
    return spans


def _readable(store: Store, head: Manifest, revisions: Sequence[int]) -> Iterator[Manifest]:
    """An old one that is corrupt is left where it is, and holds nothing up."""
    for revision in revisions:
        try:
            yield head if revision == head.revision else store.manifest(head.series, revision)
        except StoreError:
            if revision > head.revision:
                raise
