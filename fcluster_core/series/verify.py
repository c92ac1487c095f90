"""The verification stage of a clustering, and what it leaves in the series."""

from dataclasses import replace

import torch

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

    def recorded(self, series: Series) -> Series:
        """Add the stage's summary and its metric to a series."""
        selection, after = self.verified.selection, self.verified.clustering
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
            verification=summary,
            attachments=series.attachments
            | {SeriesFile.METRIC: verifier_bytes(verifier, series.recipe)},
        )


def without_verification(series: Series) -> Series:
    """Drop what an earlier verification left, which a clustering without one outdates."""
    return replace(series.without(SeriesFile.METRIC), verification=None)
