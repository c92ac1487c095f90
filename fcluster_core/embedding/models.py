"""From a model's name to its embedder."""

import torch

from fcluster_core.embedding.embedder import Embedder
from fcluster_core.embedding.weights import read_state
from fcluster_core.settings import Model


def build_embedder(model: Model, weights: bytes, device: torch.device) -> Embedder:
    """Each model's module is imported only here, since FaceNet's takes seconds."""
    if model == "lbp":
        from fcluster_core.embedding.lbp import Lbp

        return Lbp(device)
    from fcluster_core.embedding.facenet import FaceNet

    return FaceNet(read_state(weights), device)
