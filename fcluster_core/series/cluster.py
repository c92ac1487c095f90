"""Cluster some or all of a series' tubes, a task for each round."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import torch
from prefect import task
from prefect.cache_policies import NO_CACHE

from fcluster_core.arrays import Floats
from fcluster_core.cast.binding import bound_tubes, constraints
from fcluster_core.cast.exemplars import Gallery
from fcluster_core.cast.identity import adopt
from fcluster_core.cast.likeness import Likeness
from fcluster_core.cast.model import by_episode
from fcluster_core.clustering.evidence import Evidence
from fcluster_core.clustering.joint import JointClustering, RoundState
from fcluster_core.clustering.placement import Clustering
from fcluster_core.embedding.embedded import tube_means
from fcluster_core.embedding.embedder import Embedder
from fcluster_core.fingerprint import fingerprint
from fcluster_core.report.projection import MAX_POINTS, neighbour_plane, principal_plane
from fcluster_core.runtime.progress import stage
from fcluster_core.series.verify import Check, verify_clusters, without_check
from fcluster_core.store import layout, schemas
from fcluster_core.store.commits import Series
from fcluster_core.store.episodes import read_crops, read_embedded, read_tube_means
from fcluster_core.store.gallery import gallery_table, read_gallery
from fcluster_core.store.integrity import is_whole
from fcluster_core.store.models import read_round, state_bytes
from fcluster_core.store.parquet import to_column
from fcluster_core.store.store import Store
from fcluster_core.tubes.crops import Crop
from fcluster_core.verification.faces import Faces


class Rounds:
    """One clustering's rounds, which pass their state on through the store."""

    def __init__(self, store: Store, folder: str, joint: JointClustering, steps: int) -> None:
        self.store, self.folder, self.joint, self.steps = store, folder, joint, steps

    def path(self, t: int) -> str:
        """Round t's checkpoint."""
        return f"{self.folder}/round-{t}.pt"

    def state(self, t: int) -> RoundState:
        """The state after round t."""
        return self.joint.start if t < 0 else read_round(self.store, self.path(t))


@task(task_run_name="round {t}", retries=2, cache_policy=NO_CACHE)
def adapt_round(rounds: Rounds, t: int) -> str:
    """One round of Algorithm 1, unless its checkpoint is there. Round 0 fine-tunes on C₀."""
    if not is_whole(rounds.store, rounds.path(t)):
        with stage(f"Adapting, round {t}", rounds.steps) as advance:
            state = rounds.joint.round(t, rounds.state(t - 1), advance)
        rounds.store.write(rounds.path(t), state_bytes(state))
    return rounds.path(t)


@dataclass
class Clusterer:
    """Clusters one series, as often as a lost race requires."""

    store: Store
    name: str
    device: torch.device

    def __post_init__(self) -> None:
        self._checkpoints: set[str] = set()

    def cluster(self, series: Series, episodes: Sequence[str], embedder: Embedder) -> Series:
        """Give people to the tubes of these episodes. The rest take part only as exemplars."""
        cast, settings = series.cast, series.recipe.clustering
        free = cast.where("episode", episodes)["tube_id"].to_pylist()
        if not free:
            return replace(series, cast=cast.settled())
        known = bound_tubes(cast, free)
        at_hand: dict[str, Floats] = {}
        if len(free) < len(cast.tubes):
            gallery = read_gallery(self.store, series, without=free)
            known |= self._exemplars(series, gallery, free, embedder)
            at_hand.update(gallery.means)
        tubes = by_episode(cast.where("tube_id", [*free, *known]))
        wanted = [(series.episodes[episode], ids) for episode, ids in tubes.items()]
        ids, tube_of_crop, stored = read_embedded(self.store, wanted)
        bindings = constraints(cast, ids, known, settings.min_shared_frames)
        evidence = Evidence(tube_of_crop, stored.quality, *bindings, embedder.prior)

        def crops() -> Iterator[list[Crop]]:
            return (batch for e, some in wanted for _, batch in read_crops(self.store, e, some))

        trainable = embedder.trainable(settings.depth, stored, crops)
        joint = JointClustering(trainable, evidence, settings, series.people)
        key = fingerprint(
            [episode.files["embeddings"] for episode, _ in wanted],
            ids,
            [binding.tolist() for binding in bindings],
            settings.model_dump(),
            series.people,
        )
        rounds = Rounds(self.store, f"{layout.rounds(self.name)}/{key}", joint, settings.steps)
        self._checkpoints.update(adapt_round(rounds, t) for t in range(settings.rounds + 1))
        state = rounds.state(settings.rounds)
        result = joint.result(state)
        check = None
        if settings.verify:
            faces = Faces(embedder.comparable(stored.embeddings), tube_of_crop, stored.quality)
            verify_clusters(
                check := Check(self.store, series, faces, result, evidence), self.device
            )
            result = check.verified.clustering

        clustered = {
            tube: (int(result.labels[i]), float(result.confidence[i])) if result.placed[i] else None
            for i, tube in enumerate(ids)
        }
        cast = cast.with_values(
            "quality", dict(zip(ids, evidence.tube_quality.tolist(), strict=True))
        )
        series = replace(series, cast=adopt(cast, clustered, known, free))
        series = check.recorded(series, ids, free) if check else without_check(series, free)
        means = tube_means(stored.embeddings, tube_of_crop, stored.quality)
        at_hand.update(zip(ids, means, strict=True))
        gallery = read_gallery(self.store, series, at_hand=at_hand)
        attachments = {
            "adapted": state_bytes(state),
            "gallery": gallery_table(gallery),
            "map": _map_table(ids, means, result, embedder),
        }
        return replace(series, attachments=series.attachments | attachments)

    def discard_checkpoints(self) -> None:
        """Call this once the result is published."""
        for path in self._checkpoints:
            self.store.delete(path)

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
        return gallery.shortlist([person for person, _ in ranked], inherited)


def _map_table(ids: list[str], means: Floats, result: Clustering, embedder: Embedder) -> pa.Table:
    sample = sorted(np.flatnonzero(result.placed), key=lambda i: ids[i])[:MAX_POINTS]
    before, after = embedder.comparable(means[sample]), result.vectors[sample]
    planes = principal_plane(before), principal_plane(after), neighbour_plane(after)
    return pa.table([[ids[i] for i in sample], *map(to_column, planes)], schemas.MAP)
