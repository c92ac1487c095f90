"""On the tubes that `main_job` left: episodes added one at a time, and what each step contributes.

usage: python -m benchmarks.clustering [--seeds N]
"""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import mean

from benchmarks.common import SETS, print_table, score, stages_only
from fcluster_core.choices import Choices
from tests.support.checks import people_of, rows
from tests.support.facenet_weights import casia_weights
from tests.support.places import SHARED

VARIANTS = {
    "default": {},
    "no adaptation": {"depth": "none"},
    "no mined negatives": {"mine_negatives": False},
    "no centre loss": {"centre_weight": 0},
    "no anchor loss": {"anchor_weight": 0},
}


def run(name: str, store: Path, videos: list[Path], **settings: object) -> float:
    """Run the main flow, and return the series' B-cubed F."""
    from flows.ingest import ingest

    choices = Choices(weights=str(casia_weights()), **settings)
    ingest(list(map(str, videos)), name, str(store), choices=choices, recluster=bool(settings))
    return score(store, name)["bcubed_f"]


def growth(name: str, folder: Path) -> list[object]:
    episodes = sorted((SHARED / "bench" / name).glob("*.mp4"))
    at_once = run(name, stages_only(name, folder / name / "at-once"), episodes)
    store, before, kept = stages_only(name, folder / name / "one-by-one"), {}, []
    for episode in episodes:
        one_by_one = run(name, store, [episode])
        after = people_of(store, name)
        current = {row["person_id"]: row["current_id"] for row in rows(store, name, "person_ids")}
        if before:
            kept.append(mean(after[tube] == current.get(was) for tube, was in before.items()))
        before = after
    return [name, at_once, one_by_one, f"{min(kept):.1%}"]


def variant(settings: dict[str, object], folder: Path, seeds: int) -> Iterator[str]:
    for name in SETS:
        store = stages_only(name, Path(tempfile.mkdtemp(dir=folder), name))
        scores = [
            run(name, store, [SHARED / "bench" / name], seed=s, **settings) for s in range(seeds)
        ]
        spread = f" ({min(scores):.3f} to {max(scores):.3f})" if seeds > 1 else ""
        yield f"{mean(scores):.3f}{spread}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    seeds = parser.parse_args().seeds
    with tempfile.TemporaryDirectory() as folder:
        header = ["Set", "F, all at once", "F, one at a time", "Ids kept, worst step"]
        print_table(header, (growth(name, Path(folder)) for name in SETS))
        variants = (
            [title, *variant(settings, Path(folder), seeds)] for title, settings in VARIANTS.items()
        )
        print_table(["Variant", *SETS], variants)


if __name__ == "__main__":
    main()
