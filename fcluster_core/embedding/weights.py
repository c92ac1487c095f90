"""Getting a face model's weights: by name, from a path or from a URL."""

from typing import TYPE_CHECKING

from fcluster_core.advice import option
from fcluster_core.errors import FclusterError, WeightsError
from fcluster_core.io.downloads import MAX_BYTES, download
from fcluster_core.io.model_files import read_model
from fcluster_core.io.sources import is_web, open_source
from fcluster_core.io.urls import public_url
from fcluster_core.settings import Model

if TYPE_CHECKING:
    import torch

NAMED_WEIGHTS: dict[str, Model] = {
    "vggface2": "facenet",
    "casia-webface": "facenet",
    "sface": "sface",
}
DEFAULT_WEIGHTS: dict[Model, str] = {"facenet": "vggface2", "sface": "sface"}


def fetch_weights(weights: str, models: str | None = None) -> bytes:
    """The bytes of weights. Named ones are looked for in the folder `models` first."""
    if weights in NAMED_WEIGHTS:
        return read_model(weights, models)
    try:
        if is_web(weights):
            return download(weights)
        with open_source(weights) as file:
            return file.read(MAX_BYTES)
    except (OSError, FclusterError) as error:
        cause = getattr(error, "strerror", None) or str(error).rstrip(".")
        raise WeightsError(
            f"The weights {public_url(weights)} cannot be had: {cause}. Give {option('weights')} "
            f"a path, a URL or a name ({', '.join(NAMED_WEIGHTS)}), or use "
            f"{option('model', 'lbp')}, which needs no weights and is much weaker."
        ) from None


def read_state(data: bytes) -> "dict[str, torch.Tensor]":
    """Load a checkpoint as tensors alone, so that a file can run no code."""
    from fcluster_core.runtime.checkpoints import load_checkpoint  # This loads torch.

    try:
        state = load_checkpoint(data)
    except Exception as error:  # an unpickler fails in any way on bytes that are not a pickle
        raise WeightsError("they are not a whole PyTorch checkpoint of tensors") from error
    if not isinstance(state, dict) or not all(isinstance(key, str) for key in state):
        raise WeightsError("they are not a PyTorch state dict")
    return state
