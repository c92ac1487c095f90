"""Using all the cores, without letting their number change a result."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

from fcluster_core.runtime.limits import usable_cores

T = TypeVar("T")
R = TypeVar("R")

MAX_THREADS = 16
"""One thread feeds the others, and cannot keep more than this busy."""


def thread_count() -> int:
    """How many threads share one piece of work: one for each core."""
    return min(usable_cores(), MAX_THREADS)


def map_ahead(
    function: Callable[[T], R], items: Iterable[T], per_thread: int = 4, threads: int | None = None
) -> Iterator[R]:
    """Map on a thread for each core, in order, reading only a few items ahead of the consumer."""
    threads = threads or thread_count()
    pending: deque[Future[R]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > per_thread * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def read_ahead(items: Iterator[T], count: int) -> Generator[T, None, None]:
    """Produce items on a thread of their own. Close this before closing what they are read from."""
    with ThreadPoolExecutor(1) as pool:
        pending: deque[Future[list[T]]] = deque(
            pool.submit(list, islice(items, 1)) for _ in range(count)
        )
        while taken := pending.popleft().result():
            pending.append(pool.submit(list, islice(items, 1)))
            yield from taken
