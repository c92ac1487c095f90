"""Suggestions of actors between two halves of drama, and for staged, which has none of them.

usage: python -m benchmarks.actors [--keep FOLDER]

drama's four episodes are split in each of the three ways. Each half in turn has the person with
most tubes of every character linked, and the other half gets suggestions.
"""

import argparse
import os
import shutil
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import fcluster
from benchmarks.common import print_table
from fcluster_core.evaluation.tracks import cover
from fcluster_core.evaluation.truth import parse_truth
from fcluster_core.series import load_series
from fcluster_core.series.suggest import suggest_actors
from fcluster_core.store.store import Store
from tests.support.facenet_weights import casia_weights
from tests.support.places import SHARED

SPLITS, LEADS, REPEATS = (("12", "34"), ("13", "24"), ("14", "23")), 6, 7
BENCH = SHARED / "bench"
TRUTH = parse_truth((BENCH / "drama/truth.csv").read_bytes(), "truth")


def make_store(store: Path) -> None:
    for half in (half for split in SPLITS for half in split):
        videos = [BENCH / f"drama/e0{n}.mp4" for n in half]
        fcluster.run(videos, series=half, store=store, weights=casia_weights())
    fcluster.run(BENCH / "staged", series="staged", store=store, weights=casia_weights())


def characters(series: fcluster.Series) -> dict[str, str]:
    """Each person's character by most of their tubes, the one with most tubes first."""
    episodes = series.table("episodes")["episode"].to_pylist()
    truth = [row for row in TRUTH if row.episode in episodes]
    covering = cover(truth, [(e, series.table("faces", episodes=e)) for e in episodes])
    of_tube = {t: r.character for r in truth if r.character for t in covering[r.episode, r.track]}
    votes = defaultdict(Counter)
    for row in series.table("clusters").to_pylist():
        if row["tube_id"] in of_tube:
            votes[row["person_id"]][of_tube[row["tube_id"]]] += 1
    people = series.table("people").sort_by([("tubes", "descending")])["person_id"].to_pylist()
    return {person: votes[person].most_common(1)[0][0] for person in people if votes[person]}


def largest(of_person: dict[str, str]) -> dict[str, str]:
    return {character: person for person, character in reversed(of_person.items())}


def suggestions(made: Path, folder: Path) -> Iterator[list[object]]:
    tracks = Counter(
        character for _, _, character in {(r.episode, r.track, r.character) for r in TRUTH}
    )
    leads = [character for character, _ in tracks.most_common() if character][:LEADS]
    for known, new in (pair for split in SPLITS for pair in (split, split[::-1])):
        store = fcluster.open(shutil.copytree(made, folder / known, copy_function=os.link))
        linked, truth = largest(characters(series := store[known])), characters(store[new])
        for character, person in linked.items():
            series.link(person, character)
        suggested = store[new].suggestions()
        firsts = {s.person_id: s for s in reversed(suggested)}
        shared = {p: c for c, p in largest(truth).items() if c in leads and c in linked}
        right = [
            firsts[p].similarity
            for p, c in shared.items()
            if p in firsts and firsts[p].actor_name == c
        ]
        somewhere = {s.actor_name for p, s in firsts.items() if truth.get(p) == s.actor_name}
        wrong = sum(truth.get(s.person_id, s.actor_name) != s.actor_name for s in suggested)
        strangers = Counter(s.actor_name in leads for s in store["staged"].suggestions())
        yield [
            f"{known} → {new}",
            f"{len(somewhere.intersection(shared.values()))} of {len(shared)}",
            f"{len(right)} of {len(shared)}",
            f"{min(right):.2f}",
            wrong,
            strangers[True],
            strangers[False],
        ]


def cost(made: Path, folder: Path) -> Iterator[list[object]]:
    """The time to suggest for one half, beside a generated series with 50 linked people."""
    from benchmarks.scale import history
    from tests.support.generated import Generator

    for episodes in (10, 50):
        path = shutil.copytree(made, folder / f"cost-{episodes}", copy_function=os.link)
        history(Generator(path, "long", casia_weights()), range(episodes))
        series, store = fcluster.open(path)["long"], Store(str(path))
        for person in series.table("people")["person_id"].to_pylist()[:50]:
            series.link(person, f"Actor {person}")
        half, taken = load_series(store, store.require("12")), []
        for _ in range(REPEATS):
            started = time.perf_counter()
            suggest_actors(store, "12", half)
            taken.append(time.perf_counter() - started)
        yield [episodes, f"{median(taken):.3f}"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, help="where to keep the series for the next time")
    with tempfile.TemporaryDirectory() as temporary:
        kept = parser.parse_args().keep or Path(temporary, "made")
        if not kept.exists():
            make_store(kept)
        header = ["Episodes", "Leads who are first", "For their largest person", "Least similarity"]
        header += ["Wrong suggestions", "Leads for staged", "Guests for staged"]
        print_table(header, suggestions(kept, Path(temporary)))
        print_table(["Episodes of the other series", "Seconds"], cost(kept, Path(temporary)))
