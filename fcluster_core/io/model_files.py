"""The published models, and how their files are found: in a folder, in the cache, or online."""

import hashlib
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from fcluster_core.advice import advice, option
from fcluster_core.errors import FclusterError, WeightsError
from fcluster_core.io.cache import cache_folder, save
from fcluster_core.io.downloads import download

FOLDER_VARIABLE = "FCLUSTER_MODELS"


@dataclass(frozen=True)
class ModelFile:
    """A model as its makers publish it."""

    option: str
    """The option that chooses it."""
    licence: str
    url: str
    sha256: str
    alternative: Callable[[], str]
    """Says what to use where it cannot be had."""

    @property
    def file(self) -> str:
        """Its name in a folder of models."""
        return self.url.rpartition("/")[2]

    def is_in(self, data: bytes) -> bool:
        """Whether these are its bytes."""
        return hashlib.sha256(data).hexdigest() == self.sha256


_FACENET = "https://github.com/timesler/facenet-pytorch/releases/download/v2.2.9"
_RESEARCH = "MIT, but trained on data that was released for research"


def _other_weights() -> str:
    return (
        f"give {option('weights')} a path or URL of a FaceNet checkpoint, "
        f"or use {option('model', 'lbp')}, which needs no weights and is much weaker"
    )


PUBLISHED = {
    "yunet": ModelFile(
        "--detector yunet",
        "Apache-2.0",
        "https://raw.githubusercontent.com/ShiqiYu/libfacedetection.train/"
        "0047ac24afb1a50a0c6105001c89d1b5b805dbf1/onnx/yunet_n_dynamic.onnx",
        "104ee26c71d5c270ce79a6b3dced91c91013260d29a6bf18f9296c5b8c4c2b12",
        lambda: (
            f"use {option('detector', 'mtcnn')}, which needs no download and misses small faces"
        ),
    ),
    "vggface2": ModelFile(
        "--weights vggface2",
        _RESEARCH,
        f"{_FACENET}/20180402-114759-vggface2.pt",
        "281cebca8662831adb987a874bdcb36e73f5b1c6dc5ee5878f305e985625d99b",
        _other_weights,
    ),
    "casia-webface": ModelFile(
        "--weights casia-webface",
        _RESEARCH,
        f"{_FACENET}/20180408-102900-casia-webface.pt",
        "7a67afdbbc995fce5e10128675e318799a70698c2f433ba75dd7eb9a2f096e7d",
        _other_weights,
    ),
    "sface": ModelFile(
        "--model sface",
        "Apache-2.0",
        "https://huggingface.co/opencv/face_recognition_sface/resolve/main/"
        "face_recognition_sface_2021dec.onnx",
        "0ba9fbfa01b5270c96627c4ef784da859931e02f04419c829e83484087c34e79",
        lambda: f"use {option('model', 'onnx')} with weights of your own",
    ),
}


def find_model(name: str, folder: str | None) -> Path | None:
    """A published model's file in the user's folder, or else in the cache."""
    model = PUBLISHED[name]
    if (chosen := _chosen(folder)) and (path := chosen / model.file).exists():
        if not model.is_in(path.read_bytes()):
            raise WeightsError(
                f"{path} is damaged, or is not the published file. "
                + advice("Delete it, and run `fcluster models --fetch`.", "Replace it.")
            )
        return path
    path = cache_folder() / model.file
    return path if path.exists() and model.is_in(path.read_bytes()) else None


def read_model(name: str, folder: str | None) -> bytes:
    """A published model's bytes. One that is not on this machine is downloaded to the cache."""
    if path := find_model(name, folder):
        return path.read_bytes()
    data = _download(name)
    save(data, cache_folder() / PUBLISHED[name].file)
    return data


def fetch_model(name: str, folder: str | None) -> Path:
    """Make sure that a model's file is in the user's folder or, without one, in the cache."""
    found = find_model(name, folder)
    wanted = (_chosen(folder) or cache_folder()) / PUBLISHED[name].file
    if found != wanted:
        save(found.read_bytes() if found else _download(name), wanted)
    return wanted


def _chosen(folder: str | None) -> Path | None:
    chosen = folder or os.environ.get(FOLDER_VARIABLE)
    return Path(chosen).expanduser() if chosen else None


def _download(name: str) -> bytes:
    model = PUBLISHED[name]
    try:
        if not model.is_in(data := download(model.url)):
            raise FclusterError("the server sent another file")
    except FclusterError as error:
        fetching = advice(" (`fcluster models --fetch` fills one where there is a network)", "")
        raise WeightsError(
            f"The model {name} cannot be had from {model.url}: {error}. Put {model.file} in a "
            f"folder and name that with {option('models')} or {FOLDER_VARIABLE}{fetching}, "
            f"or {model.alternative()}."
        ) from None
    return data
