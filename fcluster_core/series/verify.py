"""The verification stage of a clustering, and what it leaves in the series."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import torch

from fcluster_core.cast.model import Cast
from fcluster_core.clustering.evidence import Evidence
from fcluster_core.clustering.settling import Clustering
from fcluster_core.runtime.progress import stage
from fcluster_core.store.kinds import SeriesFile
from fcluster_core.store.manifest import Verification
from fcluster_core.store.metrics import read_labelled_metric, verifier_bytes
from fcluster_core.store.series import Series
from fcluster_core.store.store import Store
from fcluster_core.verification.faces import Faces
from fcluster_core.verification.stage import Verified, verify
from fcluster_core.verification.verifier import Verifier


class VerificationStep:
    """Learns the series' metric, and checks one clustering with it."""

    def __init__(
        self, store: Store, series: Series, faces: Faces, clustering: Clustering, evidence: Evidence
    ) -> None:
        self._series, self._faces = series, faces
        self._before, self._evidence = clustering, evidence
        source = series.recipe.clustering.metric_from
        # It is gone if somebody in that series was forgotten. Then we learn our own, and say so.
        labelled = read_labelled_metric(store, source, series.recipe) if source else None
        self._given = labelled.learned if labelled else None

    def run(self, device: torch.device) -> None:
        """Do the work; `verified` then holds the result."""
        seed, keep_count = self._series.recipe.clustering.seed, self._series.people is not None
        with stage("Verifying", None):
            self.verified: Verified = verify(
                self._faces, self._before, self._evidence, device, seed, self._given, keep_count
            )

    def recorded(self, series: Series, tube_ids: list[str], free: Collection[str]) -> Series:
        """Add the rivals, likely merges and metric to a series that has adopted the result."""
        verified = self.verified
        selection, after = verified.selection, verified.clustering
        people = _people(series.cast, tube_ids, after)
        rivals = {
            tube: people.get(int(rival))
            for tube, rival in zip(tube_ids, verified.rivals, strict=True)
        }
        checked, current = set(people.values()), series.cast.current
        merges = [
            (a, b, probability)
            for a, b, probability in series.cast.likely_merges
            if current[a] and current[b] and not checked >= {current[a], current[b]}
        ]
        cast = replace(series.cast, likely_merges=tuple(merges))
        cast = cast.with_values("rival_id", {tube: rivals[tube] for tube in free})

        changed = (after.placed != self._before.placed) | (
            after.placed & (after.labels != self._before.labels)
        )
        verifier = selection.verifier
        summary = Verification(
            method="learned" if verifier.learned else "cosine",
            metric_from=series.recipe.clustering.metric_from if self._given else None,
            learned_ap=selection.learned_ap,
            cosine_ap=selection.cosine_ap,
            threshold=verifier.calibration.threshold,
            changed_tubes=int(changed.sum()),
        )
        if self._given:  # a copy here would outlive a `forget` in the series that it was trained on
            verifier = Verifier(None, verifier.cosine, verifier.cosine)
        return replace(
            series,
            cast=with_likely_merges(cast, tube_ids, after, verified.likely_merges),
            verification=summary,
            attachments=series.attachments
            | {SeriesFile.METRIC: verifier_bytes(verifier, series.recipe)},
        )


def with_likely_merges(
    cast: Cast, tube_ids: list[str], clustering: Clustering, pairs: list[tuple[int, int, float]]
) -> Cast:
    """Add pairs of a clustering's labels, with their probability, to a cast that has adopted it."""
    people = _people(cast, tube_ids, clustering)
    merges = [(a, b, p) for i, j, p in pairs if (a := people.get(i)) and (b := people.get(j))]
    return replace(cast, likely_merges=(*cast.likely_merges, *merges))


def _people(cast: Cast, tube_ids: list[str], clustering: Clustering) -> dict[int, str | None]:
    placings = cast.placings("tube_id", tube_ids)
    placed = np.flatnonzero(clustering.placed)
    return {int(clustering.labels[i]): placings[tube_ids[i]][0] for i in placed}


def without_verification(series: Series, free: Collection[str]) -> Series:
    """Drop what an earlier verification left, which a clustering without one outdates."""
    cast = replace(series.cast.with_values("rival_id", dict.fromkeys(free)), likely_merges=())
    return replace(series.without(SeriesFile.METRIC), cast=cast, verification=None)
