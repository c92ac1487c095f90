import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from fcluster_core.runtime.batching import Batcher


def test_each_caller_gets_its_own_row_and_those_who_wait_share_a_batch():
    sizes = []

    def doubled(batch):
        sizes.append(len(batch))
        time.sleep(0.02)
        return 2 * batch

    items = [np.full(1 + n % 2, n) for n in range(40)]
    with ThreadPoolExecutor(8) as threads:
        np.testing.assert_equal([*threads.map(Batcher(doubled), items)], [2 * x for x in items])
    assert sum(sizes) == 40 > len(sizes)


def test_an_error_reaches_everyone_in_the_batch():
    batcher = Batcher(lambda batch: time.sleep(0.02) or 1 / 0)
    with ThreadPoolExecutor(4) as threads:
        for result in [threads.submit(batcher, np.zeros(1)) for _ in range(4)]:
            with pytest.raises(ZeroDivisionError):
                result.result(10)
