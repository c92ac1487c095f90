"""Reading published torch checkpoints as tensors alone, so that a file can run no code.

The weights of MTCNN and FaceNet were published in the format that torch wrote before 1.6. torch
2.16 reads that format only if the file may run code, so this module reads it instead.
"""

import io
import pickle
import struct
from collections import OrderedDict
from typing import Any

import torch

_ZIP_START, _OLD_MAGIC = b"PK\x03\x04", 0x1950A86A20F9469CFC6C
_TYPES = {
    "FloatStorage": torch.float32,
    "DoubleStorage": torch.float64,
    "HalfStorage": torch.float16,
    "BFloat16Storage": torch.bfloat16,
    "LongStorage": torch.int64,
    "IntStorage": torch.int32,
    "ShortStorage": torch.int16,
    "CharStorage": torch.int8,
    "ByteStorage": torch.uint8,
    "BoolStorage": torch.bool,
}


def load_checkpoint(data: bytes) -> Any:
    """What `torch.save` wrote, on the CPU. Other bytes can raise any kind of error."""
    if data.startswith(_ZIP_START):
        return torch.load(io.BytesIO(data), map_location="cpu", weights_only=True)
    return _OldCheckpoint(data).read()


class _OldCheckpoint:
    """Five pickles, and then each storage as its number of elements and its bytes."""

    def __init__(self, data: bytes) -> None:
        self._file, self._unclaimed_bytes = io.BytesIO(data), len(data)
        self._storages: dict[str, torch.Tensor] = {}

    def read(self) -> Any:
        if self._next() != _OLD_MAGIC:
            raise ValueError("not a checkpoint")
        _version, _system, saved, keys = (self._next() for _ in range(4))
        if sorted(keys) != sorted(self._storages):
            raise ValueError("other storages than its tensors use")
        for storage in map(self._storages.__getitem__, keys):
            (count,) = struct.unpack("<q", self._file.read(8))
            size = self._file.readinto(storage.view(torch.uint8).numpy().data)
            if (count, size) != (len(storage), storage.nbytes):
                raise ValueError("a storage is cut short")
        return saved

    def _next(self) -> Any:
        storage = self._storage

        class Unpickler(pickle.Unpickler):
            def find_class(self, module: str, name: str) -> Any:
                return _stand_in(module, name)

            def persistent_load(self, description: Any) -> torch.Tensor:
                return storage(*description[1:])

        return Unpickler(self._file, encoding="utf-8").load()

    def _storage(
        self, dtype: torch.dtype, key: str, _device: str, count: int, view: Any
    ) -> torch.Tensor:
        """It is filled later, and so are the tensors that share its memory."""
        if key not in self._storages:
            self._unclaimed_bytes -= count * dtype.itemsize
            if self._unclaimed_bytes < 0:
                raise ValueError("more data than the file holds")
            self._storages[key] = torch.empty(count, dtype=dtype)
        _, start, length = view or (None, 0, count)
        return self._storages[key][start : start + length]


def _stand_in(module: str, name: str) -> Any:
    """All that a pickle may name."""
    match module, name:
        case "collections", "OrderedDict":
            return OrderedDict
        case "torch._utils", "_rebuild_tensor" | "_rebuild_tensor_v2":
            return lambda storage, offset, size, stride, *_: storage.as_strided(
                size, stride, storage.storage_offset() + offset
            )
        case "torch._utils", "_rebuild_parameter":
            return lambda tensor, *_: tensor
        case "torch" | "torch.cuda", _ if name in _TYPES:
            return _TYPES[name]
    raise pickle.UnpicklingError(f"{module}.{name} is no part of a tensor")
