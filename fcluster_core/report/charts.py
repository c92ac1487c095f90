"""The page's charts as geometry, bounded in size however long the series is."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fcluster_core.arrays import Bools, Floats, Ints

TIMELINE_STEPS = 400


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


def shared_scenes(scene_people: pa.Table, people: Sequence[str]) -> Ints:
    """For each pair of these people, the scenes that both are in."""
    who = pc.index_in(scene_people["person_id"], pa.array(people, pa.string()))
    rows = scene_people.select(["episode", "scene"]).append_column("who", who).drop_null()
    scenes = rows.group_by(["episode", "scene"]).aggregate([("who", "list")])["who_list"]
    present = np.zeros((len(scenes), len(people)), np.int64)
    present[pc.list_parent_indices(scenes).to_numpy(), pc.list_flatten(scenes).to_numpy()] = 1
    return present.T @ present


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
