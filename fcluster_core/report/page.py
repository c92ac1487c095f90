"""The report: one self-contained page on a series."""

import base64
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from jinja2 import Environment, PackageLoader, StrictUndefined

from fcluster_core.arrays import Floats
from fcluster_core.cast.exemplars import best_tubes
from fcluster_core.cast.model import Cast, episodes_by_person, is_in
from fcluster_core.cast.review import asked_person
from fcluster_core.cast.tables import appearances, people
from fcluster_core.report import charts
from fcluster_core.report.colours import OTHERS, colours
from fcluster_core.store.manifest import Manifest
from fcluster_core.video.timecode import clock, moment

MAX_PEOPLE, MAX_HIDDEN, MAX_UNPLACED = 100, 20, 36
MAX_QUESTIONS = 30
MAX_THUMBNAILS, MAX_THUMBNAILS_EACH = 900, 48
MAX_TIMELINES = 200
MATRIX_PEOPLE = 10


@dataclass(frozen=True)
class ReportInputs:
    """What a page is made from."""

    manifest: Manifest
    cast: Cast
    review: pa.Table
    scene_people: pa.Table
    map_tubes: pa.ChunkedArray
    map_planes: Mapping[str, Floats]
    portraits: Callable[[Collection[str]], Mapping[str, bytes]]
    """Reads small JPEGs, by tube id."""


def stamp(manifest: Manifest) -> str:
    """How the page of a revision begins."""
    return f"<!doctype html><!-- revision {manifest.lineage[-1]} -->"


def render_page(
    inputs: ReportInputs, focus: Sequence[str] = (), is_first_look: bool = False
) -> str:
    """The page. With `focus`, all its thumbnails go to those people."""
    cast, manifest = inputs.cast, inputs.manifest
    stretches = appearances(cast)
    everyone = people(cast, stretches)
    order = everyone["person_id"].to_pylist()
    listed = list(focus) or [*order[:MAX_PEOPLE], *sorted(cast.hidden)[:MAX_HIDDEN]]
    review = inputs.review
    if focus:
        review = review.filter(
            pc.or_(is_in(review["person_id"], focus), is_in(review["other_person_id"], focus))
        )
    questions = review.slice(0, MAX_QUESTIONS).to_pylist()
    for row in questions:
        row["asked"] = asked_person(row)
    concerned = [
        person for row in questions for person in (row["person_id"], row["asked"]) if person
    ]
    doubts = cast.where(
        "tube_id", [row["tube_id"] for row in questions if row["tube_id"]]
    ).to_pylist()
    palette = colours(order)

    leads = order[:MATRIX_PEOPLE]
    tubes = cast.where("person_id", [*listed, *leads, *concerned])
    tubes = tubes.drop_columns(["seen_with", "shared_frames"])
    faces, counts = best_tubes(tubes)
    doubtful = _least_certain(
        tubes, listed, counts, MAX_THUMBNAILS if focus else MAX_THUMBNAILS_EACH
    )
    unplaced = cast.tubes.filter(pc.field("person_id").is_null())
    shown_unplaced = (
        unplaced.sort_by([("quality", "descending")]).slice(0, MAX_UNPLACED).to_pylist()
    )
    shown = [
        row["tube_id"] for rows in (shown_unplaced, doubts, *doubtful.values()) for row in rows
    ]
    portraits = inputs.portraits({*shown, *faces.values()})

    people_on_map = [
        p if p not in cast.hidden else None for p in cast.people_of(inputs.map_tubes).to_pylist()
    ]
    environment = Environment(
        loader=PackageLoader(__package__, "assets"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["clock"] = clock
    environment.globals["moment"] = lambda row: moment(
        row["start_s"], row["end_s"], manifest.episodes[row["episode"]].offset_s
    )
    return stamp(manifest) + environment.get_template("page.html").render(
        manifest=manifest,
        is_first_look=is_first_look,
        cast=cast,
        footage_s=sum(e.video.duration_s for e in manifest.episodes.values() if e.video),
        everyone={row["person_id"]: row for row in everyone.to_pylist()},
        listed=listed,
        counts=counts,
        episodes=episodes_by_person(tubes),
        faces=faces,
        doubtful=doubtful,
        unplaced=shown_unplaced,
        unplaced_count=len(unplaced),
        questions=questions,
        doubts={row["tube_id"]: row for row in doubts},
        review_count=len(review),
        timelines=_timelines(manifest, stretches),
        timeline_steps=charts.TIMELINE_STEPS,
        leads=leads,
        shared=charts.shared_scenes(inputs.scene_people, leads).tolist(),
        planes={
            title: charts.scatter(points, people_on_map, palette)
            for title, points in inputs.map_planes.items()
        },
        colour=lambda person: palette.get(person, OTHERS),
        title=lambda person: cast.names.get(person, person),
        picture=lambda tube: "data:image/jpeg;base64," + base64.b64encode(portraits[tube]).decode(),
    )


def _least_certain(
    tubes: pa.Table, listed: Sequence[str], counts: Mapping[str, int], most: int
) -> dict[str, list[dict[str, Any]]]:
    """Each person's least certain tubes, as many each as the page has room for."""
    each = next(
        n for n in range(most, -1, -1) if sum(min(n, counts[p]) for p in listed) <= MAX_THUMBNAILS
    )
    ranked = tubes.sort_by([("confidence", "ascending"), ("tube_id", "ascending")])
    return {p: ranked.filter(pc.field("person_id") == p).slice(0, each).to_pylist() for p in listed}


def _timelines(manifest: Manifest, stretches: pa.Table) -> dict[str, list[charts.Lane]]:
    return {
        name: charts.timeline(
            stretches.filter(pc.field("episode") == name), episode.video.duration_s
        )
        if episode.video
        else []
        for name, episode in list(manifest.episodes.items())[-MAX_TIMELINES:]
    }
