"""kill -9 at seeded moments across a whole command, and a disk that really fills.

usage: python -m benchmarks.faults [--kills N] [--small-disk FOLDER]

Each kill takes the command and its child processes. FOLDER is on a file system of about 100 MB,
such as a tmpfs, which this fills.
"""

import argparse
import os
import random
import shutil
import signal
import tempfile
import time
from contextlib import redirect_stdout, suppress
from pathlib import Path

from benchmarks.common import FCLUSTER, measure
from fcluster_core.demo.photographs import load_photographs
from fcluster_core.demo.staging import Stage
from fcluster_core.store.store import Store
from tests.support.checks import assert_tables_agree, snapshot
from tests.support.faults import contents, interrupt, read_throughout, start
from tests.support.places import CACHE


class Job:
    """Adding a second episode to a series."""

    def __init__(self, folder: Path) -> None:
        photographs = load_photographs(CACHE / "fcluster").values()
        stage, self.before = Stage(dict(zip("abcd", photographs, strict=False))), folder / "before"
        first = stage.film(folder / "e1.mp4", ["ab", "a", "bc"], 15)
        self.video = stage.film(folder / "e2.mp4", ["ad", "b", "cd"], 15)
        measure(*FCLUSTER, "run", first, "--series", "s", "--store", self.before, "--model", "lbp")
        after = shutil.copytree(self.before, folder / "after")
        started = time.time()
        self.seconds = measure(*FCLUSTER, *self.words(after)).seconds
        written = sorted(t / 1e9 - started for t in snapshot(after).values() if t / 1e9 > started)
        self.first_write_s, self.expected = written[0], contents(after, "s")

    def words(self, store: Path) -> list[object]:
        return ["run", self.video, "--series", "s", "--store", store]

    def rerun(self, store: Path) -> None:
        """In this process, to save the start-up."""
        from fcluster_flows.ingest import ingest

        with redirect_stdout(None):
            ingest([str(self.video)], "s", str(store))
        assert contents(store, "s") == self.expected
        assert_tables_agree(store, "s")


def kills(job: Job, folder: Path, count: int) -> None:
    """Two fall in the start-up, and the rest evenly from shortly before the first write."""
    chance, begin_s = random.Random(0), job.first_write_s - 0.5
    moments = [chance.uniform(0, begin_s) for _ in range(2)]
    step_s = (job.seconds - begin_s) / (count - 2)
    moments += [begin_s + step_s * (n + chance.random()) for n in range(count - 2)]
    for n, moment in enumerate(moments):
        store = shutil.copytree(job.before, folder / f"kill-{n}")
        with read_throughout(store, "s"):
            process = start(job.words(store), os.environ)
            time.sleep(moment)
            interrupt(process, signal.SIGKILL)
        new = len(snapshot(store)) - len(snapshot(job.before))
        revision = Store(str(store)).require("s").revision
        job.rerun(store)
        print(
            f"At {moment:4.1f} s: status {process.returncode}, {new} new files, "
            f"revision {revision}; the rerun gave the same tables",
            flush=True,
        )


def full_disk(job: Job, disk: Path) -> None:
    for room in (0, 300_000, 3_000_000):
        with tempfile.TemporaryDirectory(dir=disk) as folder:
            store, filler = shutil.copytree(job.before, Path(folder, "s")), Path(folder, "filler")
            with suppress(OSError):
                filler.write_bytes(bytes(shutil.disk_usage(disk).free - room))
            with read_throughout(store, "s"):
                process = start(job.words(store), os.environ)
                said = process.communicate()[0]
            assert (process.returncode, "is full" in said) == (1, True), said
            filler.unlink()
            job.rerun(store)
        print(f"With {room:,} bytes free: refused, and the rerun gave the same tables", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--small-disk", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        adding = Job(Path(temporary))
        if options.small_disk:
            full_disk(adding, options.small_disk)
        if options.kills:
            kills(adding, Path(temporary), options.kills)
