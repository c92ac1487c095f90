"""Running ONNX models."""

from collections.abc import Callable
from functools import lru_cache

import onnxruntime


class Session(onnxruntime.InferenceSession):  # type: ignore[misc]
    """An ONNX model, ready to run on one core. It can be sent to another process."""

    def __init__(self, model: bytes) -> None:
        options = onnxruntime.SessionOptions()
        # The cores work on different pictures instead, so results do not depend on their number.
        options.intra_op_num_threads = 1
        options.enable_mem_pattern = False  # a plan for each input shape would pile up
        super().__init__(model, options, providers=["CPUExecutionProvider"])
        self.model = model

    def __reduce__(self) -> tuple[Callable[[bytes], "Session"], tuple[bytes]]:
        return _received, (self.model,)


@lru_cache(maxsize=4)
def _received(model: bytes) -> Session:
    """A child gets the same models with each job, and keeps their sessions' memory."""
    return Session(model)
