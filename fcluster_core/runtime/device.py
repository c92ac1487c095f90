"""Where networks run, and in what precision."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import TypeVar

import torch

from fcluster_core.advice import option
from fcluster_core.errors import FclusterError
from fcluster_core.runtime.limits import usable_cores
from fcluster_core.runtime.progress import notice
from fcluster_core.settings import DeviceName

T = TypeVar("T")


def choose_device(name: DeviceName) -> torch.device:
    """`auto` is CUDA where that works. Asking for CUDA where it does not is an error."""
    # The user's program may have loaded torch before fcluster could size its threads.
    torch.set_num_threads(min(torch.get_num_threads(), usable_cores()))
    if name == "cpu" or (name == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    if not torch.cuda.is_available():
        raise FclusterError(f"No CUDA device is available. {_without_a_gpu()}")
    if not (fault := _gpu_fault()):
        return torch.device("cuda")
    if name == "cuda":
        raise FclusterError(f"The GPU cannot be used: {fault}. {_without_a_gpu()}")
    _say_once(f"Using the CPU, since the GPU cannot be used: {fault}.")
    return torch.device("cpu")


def _without_a_gpu() -> str:
    return f"Use {option('device', 'cpu')} or {option('device', 'auto')}."


@cache
def _gpu_fault() -> str | None:
    """torch calls a GPU available even if it has no kernels for it, so try some."""
    try:
        with warnings.catch_warnings(action="ignore"):
            ones = torch.ones(1, 1, 8, 8, device="cuda")
            torch.conv2d(ones, ones).item()
            (ones[0, 0] @ ones[0, 0]).sum().item()
    except Exception as error:  # The driver, cuDNN and torch's loader each have their own kinds.
        return str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
    return None


@cache
def _say_once(sentence: str) -> None:
    notice.get()(sentence)


@contextmanager
def one_thread() -> Iterator[None]:
    """For many small steps, each of which takes less time than it does to wake another thread."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


@contextmanager
def deterministic_convolutions() -> Iterator[None]:
    """Otherwise cuDNN may sum a convolution's gradient in any order.

    torch's general switch for deterministic kernels imports its compiler, which takes a second.
    """
    cudnn = torch.backends.cudnn
    before = cudnn.deterministic, cudnn.benchmark
    cudnn.deterministic, cudnn.benchmark = True, False
    try:
        yield
    finally:
        cudnn.deterministic, cudnn.benchmark = before


class BatchSize:
    """A batch size that is halved, for good, whenever the GPU runs out of memory."""

    def __init__(self, size: int) -> None:
        self.size = size

    def fit(self, work: Callable[[int], T]) -> T:
        """Call `work` with the size, and again with half if memory runs out."""
        while True:
            try:
                return work(self.size)
            except torch.OutOfMemoryError:
                if self.size == 1:
                    raise FclusterError(
                        "The GPU has no memory even for one face. "
                        f"Free some, or use {option('device', 'cpu')}."
                    ) from None
            self.size //= 2
            # The traceback holds the tensors until the except block has ended.
            torch.cuda.empty_cache()


def on_device_if_it_fits(values: torch.Tensor, device: torch.device) -> torch.Tensor:
    """Move data to the device if it fits. If not, batches are moved one at a time."""
    if device.type == "cuda" and values.nbytes > torch.cuda.mem_get_info(device)[0] // 2:
        return values
    return values.to(device)


def mixed_precision(device: torch.device, training: bool = False) -> torch.autocast:
    """16-bit arithmetic on a GPU.

    bfloat16 has the range of float32, so training with it needs no scaling of the loss. Training
    on a GPU that has only float16 stays in float32.
    """
    if device.type != "cuda":
        return torch.autocast("cpu", enabled=False)
    native = torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.autocast(
        "cuda", torch.bfloat16 if native else torch.float16, enabled=native or not training
    )
