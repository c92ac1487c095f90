"""How well a long episode uses the cores, and what two runs at once cost. For Linux.

usage: python -m benchmarks.cores [--minutes N]
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.common import FCLUSTER, measure, print_table
from tests.support.facenet_weights import casia_weights
from tests.support.places import SHARED

DRAMA = sorted((SHARED / "bench/drama").glob("*.mp4"))
STAGES = ("track", "embed", "publish", "whole command")


def long_episode(folder: Path, minutes: float) -> Path:
    """drama's episodes over and over, in one file."""
    listing, video = folder / "parts.txt", folder / "long.mp4"
    listing.write_text("".join(f"file '{part}'\n" for part in DRAMA) * (1 + int(minutes / 8)))
    joining = "-f", "concat", "-safe", "0", "-i", listing, "-t", str(60 * minutes), "-c", "copy"
    subprocess.run(["ffmpeg", "-v", "error", *joining, video], check=True)
    return video


def scaling(folder: Path, minutes: float) -> None:
    video, cores = long_episode(folder, minutes), sorted(os.sched_getaffinity(0))
    run, rows = ("run", video, "--weights", casia_weights(), "--store"), []
    first = measure(*FCLUSTER, *run, folder / "unused", "--first", "3m")
    for some in (cores, cores[:1]):
        bound = "taskset", "-c", ",".join(map(str, some)), sys.executable, "-m", "benchmarks.stages"
        cost = measure(*bound, *run, folder / f"store-{len(some)}")
        seconds = json.loads(cost.output.splitlines()[-1]) | {"whole command": cost.seconds}
        rows.append([*(seconds[stage] for stage in STAGES), cost.peak_gb])
    speed_ups = [one / many for many, one in zip(*rows, strict=True)][: len(STAGES)]
    # Amdahl's law, solved for the serial share. The cost of sharing the work out counts as serial.
    serial = [(len(cores) / gain - 1) / (len(cores) - 1) for gain in speed_ups]
    print_table(
        [f"{minutes:g} minutes", *STAGES, "Peak GB"],
        [
            ["Seconds on 1 core", *(f"{value:.2f}" for value in rows[1])],
            [f"Seconds on {len(cores)} cores", *(f"{value:.2f}" for value in rows[0])],
            ["Times faster", *(f"{gain:.2f}" for gain in speed_ups), ""],
            ["Serial share", *(f"{share:.1%}" for share in serial), ""],
        ],
    )
    again = measure(*FCLUSTER, *run, folder / "store-1")
    print(f"--first 3m: {first.seconds:.1f} s. A run with nothing to do: {again.seconds:.1f} s.\n")


def cpu_seconds(commands: list[tuple[object, ...]], at_once: int) -> float:
    before = os.times()
    with ThreadPoolExecutor(at_once) as threads:
        list(threads.map(lambda words: measure(*FCLUSTER, *words), commands))
    after = os.times()
    return sum(after[2:4]) - sum(before[2:4])


def two_runs(folder: Path, title: str, *words: object) -> list[object]:
    apart, together = (
        cpu_seconds([("run", *words, "--store", folder / f"{n}-{k}") for k in "ab"], at_once=n)
        for n in (1, 2)
    )
    return [title, f"{apart:.1f}", f"{together:.1f}", f"{together / apart:.2f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=45)
    with tempfile.TemporaryDirectory() as name:
        scaling(folder := Path(name), parser.parse_args().minutes)
        print_table(
            ["CPU seconds of two runs", "One after the other", "At once", "Ratio"],
            [
                two_runs(folder, "drama's first episode", DRAMA[0], "--weights", casia_weights()),
                two_runs(folder, "Reclustering it", "--recluster"),
            ],
        )


if __name__ == "__main__":
    main()
