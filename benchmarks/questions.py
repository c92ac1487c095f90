"""A simulated operator answers the top question of `review` truly, again and again.

usage: python -m benchmarks.questions [--answers N]

It works on copies of the stores that `main_job` left. A question about a face that has no label
cannot be answered. It is skipped, and the skips are counted apart. In the rows "and who", the
operator does not just say no, but picks the right person, as the app's "Someone else" allows.
"""

import argparse
import shutil
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from statistics import mode

import fcluster
from benchmarks.common import STORES, print_table, score
from fcluster_core.cast.review import asked_person
from fcluster_core.series import load_series
from fcluster_core.series.evaluate import tube_characters
from fcluster_core.store.store import Store
from tests.support.places import SHARED

SETS = ("drama", "music")
SCORED_EVERY = 5


def characters_of_tubes(name: str) -> dict[str, str]:
    store = Store(str(STORES / name))
    series = load_series(store, store.require(name))
    return tube_characters(store, series, str(SHARED / "bench" / name / "truth.csv"), [])


def answer(
    series: fcluster.Series, question: dict, of_tubes: dict[str, str], says_who: bool
) -> str:
    """A person is their commonest character. Returns "yes", "no" or "skipped"."""
    seen = defaultdict(list)
    for row in series.table("clusters").to_pylist():
        if row["tube_id"] in of_tubes:
            seen[row["person_id"]].append(of_tubes[row["tube_id"]])
    character = of_tubes | {person: mode(characters) for person, characters in seen.items()}
    first = question["tube_id"] or question["person_id"]
    second = asked_person(question)
    if first not in character or second not in character:
        return "skipped"
    is_yes = character[first] == character[second]
    others = [p for p in seen if p and p != first and character[p] == character[first]]
    if not (is_yes or (says_who and others)):
        series.apart(first, second)
        return "no"
    person = second if is_yes else max(others, key=lambda person: len(seen[person]))
    if question["kind"] == "merge":
        series.merge(first, person)
    elif question["kind"] == "tube" and is_yes:
        series.confirm(first)
    else:
        series.move(first, to=person)
    return "yes" if is_yes else "no"


def curve(
    folder: Path, name: str, answers: int, says_who: bool, tally: Counter[str]
) -> Iterator[float]:
    """B-cubed F before any answer, and then after every few."""
    store = shutil.copytree(STORES / name, folder / f"{name}-{says_who}")
    series, of_tubes, skipped = fcluster.open(store)[name], characters_of_tubes(name), set()
    for answered in range(answers + 1):
        if answered % SCORED_EVERY == 0:
            yield score(store, name)["bcubed_f"]
        for question in series.table("review").to_pylist() if answered < answers else []:
            if subject(question) not in skipped:
                tally[reply := answer(series, question, of_tubes, says_who)] += 1
                if reply != "skipped":
                    break
                skipped.add(subject(question))


def subject(question: dict) -> tuple[str, ...]:
    tube = question["tube_id"]
    return (tube,) if tube else (question["person_id"], question["other_person_id"])


def perfect(folder: Path, name: str) -> float:
    """B-cubed F with each labelled tube given to its character."""
    store = shutil.copytree(STORES / name, folder / f"{name}-perfect")
    series, tubes = fcluster.open(store)[name], defaultdict(list)
    for tube, character in characters_of_tubes(name).items():
        tubes[character].append(tube)
    for some in tubes.values():
        series.move(some, to="new")
    return score(store, name)["bcubed_f"]


def rows(folder: Path, answers: int) -> Iterator[list[object]]:
    ceilings = {name: perfect(folder, name) for name in SETS}
    for says_who, name in product((False, True), SETS):
        tally, best = Counter[str](), ceilings[name]
        scores = list(curve(folder, name, answers, says_who, tally))
        closed = (scores[-1] - scores[0]) / (best - scores[0])
        replies = "; ".join(str(tally[reply]) for reply in ("yes", "no", "skipped"))
        yield [name + ", and who" * says_who, *scores, best, f"{closed:.0%}", replies]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--answers", type=int, default=30)
    count = parser.parse_args().answers
    steps = map(str, range(0, count + 1, SCORED_EVERY))
    with tempfile.TemporaryDirectory() as temporary:
        header = ["Answers", *steps, "Perfect", "Gap closed", "Yes; no; skipped"]
        print_table(header, rows(Path(temporary), count))
