"""Getting FaceNet's weights: by name, from a path or from a URL."""

import io
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

import requests

from fcluster_core.errors import FclusterError, WeightsError
from fcluster_core.io.sources import open_source
from fcluster_core.io.urls import public_url

if TYPE_CHECKING:
    import torch

DEFAULT_WEIGHTS = "vggface2"
_RELEASE = "https://github.com/timesler/facenet-pytorch/releases/download/v2.2.9"
PUBLISHED = {
    "vggface2": f"{_RELEASE}/20180402-114759-vggface2.pt",
    "casia-webface": f"{_RELEASE}/20180408-102900-casia-webface.pt",
}
MAX_BYTES = 1 << 30
"""The published files are a tenth of this."""
TIMEOUT_S = 20
_WAYS_OUT = (
    f"Give --weights a path or URL of a FaceNet checkpoint (they are published at {_RELEASE}), "
    "or use --model lbp, which needs no weights and is much weaker."
)


def cache_folder() -> Path:
    """Where downloads are kept: in torch's own cache, which TORCH_HOME moves."""
    import torch

    return Path(torch.hub.get_dir()) / "fcluster"


def fetch_weights(weights: str) -> bytes:
    """The bytes of a checkpoint. Published ones are downloaded once."""
    try:
        if weights in PUBLISHED:
            return _cached(PUBLISHED[weights])
        if weights.startswith(("http://", "https://")):
            return _download(weights)
        with open_source(weights) as file:
            return file.read(MAX_BYTES)
    except (OSError, FclusterError) as error:
        raise WeightsError(
            f"The weights {public_url(weights)} cannot be had: {_cause(error)}. {_WAYS_OUT}"
        ) from None


def read_state(data: bytes) -> "dict[str, torch.Tensor]":
    """Load a checkpoint as tensors alone, so that a file can run no code."""
    import torch

    try:
        state = torch.load(io.BytesIO(data), map_location="cpu", weights_only=True)
    except Exception as error:  # an unpickler fails in any way on bytes that are not a pickle
        raise WeightsError("they are not a whole PyTorch checkpoint of tensors") from error
    if not isinstance(state, dict) or not all(isinstance(key, str) for key in state):
        raise WeightsError("they are not a PyTorch state dict")
    return state


def _cached(url: str) -> bytes:
    path = cache_folder() / url.rpartition("/")[2]
    if not path.exists():
        data = _download(url)
        read_state(data)  # a proxy's error page must not be kept
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            draft = Path(folder, path.name)
            draft.write_bytes(data)
            draft.replace(path)
    return path.read_bytes()


def _download(url: str) -> bytes:
    data = bytearray()
    with requests.get(url, stream=True, timeout=TIMEOUT_S) as response:
        response.raise_for_status()
        for chunk in response.iter_content(1 << 20):
            data += chunk
            if len(data) > MAX_BYTES:
                raise WeightsError("the file is far too large")
    return bytes(data)


def _cause(error: Exception) -> str:
    """Plain words: the text of a network error repeats the URL, credentials and all."""
    if isinstance(error, requests.HTTPError) and error.response is not None:
        return f"the server answered {error.response.status_code} {error.response.reason}"
    if isinstance(error, requests.RequestException):
        return "the server cannot be reached, or the download broke off"
    return getattr(error, "strerror", None) or str(error).rstrip(".")
