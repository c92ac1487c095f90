"""The cores, memory and GPU that this process may use, which in a container are not all."""

import ctypes
import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

CGROUPS, MEMBERSHIP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
CORES_VARIABLE = "FCLUSTER_CORES"


def allowed_cores() -> int | None:
    """What the variable says. A pod can see its quota, but not how many cores it requested."""
    text = os.environ.get(CORES_VARIABLE, "")
    return int(text) or None if text.isdecimal() else None


def usable_cores() -> int:
    """The least of the variable, the process's affinity, and its control groups' CPU quota."""
    has_affinity = hasattr(os, "sched_getaffinity")  # macOS has none.
    counts = [len(os.sched_getaffinity(0)) if has_affinity else os.cpu_count() or 1]
    counts += filter(None, [allowed_cores()])
    quotas = *_numbers("", "cpu.max"), *_numbers("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")
    return min(counts + [math.ceil(quota / period) for quota, period in quotas if quota > 0])


def usable_memory() -> int:
    """In bytes: the machine's memory, or the limit of the process's control groups."""
    limits = *_numbers("", "memory.max"), *_numbers("memory", "memory.limit_in_bytes")
    installed = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return min([installed, *(limit for (limit,) in limits)])


def has_cuda_driver() -> bool:
    """Whether there may be a GPU. It takes torch seconds to say that there is none."""
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    return True


def configure_threads() -> None:
    """Size the libraries' thread pools, and have idle threads sleep. Call this before they load.

    Left alone, they start a thread for each core that a quota lets them barely use, and these spin
    while they wait. A variable that the user has set is kept.
    """
    # Even a thirtieth of OpenMP's usual spin nearly triples the cost of two clusterings at once.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")  # It spins for 2 ** 16 cycles.
    if (cores := usable_cores()) < (os.cpu_count() or 1):
        os.environ.setdefault("OMP_NUM_THREADS", str(cores))  # for torch, OpenBLAS and Arrow
        os.environ.setdefault("OPENCV_FOR_THREADS_NUM", str(cores))


def _numbers(controller: str, *names: str) -> Iterator[list[int]]:
    """What these files say in the process's control group, and in each group above it.

    In version 2 of control groups, `controller` is empty.
    """
    own = Path()
    with suppress(OSError):
        for line in MEMBERSHIP.read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if controller in controllers.split(","):
                own = Path(path.lstrip("/"))
    for group in (own, *own.parents):
        with suppress(OSError, ValueError):  # There is no such file, or it says "max".
            texts = [(CGROUPS / controller / group / name).read_text() for name in names]
            yield [int(word) for text in texts for word in text.split()]
