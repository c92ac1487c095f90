"""Scene boundaries on generated episodes, through the whole pipeline.

usage: python -m benchmarks.scenes

Each kind of place has four episodes of nine scenes. A boundary counts only on the very cut.
"""

import tempfile
from collections import Counter
from pathlib import Path

import pyarrow.compute as pc

import fcluster
from benchmarks.common import print_table
from fcluster_core.demo.photographs import load_photographs
from fcluster_core.io.cache import cache_folder
from tests.support.facenet_weights import casia_weights
from tests.support.scenes import CHANGES, PLACES, boundary_f, film, first_shots, plan_episode

SHOT_FRAMES, RATE, EPISODES, CHARACTERS = 25, 25, 4, "abcdefgh"


def row(title: str, episodes: list[tuple[list, list[int]]]) -> list[object]:
    pairs = [(first_shots(planned), found) for planned, found in episodes]
    boundaries = [
        (planned[s].change, s in found)
        for planned, found in episodes
        for s in first_shots(planned)[1:]
    ]
    counts, hits = (
        Counter(change for change, _ in boundaries),
        Counter(c for c, hit in boundaries if hit),
    )
    false = sum(len(set(found) - set(true)) for true, found in pairs)
    return [
        title,
        f"{boundary_f(pairs):.2f}",
        *(f"{hits[c]} of {counts[c]}" for c in CHANGES),
        false,
    ]


def main(folder: Path) -> None:
    photographs = dict(zip(CHARACTERS, load_photographs(cache_folder()).values(), strict=False))
    (folder / "videos").mkdir()
    plans = {
        (kind, f"{kind} {n}"): plan_episode(EPISODES * number + n, CHARACTERS, kind)
        for number, kind in enumerate(PLACES)
        for n in range(EPISODES)
    }
    for (_, name), planned in plans.items():
        film(folder / f"videos/{name}.mp4", planned, photographs, SHOT_FRAMES)
    fcluster.run(folder / "videos", series="s", store=folder / "store", weights=casia_weights())
    scenes = fcluster.open(folder / "store")["s"].table("scenes")
    results = {}
    for (kind, name), planned in plans.items():
        starts_s = scenes.filter(pc.field("episode") == name)["start_s"].to_pylist()
        found = [round(start_s * RATE / SHOT_FRAMES) for start_s in starts_s]
        results.setdefault(kind, []).append((planned, found))
    results["All"] = [episode for some in results.values() for episode in some]
    header = ["Places", "Boundary F", "New place", "New cast", "Both new", "False"]
    print_table(header, (row(*pair) for pair in results.items()))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
