"""Many tiny episodes in one run, and a change of weights on them, as whole commands.

usage: python -m benchmarks.library [EPISODES...]     (default: 250 1000)

An episode is one shot of 0.4 s with one of 20 people, so what is timed is the cost of an episode
as such. The last run has the library in another folder.
"""

import sys
import tempfile
from pathlib import Path

import torch

import fcluster
from benchmarks.common import measure, print_table
from fcluster_core.demo.photographs import load_photographs
from fcluster_core.demo.staging import Stage
from fcluster_core.io.cache import cache_folder
from tests.support.facenet_weights import casia_weights
from tests.support.places import MODELS

PEOPLE, FRAMES = 20, 10


def row(count: int, folder: Path) -> list[object]:
    photographs = load_photographs(cache_folder())
    stage, cast = Stage(photographs), list(photographs)[:PEOPLE]
    for number in range(count):
        stage.film(
            folder / f"show/S{number // 25:02}/e{number:04}.mp4", [[cast[number % PEOPLE]]], FRAMES
        )
    state = torch.load(casia_weights())
    torch.save({key: value.half().to(value.dtype) for key, value in state.items()}, folder / "b.pt")
    run = sys.executable, "-m", "fcluster", "run", "--series", "s", "--store", folder / "store"
    costs = [
        measure(*run, folder / "show", "--weights", casia_weights(), "--models", MODELS),
        measure(*run, "--recluster", "--weights", folder / "b.pt"),
        measure(*run, (folder / "show").rename(folder / "moved")),
    ]
    series = fcluster.open(folder / "store")["s"]
    assert len(series.table("episodes")) == count
    assert series.table("recipes")["weights_name"].to_pylist() == ["b.pt"]
    seconds = (f"{cost.seconds:.0f}; {cost.seconds / count:.3f}" for cost in costs)
    return [count, *seconds, f"{max(cost.peak_gb for cost in costs):.1f}"]


if __name__ == "__main__":
    rows = []
    for size in map(int, sys.argv[1:] or (250, 1000)):
        with tempfile.TemporaryDirectory() as temporary:
            rows.append(row(size, Path(temporary)))
    print_table(["Episodes", "First run", "Other weights", "All moved", "Peak GB"], rows)
