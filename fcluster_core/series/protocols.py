"""Run the verification protocols on a stored series' labelled tubes."""

from collections.abc import Mapping

import numpy as np
import torch

from fcluster_core.errors import FclusterError
from fcluster_core.evaluation.protocols import FOLDED, KNOWN, RUNS, UNKNOWN, Run, run_protocol
from fcluster_core.runtime.progress import stage
from fcluster_core.series.compare import read_faces
from fcluster_core.store.models import load_embedder
from fcluster_core.store.series import Series
from fcluster_core.store.store import Store
from fcluster_core.verification.latent import Training
from fcluster_core.verification.methods import by_latent_metric, by_means


def run_protocols(
    store: Store, series: Series, characters: Mapping[str, str], device: torch.device
) -> dict[str, list[Run]]:
    """The pipeline's metric against the cosine of tube means, both on unadapted embeddings."""
    if not characters:
        raise FclusterError("No tube lies on a labelled box, so there is nothing to compare.")
    ids, faces = read_faces(store, series, characters, load_embedder(store, series.recipe, device))
    labels = np.unique([characters[tube] for tube in ids], return_inverse=True)[1]
    tubes = faces.tubes(faces.basis(), device)
    methods = [
        by_means("cosine of means", faces),
        by_latent_metric("latent metric", tubes, Training()),
    ]
    results: dict[str, list[Run]] = {KNOWN: [], UNKNOWN: [], FOLDED: []}
    for protocol, runs in results.items():
        with stage(protocol.capitalize(), RUNS) as advance:
            for run in run_protocol(protocol, labels, methods):
                runs.append(run)
                advance(len(runs))
    return results
