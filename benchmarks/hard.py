"""Harder cases than the sets as they are, after `main_job`.

usage: python -m benchmarks.hard [look-alikes] [onnx] [degraded]
"""

import csv
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch

import fcluster
from benchmarks.clustering import run
from benchmarks.common import STORES, print_table, score, stages_only
from benchmarks.verification import labelled
from fcluster_core.cast.binding import constraints
from fcluster_core.cast.model import by_episode
from fcluster_core.clustering.evidence import Evidence
from fcluster_core.clustering.joint import JointClustering
from fcluster_core.clustering.linkage import centres
from fcluster_core.series.compare import read_faces
from fcluster_core.settings import ClusteringSettings
from fcluster_core.store.episodes import read_embedded
from fcluster_core.store.models import load_embedder
from tests.support.facenet_weights import casia_weights
from tests.support.places import MODELS, SHARED

PAIRS, MIN_TUBES = 10, 8
CUTS = (0.5, 0.55, 0.6, 0.65, 0.7, 0.75, 0.8)
DEGRADED = {
    "A quarter of the size": ("scale=320:180,pad=1280:720:480:270", 0.25, (480, 270)),
    "Dark and noisy": (
        "scale=640:360,eq=gamma=0.6:contrast=0.8:brightness=-0.06,noise=alls=5:allf=t",
        0.5,
        (0, 0),
    ),
    "Blurred": ("scale=640:360,gblur=sigma=2.5", 0.5, (0, 0)),
}
"""FFmpeg's filter, and the scale and shift that it gives a box."""


def look_alikes(_: Path) -> None:
    """Each similar pair of staged is clustered with two others, and never shares the screen."""
    store, series, characters = labelled(STORES / "staged", "staged")
    embedder = load_embedder(store, series.recipe, torch.device("cpu"))
    ids, faces = read_faces(store, series, characters, embedder)
    names, truth = np.unique([characters[tube] for tube in ids], return_inverse=True)
    means, sizes = centres(faces.means, truth)
    large = sizes >= MIN_TUBES
    likeness = np.triu(means @ means.T, 1) * np.outer(large, large)

    def are_joined(pair: np.ndarray, centre_weight: float) -> bool:
        others = [n for n in np.argsort(-sizes) if n not in pair][:2]
        chosen = [tube for tube in ids if characters[tube] in names[[*pair, *others]]]
        tubes = by_episode(series.cast.where("tube_id", chosen))
        wanted = [(series.episodes[episode], some) for episode, some in tubes.items()]
        order, tube_of_crop, stored = read_embedded(store, wanted)
        who = np.searchsorted(names, [characters[tube] for tube in order])
        apart, *known = constraints(series.cast, order, {}, 3)
        apart = apart[~np.isin(who[apart], pair).all(axis=1)]
        evidence = Evidence(tube_of_crop, stored.quality, apart, *known, embedder.prior)
        settings = ClusteringSettings(centre_weight=centre_weight)
        trainable = embedder.trainable(settings.depth, stored, list)
        labels = JointClustering(trainable, evidence, settings).run().labels
        return len({np.bincount(labels[who == one]).argmax() for one in pair}) == 1

    nearest = np.column_stack(np.divmod(np.argsort(-likeness.ravel())[:PAIRS], len(names)))
    rows = (
        [f"{likeness[*pair]:.2f}", sizes[pair].astype(int), *(are_joined(pair, w) for w in (0, 1))]
        for pair in nearest
    )
    print_table(["Mean cosine", "Tubes", "Joined", "Joined, with the centre loss"], rows)


def onnx(folder: Path) -> None:
    """MobileFaceNet on staged: the measured cut against fixed ones."""
    videos, weights = [SHARED / "bench/staged"], MODELS / "mobilefacenet.onnx"
    store = stages_only("staged", folder / "onnx/staged")
    results = [run("staged", store, videos, weights=weights)]
    for cut in CUTS:
        fresh = stages_only("staged", folder / "cut", store.parent)
        results.append(run("staged", fresh, videos, weights=weights, cut=cut))
        shutil.rmtree(fresh)
    print_table(["Default", *map(str, CUTS)], [results])


def degraded(folder: Path) -> None:
    """drama, made worse."""

    def rows() -> Iterator[list[object]]:
        for number, (title, (filters, scale, shift)) in enumerate(DEGRADED.items()):
            (videos := folder / str(number)).mkdir()
            for source in sorted(SHARED.glob("bench/drama/*.mp4")):
                options = "-vf", filters, "-fps_mode", "passthrough", "-preset", "ultrafast"
                command = "ffmpeg", "-v", "error", "-i", source, "-an", *options, "-crf", "22"
                subprocess.run([*command, videos / source.name], check=True)
            store, truth = folder / f"store{number}", folder / f"truth{number}.csv"
            fcluster.run(videos, series="drama", store=store, weights=casia_weights())
            _move_boxes(SHARED / "bench/drama/truth.csv", truth, scale, shift)
            scores = score(store, "drama", truth=truth)
            yield [title, *(scores[key] for key in ("bcubed_f", "purity", "tracks_found"))]

    print_table(["drama", "F", "Purity", "Tracks found"], rows())


def _move_boxes(source: Path, path: Path, scale: float, shift: tuple[int, int]) -> None:
    header, *rows = csv.reader(source.read_text().splitlines())
    for row in rows:
        row[3:7] = np.array(row[3:7], float) * scale + np.tile(shift, 2)
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([header, *rows])


if __name__ == "__main__":
    parts = {"look-alikes": look_alikes, "onnx": onnx, "degraded": degraded}
    with tempfile.TemporaryDirectory() as temporary:
        for part in sys.argv[1:] or parts:
            parts[part](Path(temporary))
