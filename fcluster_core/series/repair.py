"""Rebuild a series' missing or corrupt files from whatever still holds their content."""

import hashlib
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial

import pyarrow as pa
from pydantic import BaseModel

from fcluster_core.cast.model import TUBES
from fcluster_core.cast.tables import public_tables
from fcluster_core.embedding.weights import PUBLISHED, fetch_weights
from fcluster_core.errors import FclusterError
from fcluster_core.settings import DeviceName
from fcluster_core.store import layout, schemas
from fcluster_core.store.commits import Series, amend, load_series, tidy
from fcluster_core.store.copies import Original, is_current
from fcluster_core.store.integrity import find_damage, is_whole
from fcluster_core.store.manifest import Manifest
from fcluster_core.store.parquet import appending, read_groups, write_table
from fcluster_core.store.store import Store

_LEARNED = ("adapted", "gallery", "map", "metric")
_JUDGED = ("quality", "person_id", "confidence", "rival_id")


class Finding(BaseModel):
    """A file that was missing or corrupt, and what came of it."""

    file: str
    mended: bool
    how: str

    @property
    def sentence(self) -> str:
        """For the operator."""
        return f"{self.file} {'was' if self.mended else 'is'} missing or corrupt: {self.how}."


class Repaired(BaseModel):
    """Empty if the series was whole."""

    findings: list[Finding] = []

    @property
    def lost(self) -> list[str]:
        """A sentence for each file that could not be rebuilt."""
        return [finding.sentence for finding in self.findings if not finding.mended]


def repair(
    store: Store, series: str, weights: str | None = None, damaged: list[str] | None = None
) -> Repaired:
    """Rebuild the `damaged` files. Without that list, read every file through to find them."""
    head = store.require(series)
    damaged = damaged or find_damage(store, head, head.episodes, copies_too=True)
    return Repaired(findings=_Repair(store, head, weights).mend(damaged))


class _Repair:
    """Nothing is rolled back, and no correction is dropped: what cannot be rebuilt stays named."""

    def __init__(self, store: Store, head: Manifest, weights: str | None) -> None:
        self._store, self._head, self._name, self._weights = store, head, head.series, weights
        self._tracked: set[str] = set()

    def mend(self, damaged: list[str]) -> list[Finding]:
        """Each file is rebuilt after those that it is made from."""
        findings = []
        for path, rebuild in self._ways().items():
            if path in damaged:
                file = self._store.location(path)
                try:
                    findings.append(Finding(file=file, mended=True, how=rebuild()))
                except (FclusterError, FileNotFoundError) as error:
                    findings.append(Finding(file=file, mended=False, how=str(error).rstrip(".")))
        if all(finding.mended for finding in findings):
            tidy(self._store, self._name)
        return findings

    def _ways(self) -> dict[str, Callable[[], str]]:
        head, ways = self._head, {}
        for spare in head.spares():
            original = spare.removesuffix(layout.SPARE)
            ways[original] = partial(self._from_twin, original, spare)
            ways[spare] = partial(self._from_twin, spare, original)
        if sha256 := head.recipe.weights_sha256:
            ways[layout.weights(sha256)] = partial(self._fetch, sha256)
        for kind, path in head.files.items():
            if kind not in _LEARNED:
                ways.setdefault(path, partial(self._from_cast, kind))
        for name, episode in head.footage.items():
            for kind in sorted(episode.files, key=lambda kind: kind == "embeddings"):
                ways[episode.files[kind]] = partial(self._of_episode, name, kind)
        for table in (*layout.SERIES_TABLES, *layout.EPISODE_TABLES):
            for episode_id in [None] if table in layout.SERIES_TABLES else head.episodes:
                copy = layout.public(table, self._name, episode_id)
                ways[copy] = partial(self._drop_copy, copy)
        ways |= {head.files[k]: partial(self._drop, k) for k in _LEARNED if k in head.files}
        return dict(ways)

    @cached_property
    def _series(self) -> Series:
        return load_series(self._store, self._head)

    def _from_twin(self, path: str, twin: str) -> str:
        if not is_whole(self._store, twin):
            raise FclusterError("its second copy is no better; restore either from a backup")
        self._store.write(path, self._store.read(twin))
        return "restored from its second copy"

    def _fetch(self, sha256: str) -> str:
        known = self._head.recipe.weights_name
        source = self._weights or (known if known in PUBLISHED else None)
        if not source or hashlib.sha256(data := fetch_weights(source)).hexdigest() != sha256:
            raise FclusterError(f"give --weights the series' own, {known}")
        self._store.write(layout.weights(sha256), data)
        return "copied from the weights again"

    def _from_cast(self, kind: str) -> str:
        head = self._head
        shared = head.recipe.clustering.min_shared_frames
        table = public_tables(self._series.cast, head.revision, shared)[kind]
        write_table(self._store, head.files[kind], table, schemas.FIXED[kind])
        return "worked out from the cast again"

    def _of_episode(self, name: str, kind: str) -> str:
        store, record = self._store, self._head.footage[name]
        path, copy = record.files[kind], layout.public(kind, self._name, name)
        if kind == "done":
            tracked = {k: file for k, file in record.files.items() if k != "embeddings"}
            marker = record.model_copy(update={"files": tracked, "embedder_key": None})
            store.write(path, marker.model_dump_json().encode())
            return "written from the manifest again"
        tubes = self._series.cast.where("episode", [name])
        if kind == "tubes":
            for column in _JUDGED:
                empty = pa.nulls(len(tubes), TUBES.field(column).type)
                tubes = tubes.set_column(TUBES.names.index(column), column, empty)
            write_table(store, path, tubes, TUBES)
            return "worked out from the cast again"
        if kind == "embeddings":
            from fcluster_core.series.embed import embed_crops

            embed_crops(store, self._name, name, record, self._head.recipe, "auto")
            return "embedded from the crops again"
        if is_current(store, copy, Original(kind, name, path)) and is_whole(store, copy):
            with appending(store, path, schemas.FIXED[kind]) as append:
                for piece in read_groups(store, copy):
                    append(piece)
            return "restored from its public copy"
        if name not in self._tracked:
            from fcluster_core.series.track import track_again

            track_again(store, self._head, name, set(tubes["tube_id"].to_pylist()))
            self._tracked.add(name)
        return "tracked from the video again"

    def _drop_copy(self, path: str) -> str:
        self._store.delete(path)
        return "copied from the revision again"

    def _drop(self, kind: str) -> str:
        def without(series: Series) -> Series:
            kept = {k: v for k, v in series.attachments.items() if v != self._head.files[kind]}
            return replace(series, attachments=kept)

        amend(self._store, self._name, without)
        return "left out, until the next clustering makes it anew"
