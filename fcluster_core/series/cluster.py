"""Cluster some or all of a series' tubes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa
import torch

from fcluster_core.arrays import Floats
from fcluster_core.cast.binding import bound_tubes, doubles
from fcluster_core.cast.exemplars import Gallery
from fcluster_core.cast.identity import adopt
from fcluster_core.cast.likeness import Likeness
from fcluster_core.cast.model import by_episode
from fcluster_core.cast.rebase import rebased
from fcluster_core.clustering.joint import JointClustering, RoundState
from fcluster_core.clustering.settling import Clustering
from fcluster_core.embedding.embedder import Embedder
from fcluster_core.report.projection import MAX_POINTS, neighbour_plane, principal_plane
from fcluster_core.runtime.progress import stage
from fcluster_core.series.doubts import with_doubts
from fcluster_core.series.inputs import ClusteringInputs
from fcluster_core.series.steps import RunStep, run_directly
from fcluster_core.series.verify import VerificationStep, without_verification
from fcluster_core.store import layout, schemas
from fcluster_core.store.episodes import read_tube_means
from fcluster_core.store.gallery import gallery_table, read_gallery
from fcluster_core.store.integrity import is_whole
from fcluster_core.store.kinds import SeriesFile
from fcluster_core.store.models import read_round, state_bytes
from fcluster_core.store.parquet import to_column
from fcluster_core.store.series import Series
from fcluster_core.store.store import Store

MAX_CLUSTERINGS = 2
"""How often corrections alone can make a run cluster."""
MIXED_CONFIDENCE = 0.8
"""The most confidence of a tube whose crops disagree, which puts it up for review."""


@dataclass
class Clusterer:
    """Clusters one series, as often as a lost race requires."""

    store: Store
    name: str
    device: torch.device
    run_step: RunStep = run_directly

    def __post_init__(self) -> None:
        self._checkpoints: set[str] = set()
        self._count = 0
        self._last: tuple[Series, Series] | None = None
        """The latest clustering's input and result."""

    def cluster(self, series: Series, episodes: Sequence[str], embedder: Embedder) -> Series:
        """Give people to the tubes of these episodes. The rest take part only as exemplars.

        If corrections keep getting in first, the last result is combined with them instead.
        """
        if self._count >= MAX_CLUSTERINGS and self._last and _only_corrected(self._last[0], series):
            before, after = self._last
            min_frames = series.recipe.clustering.min_shared_frames
            cast = rebased(before.cast, after.cast, series.cast, min_frames)
            return replace(after, cast=cast, purge=series.purge)
        self._count += 1
        self._last = series, self._cluster(series, episodes, embedder)
        return self._last[1]

    def discard_checkpoints(self) -> None:
        """Call this once the result is published."""
        for path in self._checkpoints:
            self.store.delete(path)

    def _cluster(self, series: Series, episodes: Sequence[str], embedder: Embedder) -> Series:
        cast, settings = series.cast, series.recipe.clustering
        free = cast.where("episode", episodes)["tube_id"].to_pylist()
        if not free:
            return replace(series, cast=cast.settled())
        known = bound_tubes(cast, free, settings.min_shared_frames)
        at_hand: dict[str, Floats] = {}
        if len(free) < len(cast.tubes):
            gallery = read_gallery(self.store, series, without=free)
            known |= self._exemplars(series, gallery, free, embedder)
            at_hand.update(gallery.means)
        inputs = ClusteringInputs(self.store, series, episodes, free, known, embedder)
        ids, quality = inputs.ids, inputs.evidence.tube_quality.tolist()
        cast = cast.with_values("quality", dict(zip(ids, quality, strict=True)))
        if not inputs.evidence.good.any():
            return replace(series, cast=adopt(cast, dict.fromkeys(ids), known, free))

        joint = JointClustering(inputs.trainable(), inputs.evidence, settings, series.people)
        folder = f"{layout.rounds(self.name)}/{inputs.key}"
        result = joint.run(partial(self._checkpointed_round, joint, folder, settings.steps))
        series, result, suggested = self._verify(series, inputs, result)
        cast = adopt(cast, _placings(inputs, result), known, free)
        alternatives, merges = joint.alternatives(result), [*suggested, *result.doubles]
        series = replace(series, cast=with_doubts(cast, ids, free, result, alternatives, merges))
        means = inputs.means()
        at_hand.update(zip(ids, means, strict=True))
        attachments = {
            SeriesFile.GALLERY: gallery_table(read_gallery(self.store, series, at_hand=at_hand)),
            SeriesFile.MAP: _map_table(ids, means, result, embedder),
        }
        return replace(series, attachments=series.attachments | attachments)

    def _verify(
        self, series: Series, inputs: ClusteringInputs, result: Clustering
    ) -> tuple[Series, Clustering, list[tuple[int, int, float]]]:
        """The series with the stage's record, the checked result, and the merges it suggests."""
        if not series.recipe.clustering.verify:
            return without_verification(series), result, []
        step = VerificationStep(self.store, series, inputs.faces(), result, inputs.evidence)
        self.run_step("verify", partial(step.run, self.device))
        return step.recorded(series), step.verified.clustering, step.verified.likely_merges

    def _checkpointed_round(
        self, joint: JointClustering, folder: str, steps: int, t: int, state: RoundState
    ) -> RoundState:
        """Run round t, unless an earlier attempt left its checkpoint in the store."""
        path = f"{folder}/round-{t}.pt"

        def work() -> None:
            if not is_whole(self.store, path):
                with stage(f"Adapting, round {t}", steps) as advance:
                    self.store.write(path, state_bytes(joint.round(t, state, advance)))

        self._checkpoints.add(path)
        self.run_step(f"round {t}", work)
        return read_round(self.store, path)

    def _exemplars(
        self, series: Series, gallery: Gallery, free: list[str], embedder: Embedder
    ) -> dict[str, str]:
        """A bounded number of tubes of the known people, chosen for likeness to the free tubes."""
        if not gallery.people:
            return {}
        queries: list[Floats] = []
        for episode, tubes in by_episode(series.cast.where("tube_id", free)).items():
            queries += read_tube_means(self.store, series.episodes[episode], tubes).values()
        inherited = {
            person for person, _ in series.cast.placings("tube_id", free).values() if person
        }
        ranked = Likeness.of(gallery, embedder).ranked(embedder.comparable(np.array(queries)))
        # Someone's reflection would draw their new tubes away from them.
        left_out = doubles(series.cast, series.recipe.clustering.min_shared_frames)
        return gallery.shortlist([p for p, _ in ranked if p not in left_out], inherited)


def _only_corrected(before: Series, now: Series) -> bool:
    """Whatever else changes a series also changes its episodes, settings or attachments."""
    return replace(now, cast=before.cast, purge=before.purge) == before


def _placings(inputs: ClusteringInputs, result: Clustering) -> dict[str, tuple[int, float] | None]:
    """Each tube's label and confidence, or None if it has no person."""
    confidence = result.confidence.copy()
    confidence[inputs.mixed] = np.minimum(confidence[inputs.mixed], MIXED_CONFIDENCE)
    return {
        tube: (int(result.labels[i]), float(confidence[i])) if result.placed[i] else None
        for i, tube in enumerate(inputs.ids)
    }


def _map_table(ids: list[str], means: Floats, result: Clustering, embedder: Embedder) -> pa.Table:
    sample = sorted(np.flatnonzero(result.placed), key=lambda i: ids[i])[:MAX_POINTS]
    before, after = embedder.comparable(means[sample]), result.vectors[sample]
    planes = principal_plane(before), principal_plane(after), neighbour_plane(after)
    return pa.table([[ids[i] for i in sample], *map(to_column, planes)], schemas.MAP)
