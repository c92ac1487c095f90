"""What the benchmarks share: measuring a command, scoring a store, and printing a table."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from fcluster.cli.runtime import configure_prefect
from fcluster_core.io.model_files import FOLDER_VARIABLE
from tests.support.places import CACHE, MODELS, SHARED

SETS = ("drama", "staged", "music")
STORES = CACHE / "benchmarks"
"""`main_job` leaves a store for each set here, whose tubes and embeddings the others reuse."""
FCLUSTER = (sys.executable, "-m", "fcluster")

configure_prefect()
os.environ.setdefault(FOLDER_VARIABLE, str(MODELS))


@dataclass(frozen=True)
class Cost:
    """`peak_gb` is the resident memory of the command and all its children, sampled each 0.2 s."""

    seconds: float
    peak_gb: float
    output: str


def measure(*command: object) -> Cost:
    """Run a command that must succeed."""
    started, peak = time.perf_counter(), 0
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        process = psutil.Popen(list(map(str, command)), stdout=output, stderr=errors)
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
            time.sleep(0.2)
        output.seek(0)
        errors.seek(0)
        if process.returncode:
            sys.exit(f"{command} failed:\n{errors.read()}")
        return Cost(time.perf_counter() - started, peak / 1e9, output.read())


def score(store: Path, name: str, *episodes: str, truth: Path | None = None) -> dict[str, float]:
    """The reference scorer's verdict on one of the sets."""
    truth = truth or SHARED / "bench" / name / "truth.csv"
    command = [sys.executable, "-B", SHARED / "tools/score.py", store, name, truth, *episodes]
    return json.loads(subprocess.check_output(command))


def stages_only(name: str, folder: Path, stores: Path = STORES) -> Path:
    """A new store that has a set's tubes and embeddings, and no revision."""
    if not (stores / name).exists():
        sys.exit("Run `python -m benchmarks.main_job` first.")
    published = ("episodes", "shots", "faces", "embeddings", "revisions", "files", "reports")
    return shutil.copytree(stores / name, folder, ignore=shutil.ignore_patterns(*published))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table, row by row as they come."""
    print("| " + " | ".join(header) + " |\n" + "|---" * len(header) + "|")
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print()
