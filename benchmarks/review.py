"""The review app on a series of 100 episodes and 100,000 tubes.

usage: python -m benchmarks.review [--s3] [--keep FOLDER]          (needs 3 GB of disk)

The tubes are generated. One in ten is doubtful and one in ten has no person, each with five
candidates. With --s3 the store is on a server on loopback, which shares this machine's cores.
"""

import argparse
import json
import os
import re
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from statistics import median, mode

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import fcluster
from benchmarks.common import print_table
from benchmarks.scale import history
from fcluster_core.cast.log import Correction
from fcluster_core.cast.model import CANDIDATES
from fcluster_core.series import Series, load_series
from fcluster_core.store import layout
from fcluster_core.store.commits import amend
from fcluster_core.store.store import Store
from tests.support.review import App, running_app

SERIES, EPISODES, ANSWERS, REPEATS = "long", 100, 40, 5
EARLIER_CORRECTIONS, LINKS = 2000, 10
ANSWER_EVERY_S, POLL_S = 1.0, 0.15


def with_doubts(series: Series) -> Series:
    cast, random = series.cast, np.random.default_rng(0)
    tubes, people = random.permutation(cast.tubes["tube_id"].to_pylist()).tolist(), [*cast.current]
    tenth = len(tubes) // 10
    doubtful, unplaced = tubes[:tenth], tubes[tenth : 2 * tenth]
    asked = np.repeat([*doubtful, *unplaced], 5)
    candidates = [asked, random.choice(people, len(asked)), random.exponential(size=len(asked))]
    merges = [(str(a), str(b), 0.1 * random.random()) for a, b in random.choice(people, (2000, 2))]
    cast = cast.with_values("confidence", {t: random.uniform(0.3, 0.9) for t in doubtful})
    sure = cast.placings("tube_id", tubes[-EARLIER_CORRECTIONS:]).items()
    log = (
        Correction(kind="confirm", time=datetime.now(UTC), person_id=was[0], tubes={tube: was})
        for tube, was in sure
    )
    cast = replace(
        cast.placed(dict.fromkeys(unplaced, (None, None))),
        candidates=pa.table(candidates, CANDIDATES.names).cast(CANDIDATES),
        likely_merges=tuple(merges),
        corrections=tuple(log),
    )
    return replace(series, cast=cast.settled())


def make_store(folder: Path) -> None:
    from tests.support.facenet_weights import casia_weights
    from tests.support.generated import Generator

    generator = Generator(folder, SERIES, casia_weights())
    history(generator, range(EPISODES))
    amend(generator.store, SERIES, with_doubts)
    series = fcluster.open(folder)[SERIES]
    for person in series.table("people")["person_id"].to_pylist()[:LINKS]:
        series.link(person, f"Actor {person}")


def seconds(work: Callable[..., object], *arguments: object, **options: object) -> float:
    started = time.perf_counter()
    work(*arguments, **options)
    return time.perf_counter() - started


def top_answer(app: App, number: int) -> tuple[str, dict]:
    """Yes and no in turn."""
    page = app.get("/questions").text
    action, order = re.findall(r"data-answer=\"(\w+)\" data-order='(.*?)'", page)[number % 2]
    return action, json.loads(order)


def wait_for_tables(store: Store, corrections: int) -> None:
    """Until a revision has that many corrections, and the last public table is copied from it."""
    revision, entries = 0, -1
    while entries < corrections:
        if store.revisions(SERIES)[-1] == revision:
            time.sleep(POLL_S)
            continue
        head = store.require(SERIES)
        revision, entries = head.revision, len(json.loads(store.read(head.files["corrections"])))
    while True:
        file = pa.BufferReader(store.read(layout.public("roles", SERIES)))
        if pq.ParquetFile(file).read(["revision"])["revision"][0].as_py() >= revision:
            return
        time.sleep(POLL_S)


def times(app: App, store: Store) -> Iterator[tuple[str, list[float]]]:
    yield "The first page after the start", [seconds(app.get, "/cast")]
    cast = load_series(store, store.require(SERIES)).cast
    lead = mode(cast.tubes["person_id"].drop_null().to_pylist())
    tube = cast.tubes["tube_id"][len(cast.tubes) // 2].as_py()
    pages = {
        "Cast": ("/cast", {}),
        "Person, the lead": ("/person", {"id": lead, "page": 50}),
        "Clips without a person": ("/person", {}),
        "Questions": ("/questions", {}),
        "Player": ("/player", {"clip": tube}),
        "Actors": ("/actors", {}),
        "Export": ("/export", {}),
        "History": ("/history", {}),
    }
    made = EARLIER_CORRECTIONS + LINKS
    for title, (path, query) in pages.items():
        # Each is asked for right after a correction: nothing is cached.
        taken = []
        for _ in range(REPEATS):
            app.do(*top_answer(app, made := made + 1))
            taken.append(seconds(app.get, path, **query))
            wait_for_tables(store, made)
        yield f"Page: {title}", taken

    acknowledged, following, published = [], [], []
    answer = top_answer(app, made)
    with ThreadPoolExecutor(1) as watcher:
        for _ in range(ANSWERS):
            started, made = time.perf_counter(), made + 1
            acknowledged.append(seconds(app.do, *answer))
            published.append(watcher.submit(_published_after, store, made, started))
            following.append(-time.perf_counter())
            answer = top_answer(app, made)
            following[-1] += time.perf_counter()
            time.sleep(max(0, started + ANSWER_EVERY_S - time.perf_counter()))
    yield "An answer a second: acknowledged", acknowledged
    yield "An answer a second: the page of questions", following
    yield "An answer a second: in the public tables", [wait.result() for wait in published]

    app.do(*answer)
    app.kill()
    with running_app(store.url, SERIES):
        yield (
            "Killed after an answer: restarted, and in the tables",
            [seconds(wait_for_tables, store, made + 1)],
        )


def _published_after(store: Store, corrections: int, started: float) -> float:
    wait_for_tables(store, corrections)
    return time.perf_counter() - started


def main(folder: Path, kept: Path, on_s3: bool) -> None:
    if not kept.exists():
        make_store(kept)
    url = str(shutil.copytree(kept, folder / "store", copy_function=os.link))
    with ExitStack() as stack:
        if on_s3:
            url = _upload(kept, stack, folder)
        app = stack.enter_context(running_app(url, SERIES))
        rows = ([what, f"{median(s):.2f}", f"{max(s):.2f}"] for what, s in times(app, Store(url)))
        print_table(["Seconds", "Median", "Most"], rows)


def _upload(store: Path, stack: ExitStack, folder: Path) -> str:
    from tests.support.s3 import S3Server

    (folder / "s3").mkdir()
    server = S3Server(folder / "s3")
    os.environ.update(server.variables)
    server.start()
    stack.callback(server.stop)
    url = server.folder()
    for path in store.rglob("*"):
        if path.is_file() and "embeddings" not in (name := str(path.relative_to(store))):
            server.put(f"{url}/{name}", path.read_bytes())
    return url


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--s3", action="store_true")
    parser.add_argument("--keep", type=Path, help="where to keep the series for the next time")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary), given.keep or Path(temporary, "made"), given.s3)
