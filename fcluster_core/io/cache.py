"""This machine's cache: downloads, and results that are slow to make and safe to lose."""

import hashlib
import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path

_BUILDERS = ("embedding", "tubes", "runtime")
_LIBRARIES = ("torch", "onnx", "onnxruntime", "numpy")


def cache_folder() -> Path:
    """It lies in torch's own cache, which TORCH_HOME moves. Asking torch would take seconds."""
    caches = os.environ.get("XDG_CACHE_HOME", "~/.cache")
    return Path(os.environ.get("TORCH_HOME", f"{caches}/torch"), "hub", "fcluster").expanduser()


def save(data: bytes, path: Path) -> None:
    """Write a file so that no reader sees a part of it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        draft = Path(folder, path.name)
        draft.write_bytes(data)
        draft.replace(path)


def built(name: str, build: Callable[[], bytes]) -> bytes:
    """What `build` makes from a model, kept under a name that identifies the model.

    It is made again if the file is damaged, or if the code that made it has changed.
    """
    path = cache_folder() / "built" / name
    with suppress(OSError):
        seal, _, data = path.read_bytes().partition(b"\n")
        if seal == _seal(data):
            return data
    data = build()
    with suppress(OSError):  # A cache that cannot be written only costs time.
        save(_seal(data) + b"\n" + data, path)
    return data


def _seal(data: bytes) -> bytes:
    return hashlib.sha256(_code() + data).hexdigest().encode()


@cache
def _code() -> bytes:
    core = Path(__file__).parents[1]
    sources = sorted(path for package in _BUILDERS for path in (core / package).glob("*.py"))
    return b"".join([*map(Path.read_bytes, sources), *(version(n).encode() for n in _LIBRARIES)])
