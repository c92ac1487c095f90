"""The whole command on each set, against the baseline of stock parts in the same run.

usage: python -m benchmarks.main_job [--baseline-on SET ...]
"""

import argparse
import shutil
import sys
from pathlib import Path

from benchmarks.common import FCLUSTER, SETS, STORES, measure, print_table, score
from fcluster_core.io.cache import cache_folder
from tests.support.facenet_weights import casia_weights
from tests.support.places import SHARED

MEASURES = (
    *("bcubed_f", "purity", "tracks_found", "boxes_found", "tubes_per_track", "mixed_tubes"),
    *("duplicate_boxes", "boxes_per_reference_box", "people_found", "people_true"),
    *("seconds", "peak_gb", "times_faster", "second_run_seconds", "store_mb"),
    *("seconds_with_empty_cache", "times_faster_with_empty_cache"),
)


def store_mb(store: Path) -> float:
    """Less the copy of the weights."""
    paths = (path for path in store.rglob("*.*") if path.parent.name != "weights")
    return sum(path.stat().st_size for path in paths) / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--baseline-on", nargs="*", choices=SETS, default=SETS)
    baseline_on, weights = parser.parse_args().baseline_on, casia_weights()
    shutil.rmtree(STORES, ignore_errors=True)
    columns = {}
    for name in SETS:
        videos, store = SHARED / "bench" / name, STORES / name
        command = *FCLUSTER, "run", videos, "--series", name, "--store", store, "--weights", weights
        shutil.rmtree(cache_folder() / "built", ignore_errors=True)
        cold = measure(*command)
        shutil.rmtree(store)
        cost, again = measure(*command), measure(*command)
        if "nothing changed" not in again.output:
            sys.exit(f"A second run changed {name}.")
        columns[name] = score(store, name) | vars(cost) | {"second_run_seconds": again.seconds}
        columns[name] |= {"seconds_with_empty_cache": cold.seconds, "store_mb": store_mb(store)}
        if name in baseline_on:
            script, episodes = SHARED / "tools/baseline.py", sorted(videos.glob("*.mp4"))
            stock = measure(
                sys.executable, "-B", script, weights, STORES / "stock", name, *episodes
            )
            columns[name]["times_faster"] = stock.seconds / cost.seconds
            columns[name]["times_faster_with_empty_cache"] = stock.seconds / cold.seconds
            columns[f"{name}, baseline"] = score(STORES / "stock", name) | vars(stock)
    rows = (
        [key, *(round(c[key], 3) if key in c else "" for c in columns.values())] for key in MEASURES
    )
    print_table(["", *columns], rows)


if __name__ == "__main__":
    main()
