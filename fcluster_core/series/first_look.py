"""A first look: the cast of the start of some videos, worked out beside the store."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from fcluster_core.errors import VideoError
from fcluster_core.io.hashes import remembered_hash
from fcluster_core.io.inputs import find_inputs
from fcluster_core.io.urls import public_url
from fcluster_core.series.admit import Delivery, Outcome
from fcluster_core.series.choices import Choices
from fcluster_core.series.embed import embed_crops
from fcluster_core.series.faces import Searcher
from fcluster_core.series.prepare import Prepared, prepare
from fcluster_core.series.publish import RunOptions, publish
from fcluster_core.series.report import report_page
from fcluster_core.series.track import track_start
from fcluster_core.settings import DeviceName
from fcluster_core.store.detectors import detector_path
from fcluster_core.store.kinds import SeriesFile
from fcluster_core.store.manifest import Episode, Manifest, Recipe
from fcluster_core.store.migrations import read_tombstones
from fcluster_core.store.parquet import read_table
from fcluster_core.store.series import load_series
from fcluster_core.store.store import Store


@dataclass(frozen=True)
class FirstLook:
    """What was found. Its person ids mean nothing outside its report."""

    problems: list[Outcome]
    footage_s: float = 0
    people: Sequence[dict[str, Any]] = ()
    """Rows of `people`. Whoever resembles a person of the series has that one's name or id."""
    report: Path | None = None
    """It lies in a new temporary folder that only this user can read."""


def first_look(
    store: Store,
    series: str,
    videos: Sequence[str],
    first_s: float,
    choices: Choices,
    device: DeviceName,
    episode: str | None = None,
    people: int | None = None,
) -> FirstLook:
    """The store is only read: for the series' settings, its people, and whom it has forgotten."""
    store.check_series(series)
    head, inputs = store.head(series), find_inputs(videos, episode, (), ())
    problems = [_refusal(None, source, why) for source, why in inputs.refused]
    if not inputs.videos:
        return FirstLook(problems)
    prepared = prepare(store, head, choices, retrack=True, recluster=True)
    tombstones = read_tombstones(store, head)
    with tempfile.TemporaryDirectory(prefix="fcluster-") as folder:
        scratch, episodes = Store(folder), dict[str, Episode]()
        recipe = _copy_models(store, scratch, prepared)
        for name, url in inputs.videos.items():
            try:
                # Hashing reads the whole file, and here only a forgotten person needs it.
                sha256 = remembered_hash(url) if tombstones.key else name
                video = name, url, sha256, recipe.tracking, device
                forgotten = tombstones.applying_to(name, sha256)
                record = track_start(scratch, series, *video, forgotten, first_s)
            except (VideoError, OSError) as error:
                problems.append(_refusal(name, url, str(error)))
            else:
                episodes[name] = embed_crops(scratch, series, name, record, recipe, device)
        if not episodes:
            return FirstLook(problems)
        publish(scratch, series, Delivery(episodes=episodes), recipe, RunOptions(people), device)
        seen = scratch.require(series)
        names = _known_as(store, head, scratch, seen) if head else {}
        rows = read_table(scratch, seen.files[SeriesFile.PEOPLE]).to_pylist()
        page = report_page(scratch, seen, is_first_look=True)
    report = Path(tempfile.mkdtemp(prefix="fcluster-first-look-"), "report.html")
    report.write_text(page, "utf-8")
    footage_s = sum(record.video.duration_s for record in episodes.values() if record.video)
    named = [row | {"person_name": names.get(row["person_id"])} for row in rows]
    return FirstLook(problems, footage_s, named, report)


def _refusal(episode: str | None, source: str, why: str) -> Outcome:
    return Outcome(episode=episode, source=public_url(source), action="refused", note=why)


def _copy_models(store: Store, scratch: Store, prepared: Prepared) -> Recipe:
    """Return the recipe, less any metric of another series, which the scratch store lacks."""
    recipe = prepared.recipe
    if (path := detector_path(recipe.tracking)) and not prepared.detector:
        prepared = replace(prepared, detector=store.read(path))
    if recipe.weights_sha256 and not prepared.weights:
        prepared = replace(prepared, weights=store.read_weights(recipe.weights_sha256))
    prepared.keep_detector(scratch)
    prepared.keep_weights(scratch)
    clustering = recipe.clustering.model_copy(update={"metric_from": ""})
    return recipe.model_copy(update={"clustering": clustering})


def _known_as(store: Store, head: Manifest, scratch: Store, seen: Manifest) -> dict[str, str]:
    """For each person who was seen, the name or id of the series' person who is most like them."""
    known, new = load_series(store, head), load_series(scratch, seen)
    comparable = known.recipe.embedder_key == new.recipe.embedder_key
    if not (comparable and len(known.cast.tubes) and len(new.cast.tubes)):
        return {}
    rows = read_table(store, head.files[SeriesFile.PEOPLE]).to_pylist()
    labels = {row["person_id"]: row["person_name"] or row["person_id"] for row in rows}
    among_known, among_new, names = Searcher(store, known), Searcher(scratch, new), {}
    for person in among_new.gallery.people:
        alike = among_known.like_person(
            among_new.whole_face(person), among_known.likeness.people_match
        )
        if visible := [(similarity, other) for other, similarity in alike if other in labels]:
            names[person] = labels[max(visible)[1]]
    return names
