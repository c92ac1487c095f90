"""On the tubes that `main_job` left: seeds, episodes alone and one by one, and each step's worth.

usage: python -m benchmarks.clustering [--seeds N]
"""

import argparse
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from statistics import mean
from unittest import mock

import fcluster
from benchmarks.common import SETS, STORES, print_table, score, stages_only
from fcluster_core.clustering.adaptation import Adapter
from fcluster_core.embedding.facenet import FaceNet
from tests.support.checks import people_of, rows
from tests.support.facenet_weights import casia_weights
from tests.support.places import SHARED

VARIANTS = {
    "No adaptation": {"depth": "none"},
    "No mined negatives": {"mine_negatives": False},
    "With the centre loss": {"centre_weight": 1},
    "No verification": {"verify": False},
    "No anchor loss": {"anchor_weight": 0},
}


def without_whitening() -> AbstractContextManager[object]:
    return mock.patch.object(Adapter, "_whiten")


def run(name: str, store: Path, videos: list[Path], **settings: object) -> float:
    """Run, and return the series' B-cubed F."""
    fcluster.run(
        videos,
        series=name,
        store=store,
        recluster=bool(settings),
        **{"weights": casia_weights()} | settings,
    )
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


def spread(folder: Path, seeds: int, stores: Path = STORES, **settings: object) -> Iterator[str]:
    """F and purity on each set."""
    for name in SETS:
        scores = []
        for seed in range(seeds):  # each on a new store, since a series' ids guide its clustering
            store = stages_only(name, folder / "seed", stores)
            run(name, store, [SHARED / "bench" / name], seed=seed, **settings)
            scores.append(score(store, name))
            shutil.rmtree(store)
        f, purity = ([one[key] for one in scores] for key in ("bcubed_f", "purity"))
        yield from (f"{mean(f):.4f} ({min(f):.3f} to {max(f):.3f})", f"{mean(purity):.3f}")


def in_floats(stores: Path) -> Path:
    """Stores whose crops are embedded again, without the integers."""
    with (
        mock.patch.object(FaceNet, "_integers", property(lambda _: None)),
        mock.patch("fcluster_core.embedding.facenet.built", lambda _, build: build()),
    ):
        for name in SETS:
            for path in stages_only(name, stores / name).rglob("*.embeddings.parquet"):
                path.unlink()
            run(name, stores / name, [SHARED / "bench" / name])
    return stores


def variants(folder: Path, seeds: int) -> Iterator[list[str]]:
    """The defaults over all the seeds, and each change on the first."""
    yield [f"Default, {seeds} seeds", *spread(folder, seeds)]
    seeds = 1
    yield ["FaceNet in float32", *spread(folder, seeds, in_floats(folder / "floats"))]
    with without_whitening():
        yield ["No whitening", *spread(folder, seeds)]
    with mock.patch("fcluster_core.series.inputs.read_context", return_value=None):
        yield ["Faces alone", *spread(folder, seeds)]
    for title, settings in VARIANTS.items():
        yield [title, *spread(folder, seeds, **settings)]


def alone(name: str, episode: Path, folder: Path) -> list[object]:
    store = stages_only(name, folder / name / episode.stem)
    run(name, store, [episode])
    scores = score(store, name, episode.stem)
    keys = "bcubed_f", "purity", "tracks_found", "boxes_found"
    return [f"{name} {episode.stem}", *(scores[key] for key in keys)]


def main(folder: Path, seeds: int) -> None:
    header = ["", *(f"{name}, {what}" for name in SETS for what in ("F", "purity"))]
    print_table(header, variants(folder, seeds))
    episodes = ((n, e) for n in SETS for e in sorted(SHARED.glob(f"bench/{n}/*.mp4")))
    header = ["Alone", "F", "Purity", "Tracks found", "Boxes found"]
    print_table(header, (alone(*pair, folder) for pair in episodes))
    header = ["Set", "F, one at a time", "Ids kept, worst step"]
    several = (name for name in SETS if len(list(SHARED.glob(f"bench/{name}/*.mp4"))) > 1)
    print_table(header, (growth(name, folder) for name in several))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary), parser.parse_args().seeds)
