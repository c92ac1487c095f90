"""How long a downstream job takes to start Python, import fcluster and read one table.

usage: python -m benchmarks.reading

It reads the store of drama that `main_job` left.
"""

import subprocess
import sys
from statistics import median
from time import perf_counter

from benchmarks.common import STORES, print_table

RUNS = 9
JOB = "import sys, fcluster; fcluster.open(sys.argv[1])['drama'].table('appearances')"


def seconds() -> float:
    started = perf_counter()
    subprocess.run([sys.executable, "-c", JOB, STORES / "drama"], check=True)
    return perf_counter() - started


if __name__ == "__main__":
    times = [seconds() for _ in range(RUNS)]
    print_table(["Median, s", "Slowest, s"], [[f"{median(times):.2f}", f"{max(times):.2f}"]])
