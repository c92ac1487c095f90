"""The page's charts as geometry, bounded in size however long the series is."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from fcluster_core.arrays import Bools, Floats, Ints

TIMELINE_STEPS = 400
SCENE_S = 20
"""Two people share a scene when both appear within one such window, as in shot and reverse shot."""


@dataclass(frozen=True)
class Lane:
    """A line of a timeline, as an SVG path."""

    person_id: str
    path: str


def timeline(stretches: pa.Table, duration_s: float, steps: int = TIMELINE_STEPS) -> list[Lane]:
    """One episode's appearances: a lane for each person, by their screen time in it."""
    people = stretches["person_id"].combine_chunks().dictionary_encode()
    who, starts, ends = (
        people.indices.to_numpy(),
        stretches["start_s"].to_numpy(),
        stretches["end_s"].to_numpy(),
    )
    order = np.argsort(-np.bincount(who, ends - starts), kind="stable")

    def path(rows: Bools) -> str:
        edges = np.zeros(steps + 2)
        np.add.at(edges, (starts[rows] / duration_s * steps).astype(int), 1)
        np.add.at(edges, np.ceil(ends[rows] / duration_s * steps).astype(int), -1)
        turns = np.flatnonzero(np.diff(np.cumsum(edges) > 0, prepend=False)).reshape(-1, 2)
        return "".join(f"M{start} 1H{end}" for start, end in turns.tolist())

    return [Lane(people.dictionary[person].as_py(), path(who == person)) for person in order]


def shared_scenes(stretches: pa.Table, people: Sequence[str]) -> Ints:
    """For each pair of these people, the windows of `SCENE_S` seconds in which both appear."""
    stretches = stretches.append_column(
        "who", pc.index_in(stretches["person_id"], pa.array(people, pa.string()))
    ).drop_null()
    if not len(stretches):
        return np.zeros((len(people), len(people)), np.int64)
    first = (stretches["start_s"].to_numpy() // SCENE_S).astype(int)
    counts = np.maximum(1, np.ceil(stretches["end_s"].to_numpy() / SCENE_S).astype(int) - first)
    row = np.repeat(np.arange(len(first)), counts)
    window = first[row] + np.arange(len(row)) - (np.cumsum(counts) - counts)[row]
    episode = stretches["episode"].combine_chunks().dictionary_encode().indices.to_numpy()[row]
    scene = episode * (window.max() + 1) + window
    shape = len(people), scene.max() + 1
    present = sparse.csr_array(
        (np.ones(len(row), np.int64), (stretches["who"].to_numpy()[row], scene)), shape
    ).sign()
    return np.asarray((present @ present.T).toarray())


def scatter(
    points: Floats, people: Sequence[str | None], colours: Mapping[str, str]
) -> list[tuple[float, float, str]]:
    """Points in a square of side 100, each with its person. Coloured ones come last, on top."""
    spans = np.ptp(points, axis=0)
    fitted = 50 + 94 * (points - points.min(axis=0) - spans / 2) / max(spans.max(), 1e-9)
    dots = [
        (round(x, 1), round(y, 1), person)
        for (x, y), person in zip(fitted.tolist(), people, strict=True)
        if person
    ]
    return sorted(dots, key=lambda dot: dot[2] in colours)
