"""Rebuild a series' missing or corrupt files from whatever still holds their content."""

import hashlib
from collections.abc import Callable
from functools import cached_property, partial

import pyarrow as pa
from pydantic import BaseModel

from fcluster_core.advice import command, option
from fcluster_core.cast.model import TUBES
from fcluster_core.embedding.weights import NAMED_WEIGHTS, fetch_weights
from fcluster_core.errors import FclusterError
from fcluster_core.io.model_files import read_model
from fcluster_core.store import layout, schemas
from fcluster_core.store.actors import change_actors, read_actors, tidy_actors
from fcluster_core.store.commits import amend, tidy
from fcluster_core.store.copies import Original, is_current, originals
from fcluster_core.store.detectors import detector_path
from fcluster_core.store.integrity import find_damage, is_whole
from fcluster_core.store.kinds import EpisodeFile, Rebuild, SeriesFile
from fcluster_core.store.manifest import Manifest
from fcluster_core.store.parquet import appending, read_groups, write_table
from fcluster_core.store.role_faces import role_faces
from fcluster_core.store.scenes import with_scenes
from fcluster_core.store.series import Series, load_series
from fcluster_core.store.store import Store

_SET_BY_CLUSTERING = ("quality", "person_id", "confidence")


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
    store: Store,
    series: str,
    weights: str | None = None,
    damaged: list[str] | None = None,
    models: str | None = None,
) -> Repaired:
    """Rebuild the `damaged` files. Without that list, read every file through to find them.

    A full repair also migrates a series of an older format.
    """
    head = store.require(series)
    of_actors = [] if damaged else _repair_actors(store)
    files = damaged or find_damage(store, head, head.episodes, copies_too=True)
    result = Repaired(findings=_Repair(store, head, weights, models).mend(files))
    if not (damaged or result.lost):
        amend(store, series, lambda unchanged: unchanged, migrate=True)
    return Repaired(findings=[*result.findings, *of_actors])


def _repair_actors(store: Store) -> list[Finding]:
    """These files belong to the whole store, so the repair of any series covers them."""
    actors = read_actors(store)
    copies = [*store.walk(layout.ACTOR_LISTS), *filter(store.exists, [layout.ACTORS])]
    findings = []
    for path in (path for path in copies if not is_whole(store, path)):
        store.delete(path)
        findings.append(
            Finding(
                file=store.location(path), mended=True, how="copied from the list of actors again"
            )
        )
    if actors.photographs and not is_whole(store, actors.photographs):
        change_actors(store, lambda newest: (newest.model_copy(update={"photographs": None}), {}))
        adding = command("actors --from", "add-actor-photographs")
        how = f"the actors' photographs are lost; give them again with {adding}"
        findings.append(Finding(file=store.location(actors.photographs), mended=False, how=how))
    tidy_actors(store)
    return findings


class _Repair:
    """Nothing is rolled back, and no correction is dropped: what cannot be rebuilt stays named."""

    def __init__(
        self, store: Store, head: Manifest, weights: str | None, models: str | None
    ) -> None:
        self._store, self._head, self._name = store, head, head.series
        self._weights, self._models = weights, models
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
        self._discard_erased()
        if all(finding.mended for finding in findings):
            tidy(self._store, self._name)
        return findings

    def _discard_erased(self) -> None:
        """A `forget` during the repair deleted files that the repair may have written again."""
        store = self._store
        if self._head.revision not in (revisions := store.revisions(self._name)):
            kept = [store.manifest(self._name, revision) for revision in revisions]
            for path in self._head.paths().difference(*(manifest.paths() for manifest in kept)):
                store.delete(path)

    def _ways(self) -> dict[str, Callable[[], str]]:
        """How to rebuild each file of the revision, in the order in which it must be done."""
        head = self._head
        ways: dict[str, Callable[[], str]] = {}
        for spare in head.spares():
            original = spare.removesuffix(layout.SPARE)
            ways[original] = partial(self._from_twin, original, spare)
            ways[spare] = partial(self._from_twin, spare, original)
        if sha256 := head.recipe.weights_sha256:
            ways[layout.weights(sha256)] = partial(self._fetch, sha256)
        if copy := detector_path(head.recipe.tracking):
            ways[copy] = partial(self._fetch_detector, copy)
        for kind, path in head.files.items():
            if kind.rebuild is Rebuild.FROM_CAST:
                ways[path] = partial(self._from_cast, kind)
        of_episode = {
            Rebuild.FROM_VIDEO: self._from_video,
            Rebuild.FROM_CAST: self._tubes_from_cast,
            Rebuild.FROM_MANIFEST: self._marker_from_manifest,
            Rebuild.FROM_CROPS: self._from_crops,
        }
        for name, episode in head.footage.items():
            for part in filter(episode.files.__contains__, EpisodeFile):
                ways[episode.files[part]] = partial(of_episode[part.rebuild], name, part)
        for kind, path in head.files.items():
            if kind.rebuild is Rebuild.FROM_EMBEDDINGS:
                ways[path] = partial(self._from_embeddings, kind)
        for table in originals(head):
            copy = layout.public(table.table, self._name, table.episode)
            ways[copy] = partial(self._drop_copy, copy)
        for kind, path in head.files.items():
            if kind.rebuild is Rebuild.NEXT_CLUSTERING:
                ways[path] = partial(self._drop, kind)
        return ways

    @cached_property
    def _series(self) -> Series:
        return with_scenes(self._store, load_series(self._store, self._head))

    def _from_twin(self, path: str, twin: str) -> str:
        if not is_whole(self._store, twin):
            raise FclusterError("its second copy is no better; restore either from a backup")
        self._store.write(path, self._store.read(twin))
        return "restored from its second copy"

    def _fetch(self, sha256: str) -> str:
        known = self._head.recipe.weights_name
        source = self._weights or (known if known in NAMED_WEIGHTS else None)
        data = fetch_weights(source, self._models) if source else b""
        if hashlib.sha256(data).hexdigest() != sha256:
            raise FclusterError(f"give {option('weights')} the series' own, {known}")
        self._store.write(layout.weights(sha256), data)
        return "copied from the weights again"

    def _fetch_detector(self, path: str) -> str:
        self._store.write(path, read_model(self._head.recipe.tracking.detector, self._models))
        return "copied from the published model again"

    def _from_cast(self, kind: SeriesFile) -> str:
        head = self._head
        write_table(
            self._store, head.files[kind], self._series.tables(head.revision)[kind], kind.schema
        )
        return "worked out from the cast again"

    def _from_embeddings(self, kind: SeriesFile) -> str:
        faces = role_faces(self._store, self._series, None)
        write_table(self._store, self._head.files[kind], faces, kind.schema)
        return "worked out from the embeddings again"

    def _marker_from_manifest(self, name: str, kind: EpisodeFile) -> str:
        record = self._head.footage[name]
        self._store.write(record.files[kind], record.as_tracked().model_dump_json().encode())
        return "written from the manifest again"

    def _tubes_from_cast(self, name: str, kind: EpisodeFile) -> str:
        tubes = self._series.cast.where("episode", [name])
        for column in _SET_BY_CLUSTERING:
            empty = pa.nulls(len(tubes), TUBES.field(column).type)
            tubes = tubes.set_column(TUBES.names.index(column), column, empty)
        write_table(self._store, self._head.footage[name].files[kind], tubes, TUBES)
        return "worked out from the cast again"

    def _from_crops(self, name: str, kind: EpisodeFile) -> str:
        from fcluster_core.series.embed import embed_crops

        head = self._head
        embed_crops(self._store, self._name, name, head.footage[name], head.recipe, "auto")
        return "embedded from the crops again"

    def _from_video(self, name: str, kind: EpisodeFile) -> str:
        store, path = self._store, self._head.footage[name].files[kind]
        copy = layout.public(kind, self._name, name)
        if is_current(store, copy, Original(kind, name, path)) and is_whole(store, copy):
            with appending(store, path, schemas.PUBLIC[kind]) as append:
                for piece in read_groups(store, copy):
                    append(piece)
            return "restored from its public copy"
        if name not in self._tracked:
            from fcluster_core.series.track import track_again

            tubes = self._series.cast.where("episode", [name])["tube_id"]
            track_again(store, self._head, name, set(tubes.to_pylist()))
            self._tracked.add(name)
        return "tracked from the video again"

    def _drop_copy(self, path: str) -> str:
        self._store.delete(path)
        return "copied from the revision again"

    def _drop(self, kind: SeriesFile) -> str:
        def without(series: Series) -> Series:
            still_there = series.attachments.get(kind) == self._head.files[kind]
            return series.without(kind) if still_there else series

        amend(self._store, self._name, without, migrate=True)
        return "left out, until the next clustering makes it anew"
