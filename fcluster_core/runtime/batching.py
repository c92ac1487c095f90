"""Gathering the arrays that several threads bring into batches."""

from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import Future
from threading import Lock

import numpy as np


class Batcher:
    """Calls a function of batches for single arrays.

    No call waits for company. Those that come while the function is busy form the next batch.
    """

    def __init__(self, function: Callable[[np.ndarray], np.ndarray]) -> None:
        self._function = function
        self._waiting: dict[tuple[int, ...], dict[Future[np.ndarray], np.ndarray]]
        self._waiting = defaultdict(dict)
        self._waiting_lock, self._function_lock = Lock(), Lock()

    def __call__(self, item: np.ndarray) -> np.ndarray:
        """The function's row for this array."""
        result: Future[np.ndarray] = Future()
        with self._waiting_lock:
            self._waiting[item.shape][result] = item
        with self._function_lock:
            if not result.done():
                self._run_batch(item.shape)
        return result.result()

    def _run_batch(self, shape: tuple[int, ...]) -> None:
        with self._waiting_lock:
            batch = self._waiting.pop(shape)
        try:
            rows = self._function(np.stack([*batch.values()]))
        except BaseException as error:
            for result in batch:
                result.set_exception(error)
        else:
            for result, row in zip(batch, rows, strict=True):
                result.set_result(row)
