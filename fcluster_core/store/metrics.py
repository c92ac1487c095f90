"""Verifiers in the store: a series' own, and the one trained on a user's labels."""

import io
from dataclasses import astuple

import torch

from fcluster_core.store import layout
from fcluster_core.store.manifest import Recipe
from fcluster_core.store.models import read_tensors
from fcluster_core.store.store import Store
from fcluster_core.verification.calibration import Calibration
from fcluster_core.verification.faces import Learned
from fcluster_core.verification.latent import LatentMetric
from fcluster_core.verification.verifier import Verifier


def verifier_bytes(verifier: Verifier, recipe: Recipe) -> bytes:
    """A verifier with its thresholds, and the base weights that it is for."""
    saved: dict[str, object] = {
        "embedder": recipe.embedder_key,
        "calibration": astuple(verifier.calibration),
        "cosine": astuple(verifier.cosine),
    }
    if learned := verifier.learned:
        saved |= {"basis": torch.tensor(learned.basis), **vars(learned.metric)}
    file = io.BytesIO()
    torch.save(saved, file)
    return file.getvalue()


def read_verifier(store: Store, path: str, recipe: Recipe) -> Verifier | None:
    """None if there is none at this path for the recipe's weights."""
    if not store.exists(path):
        return None
    saved = read_tensors(store, path)
    if saved["embedder"] != recipe.embedder_key:
        return None
    learned = None
    if "basis" in saved:
        learned = Learned(saved["basis"].numpy(), LatentMetric(saved["projections"], saved["bias"]))
    return Verifier(learned, Calibration(*saved["calibration"]), Calibration(*saved["cosine"]))


def read_labelled_metric(store: Store, series: str, recipe: Recipe) -> Verifier | None:
    """What `train-metric` made of a series."""
    return read_verifier(store, layout.labelled_metric(series), recipe)
