"""A long series of generated embeddings: episode 100 against episode 10, and 20,000 tubes at once.

usage: python -m benchmarks.scale          (needs 5 GB of disk)

Each measured step is a process of its own. Its time is that of the clustering flow and the report,
without start-up, which would flatter the ratio. To save time, the episodes up to two before a
measured one are written with their true people; the one before it is clustered for real.
"""

import json
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from benchmarks.common import STORES, measure, print_table
from fcluster_core.series import Series
from fcluster_core.store import layout
from fcluster_core.store.commits import commit
from fcluster_core.store.manifest import Recipe
from fcluster_core.store.parquet import read_table
from fcluster_core.store.store import Store
from tests.support.checks import rows

if TYPE_CHECKING:
    from tests.support.generated import Generator

TUBES, CROPS, LEADS, GUESTS, LEAD_SHARE = 1000, 6, 10, 20, 0.7


def script(episode: int) -> list[list[str]]:
    """Shots of two people each: leads who always recur, and guests who never do."""
    cast = [f"lead{n}" for n in range(LEADS)] + [f"guest{episode}-{n}" for n in range(GUESTS)]
    billing = 1 / np.arange(2, LEADS + 2)
    shares = np.r_[LEAD_SHARE * billing / billing.sum(), np.full(GUESTS, (1 - LEAD_SHARE) / GUESTS)]
    random = np.random.default_rng(episode)
    return [random.choice(cast, 2, replace=False, p=shares).tolist() for _ in range(TUBES // 2)]


def add(job_path: str) -> None:
    """Add the episodes of a job file to the series, write the report, and print the seconds."""
    from fcluster_core.runtime.device import choose_device
    from fcluster_core.series.admit import Delivery
    from fcluster_core.series.publish import RunOptions, publish
    from fcluster_core.series.report import write_report
    from fcluster_core.store.models import load_embedder

    job = json.loads(Path(job_path).read_text())
    store, recipe = Store(job["store"]), Recipe(**job["recipe"])
    load_embedder(store, recipe, choose_device("auto"))
    started = time.perf_counter()
    publish(store, "long", Delivery(episodes=job["episodes"]), recipe, RunOptions(), "auto")
    write_report(store, "long")
    print(time.perf_counter() - started)


def history(generator: "Generator", numbers: range) -> None:
    """Add episodes with their true people."""
    records = {f"e{n:03}": generator.episode(f"e{n:03}", script(n)) for n in numbers}

    def change(before: Series | None) -> Series:
        series = before or Series(generator.recipe)
        old = dict(
            zip(
                *series.cast.tubes.select(["tube_id", "person_id"]).to_pydict().values(),
                strict=True,
            )
        )
        people = {generator.characters[tube]: person for tube, person in old.items()}
        new = pa.concat_tables(
            read_table(generator.store, r.files["tubes"]) for r in records.values()
        )
        placings = {}
        for tube in new["tube_id"].to_pylist():
            placings[tube] = (
                people.setdefault(generator.characters[tube], series.cast.new_id(tube)),
                0.99,
            )
        current = series.cast.current | {person: person for person in people.values()}
        cast = replace(
            series.cast, tubes=pa.concat_tables([series.cast.tubes, new]), current=current
        )
        cast = cast.placed(placings).with_values("quality", dict.fromkeys(placings, 1.0))
        return replace(series, cast=cast, episodes=series.episodes | records)

    commit(generator.store, "long", change)


def step(title: str, generator: "Generator", numbers: range, folder: Path) -> list[object]:
    """Add episodes in a process of their own, and return a row of the table."""
    from fcluster_core.evaluation.metrics import cluster_scores

    store = generator.store
    episodes = {f"e{n:03}": generator.episode(f"e{n:03}", script(n)).model_dump() for n in numbers}
    job = {"store": store.url, "recipe": generator.recipe.model_dump(), "episodes": episodes}
    (folder / "job.json").write_text(json.dumps(job))
    cost = measure(sys.executable, "-m", "benchmarks.scale", folder / "job.json")
    clusters = rows(store.url, "long", "clusters")
    new = [
        (generator.characters[r["tube_id"]], str(r["person_id"]))
        for r in clusters
        if r["episode"] in episodes
    ]
    page_mb = (STORES / "long.html").write_bytes(store.read(layout.report("long"))) / 1e6
    figures = (
        float(cost.output),
        cost.peak_gb,
        page_mb,
        cluster_scores(*zip(*new, strict=True)).bcubed_f,
    )
    return [
        title,
        len(clusters),
        len({r["person_id"] for r in clusters}),
        *(round(x, 2) for x in figures),
    ]


def steps(folder: Path) -> Iterator[list[object]]:
    from tests.support.facenet_weights import casia_weights
    from tests.support.generated import Generator

    whole, growing = (
        Generator(folder / name, "long", casia_weights(), CROPS) for name in ("whole", "growing")
    )
    yield step("20 episodes at once", whole, range(20), folder)
    for start, measured in ((1, 10), (11, 100)):
        history(growing, range(start, measured - 1))
        step("", growing, range(measured - 1, measured), folder)
        yield step(f"Adding episode {measured}", growing, range(measured, measured + 1), folder)


def main(folder: Path) -> None:
    STORES.mkdir(parents=True, exist_ok=True)
    print_table(
        ["", "Tubes", "People", "Seconds", "Peak GB", "Page MB", "F of the new tubes"],
        steps(folder),
    )


if __name__ == "__main__":
    if sys.argv[1:]:
        add(sys.argv[1])
    else:
        with tempfile.TemporaryDirectory() as temporary:
            main(Path(temporary))
