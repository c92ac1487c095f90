"""Weights in the store: base weights by hash, adapted ones, and each round's checkpoint."""

import hashlib
import io
from functools import lru_cache

import torch

from fcluster_core.clustering.joint import RoundState
from fcluster_core.embedding.embedder import Embedder
from fcluster_core.embedding.models import build_embedder
from fcluster_core.errors import StoreError
from fcluster_core.settings import Model
from fcluster_core.store import layout
from fcluster_core.store.manifest import Recipe
from fcluster_core.store.store import Store


def load_embedder(store: Store, recipe: Recipe, device: torch.device) -> Embedder:
    """A series' base model."""
    return _embedder(store.url, recipe.model, recipe.weights_sha256, device)


@lru_cache(maxsize=1)
def _embedder(url: str, model: Model, sha256: str | None, device: torch.device) -> Embedder:
    if sha256 is None:
        return build_embedder(model, b"", device)
    store, path = Store(url), layout.weights(sha256)
    if not store.exists(path) or hashlib.sha256(data := store.read(path)).hexdigest() != sha256:
        store.delete(path)
        raise StoreError(f"{store.location(path)} is missing or corrupt. Run again with --weights.")
    return build_embedder(model, data, device)


def state_bytes(state: RoundState) -> bytes:
    """A round's state as a checkpoint of tensors alone. The last is the adapted weights."""
    file = io.BytesIO()
    torch.save({"weights": state.weights, "mined": torch.from_numpy(state.mined)}, file)
    return file.getvalue()


def read_round(store: Store, path: str) -> RoundState:
    """A checkpoint, or a revision's adapted weights."""
    saved = torch.load(io.BytesIO(store.read(path)), weights_only=True)
    return RoundState(saved["weights"], saved["mined"].numpy())
