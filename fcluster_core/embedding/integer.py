"""Running a network in 8-bit integers: on a CPU, at least twice as fast as floats."""

import math

import numpy as np

from fcluster_core.arrays import Floats, Image
from fcluster_core.runtime.cores import map_ahead, thread_count
from fcluster_core.runtime.onnx import Session

MAX_BATCH = 8


class IntegerNetwork:
    """ONNX Runtime picks the kernels for the processor that it finds: AVX2, VNNI, AMX or Arm's."""

    def __init__(self, model: bytes) -> None:
        self._session = Session(model)

    def __call__(self, images: Image) -> Floats:
        """From uint8 (n, height, width, 3) to (n, channels). No row depends on another."""
        threads = thread_count()  # They get equal shares, so that they finish together.
        count = min(threads * math.ceil(len(images) / threads / MAX_BATCH), len(images))
        batches = ({"images": batch} for batch in np.array_split(images, count))
        return np.concatenate([*map_ahead(lambda b: self._session.run(None, b)[0], batches)])
