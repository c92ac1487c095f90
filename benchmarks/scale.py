"""A long series of generated embeddings: episode 100 against episode 10, and 20,000 tubes at once.

usage: python -m benchmarks.scale          (needs 5 GB of disk)

Each measured step is a process of its own. Its time is that of the clustering flow and the report,
without start-up, which would flatter the ratio.
"""

import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.common import STORES, measure, print_table
from fcluster_core.store.manifest import Episode, Recipe
from fcluster_core.store.store import Store
from flows.cli.runtime import configure_prefect

TUBES, CROPS, LEADS, GUESTS, LEAD_SHARE = 1000, 6, 10, 20, 0.7
UNMEASURED_BATCH = 15
"""Between the measured episodes, this many are added in a run, to save time."""


def script(episode: int) -> list[list[str]]:
    """Shots of two people each: leads who always recur, and guests who never do."""
    cast = [f"lead{n}" for n in range(LEADS)] + [f"guest{episode}-{n}" for n in range(GUESTS)]
    billing = 1 / np.arange(2, LEADS + 2)
    shares = np.r_[LEAD_SHARE * billing / billing.sum(), np.full(GUESTS, (1 - LEAD_SHARE) / GUESTS)]
    random = np.random.default_rng(episode)
    return [random.choice(cast, 2, replace=False, p=shares).tolist() for _ in range(TUBES // 2)]


def add(job_path: str) -> None:
    """Add the episodes of a job file to the series, write the report, and print the seconds."""
    from prefect import get_client

    from fcluster_core.embedding.device import choose_device
    from fcluster_core.store.models import load_embedder
    from flows.cluster import cluster_series
    from tasks.report import write_report

    job = json.loads(Path(job_path).read_text())
    store, recipe = Store(job["store"]), Recipe(**job["recipe"])
    get_client(sync_client=True)
    load_embedder(store, recipe, choose_device("auto"))
    started = time.perf_counter()
    cluster_series(store.url, "long", {k: Episode(**v) for k, v in job["episodes"].items()}, recipe)
    write_report(store, "long")
    print(time.perf_counter() - started)


def main(folder: Path) -> None:
    from fcluster_core.evaluation.metrics import cluster_scores
    from fcluster_core.store import layout
    from flows.cluster import cluster_series
    from tests.support.checks import people_of
    from tests.support.facenet_weights import casia_weights
    from tests.support.generated import Generator

    def step(
        title: str, generator: Generator, numbers: range, measured: bool = True
    ) -> list[object]:
        records = {f"e{n:03}": generator.episode(f"e{n:03}", script(n)) for n in numbers}
        store = generator.store
        if not measured:
            cluster_series(store.url, "long", records, generator.recipe)
            return []
        episodes = {name: record.model_dump() for name, record in records.items()}
        job = {"store": store.url, "recipe": generator.recipe.model_dump(), "episodes": episodes}
        (folder / "job.json").write_text(json.dumps(job))
        cost = measure(sys.executable, "-m", "benchmarks.scale", folder / "job.json")
        found = people_of(store.url, "long")
        scores = cluster_scores(
            [generator.characters[t] for t in found], list(map(str, found.values()))
        )
        STORES.mkdir(parents=True, exist_ok=True)
        page_mb = (STORES / f"{title}.html").write_bytes(store.read(layout.report("long"))) / 1e6
        figures = float(cost.output), cost.peak_gb, page_mb, scores.bcubed_f
        return [title, len(found), len(set(found.values())), *(round(x, 3) for x in figures)]

    growing, whole = (
        Generator(folder / name, "long", casia_weights(), CROPS) for name in ("growing", "whole")
    )
    rows = []
    for start, measured in ((1, 10), (11, 100)):
        for first in range(start, measured, UNMEASURED_BATCH):
            step("", growing, range(first, min(first + UNMEASURED_BATCH, measured)), measured=False)
        rows.append(step(f"adding episode {measured}", growing, range(measured, measured + 1)))
    rows.append(step("20 episodes at once", whole, range(20)))
    print_table(["", "Tubes", "People", "Seconds", "Peak GB", "Page MB", "B-cubed F"], rows)


if __name__ == "__main__":
    configure_prefect()
    if sys.argv[1:]:
        add(sys.argv[1])
    else:
        with tempfile.TemporaryDirectory() as temporary:
            main(Path(temporary))
