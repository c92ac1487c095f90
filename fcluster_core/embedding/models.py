"""From a model's name to its embedder."""

import hashlib

import torch

from fcluster_core.embedding.embedder import Embedder
from fcluster_core.embedding.weights import read_state
from fcluster_core.settings import Model

_latest: dict[tuple[Model, str, torch.device], Embedder] = {}
"""The network that was built last, by its weights' SHA-256. Building one takes a second."""


def build_embedder(model: Model, weights: bytes, device: torch.device) -> Embedder:
    """The same embedder is returned for the same weights."""
    sha256 = hashlib.sha256(weights).hexdigest()
    if (key := (model, sha256, device)) not in _latest:
        _latest.clear()
        _latest[key] = _build(model, weights, sha256, device)
    return _latest[key]


def _build(model: Model, weights: bytes, sha256: str, device: torch.device) -> Embedder:
    """Each model's module is imported only here, since FaceNet's takes seconds."""
    if model == "lbp":
        from fcluster_core.embedding.lbp import Lbp

        return Lbp(device)
    if model == "facenet":
        from fcluster_core.embedding.facenet import FaceNet

        return FaceNet(read_state(weights), device, sha256)
    from fcluster_core.embedding.arcface import ArcFace

    return ArcFace(weights, device, takes_levels=model == "sface")
