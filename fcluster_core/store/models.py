"""Weights in the store: base weights by hash, and each round's checkpoint."""

import io
from functools import lru_cache
from typing import Any

import torch

from fcluster_core.clustering.joint import RoundState
from fcluster_core.embedding.embedder import Embedder
from fcluster_core.embedding.models import build_embedder
from fcluster_core.errors import CorruptFileError
from fcluster_core.settings import Model
from fcluster_core.store.manifest import Recipe
from fcluster_core.store.store import Store


def load_embedder(store: Store, recipe: Recipe, device: torch.device) -> Embedder:
    """A series' base model."""
    return _embedder(store.url, recipe.model, recipe.weights_sha256, device)


@lru_cache(maxsize=1)
def _embedder(url: str, model: Model, sha256: str | None, device: torch.device) -> Embedder:
    return build_embedder(model, Store(url).read_weights(sha256) if sha256 else b"", device)


def state_bytes(state: RoundState) -> bytes:
    """A round's state as a checkpoint of tensors alone."""
    file = io.BytesIO()
    torch.save({"weights": state.weights, "mined": torch.from_numpy(state.mined)}, file)
    return file.getvalue()


def read_tensors(store: Store, path: str) -> dict[str, Any]:
    """What `torch.save` wrote."""
    data = store.read(path)
    try:
        return torch.load(io.BytesIO(data), weights_only=True)
    except Exception as error:  # an unpickler fails in any way on damaged bytes
        raise CorruptFileError(store.location(path)) from error


def read_round(store: Store, path: str) -> RoundState:
    """A round's checkpoint."""
    saved = read_tensors(store, path)
    return RoundState(saved["weights"], saved["mined"].numpy())
