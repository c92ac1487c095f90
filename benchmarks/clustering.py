"""On the tubes that `main_job` left: seeds, episodes alone and one by one, and each step's worth.

usage: python -m benchmarks.clustering [--seeds N]
"""

import argparse
import shutil
import tempfile
from pathlib import Path
from statistics import mean

from benchmarks.common import SETS, print_table, score, stages_only
from fcluster_core.choices import Choices
from tests.support.checks import people_of, rows
from tests.support.facenet_weights import casia_weights
from tests.support.places import SHARED

VARIANTS = {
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
    store, before, kept = stages_only(name, folder / name / "one-by-one"), {}, []
    for episode in episodes:
        one_by_one = run(name, store, [episode])
        after = people_of(store, name)
        current = {row["person_id"]: row["current_id"] for row in rows(store, name, "person_ids")}
        if before:
            kept.append(mean(after[tube] == current.get(was) for tube, was in before.items()))
        before = after
    return [name, one_by_one, f"{min(kept):.1%}"]


def spread(name: str, folder: Path, seeds: int) -> list[object]:
    store = stages_only(name, folder / name / "seeds")
    scores = []
    for seed in range(seeds):
        run(name, store, [SHARED / "bench" / name], seed=seed)
        scores.append(score(store, name))
        shutil.rmtree(store)  # ids that a series has would guide the next clustering
        stages_only(name, store)
    columns = ([one[key] for one in scores] for key in ("bcubed_f", "purity"))
    return [name, *(f"{mean(c):.3f} ({min(c):.3f} to {max(c):.3f})" for c in columns)]


def alone(name: str, episode: Path, folder: Path) -> list[object]:
    store = stages_only(name, folder / name / episode.stem)
    run(name, store, [episode])
    scores = score(store, name, episode.stem)
    keys = "bcubed_f", "purity", "tracks_found", "boxes_found"
    return [f"{name} {episode.stem}", *(scores[key] for key in keys)]


def variant(title: str, folder: Path) -> list[object]:
    stores = {name: stages_only(name, folder / name / title) for name in SETS}
    settings = VARIANTS[title]
    return [title, *(run(n, s, [SHARED / "bench" / n], **settings) for n, s in stores.items())]


def main(folder: Path, seeds: int) -> None:
    print_table([f"{seeds} seeds", "F", "Purity"], (spread(name, folder, seeds) for name in SETS))
    episodes = ((n, e) for n in SETS for e in sorted(SHARED.glob(f"bench/{n}/*.mp4")))
    header = ["Alone", "F", "Purity", "Tracks found", "Boxes found"]
    print_table(header, (alone(*pair, folder) for pair in episodes))
    header = ["Set", "F, one at a time", "Ids kept, worst step"]
    print_table(header, (growth(name, folder) for name in SETS))
    print_table(["Variant", *SETS], (variant(title, folder) for title in VARIANTS))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary), parser.parse_args().seeds)
