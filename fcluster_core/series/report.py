"""Gather a series' report from the store."""

from collections.abc import Collection, Sequence
from functools import partial
from pathlib import Path

import pyarrow as pa

from fcluster_core.cast.model import by_episode
from fcluster_core.report.page import ReportInputs, render_page, stamp
from fcluster_core.runtime.cores import map_ahead
from fcluster_core.series.outputs import Outputs
from fcluster_core.store import layout
from fcluster_core.store.episodes import read_portraits
from fcluster_core.store.kinds import SeriesFile
from fcluster_core.store.manifest import Manifest
from fcluster_core.store.parquet import read_table, to_matrix
from fcluster_core.store.reader import read_public
from fcluster_core.store.series import Series, load_series
from fcluster_core.store.store import Store

_PLANES = {"before": "Before adaptation (PCA)", "after": "After (PCA)", "tsne": "After (t-SNE)"}


def report_page(
    store: Store, manifest: Manifest, focus: Sequence[str] = (), is_first_look: bool = False
) -> str:
    """The page of one revision. `focus` are people, by id or name."""
    series = load_series(store, manifest)
    cast = series.cast
    people = list(dict.fromkeys(map(cast.person, focus)))
    review = read_table(store, manifest.files[SeriesFile.REVIEW])
    map_tubes, planes = pa.chunked_array([], pa.string()), {}
    if SeriesFile.MAP in manifest.files:
        table = read_table(store, manifest.files[SeriesFile.MAP])
        map_tubes, planes = (
            table["tube_id"],
            {title: to_matrix(table[c]) for c, title in _PLANES.items()},
        )

    portraits = partial(portraits_of, store, series)
    in_scenes = read_public(store, manifest, "scene_people")
    inputs = ReportInputs(manifest, cast, review, in_scenes, map_tubes, planes, portraits)
    return render_page(inputs, people, is_first_look)


def portraits_of(store: Store, series: Series, tubes: Collection[str]) -> dict[str, bytes]:
    """A small JPEG of each of these tubes."""
    wanted = by_episode(series.cast.where("tube_id", tubes)).items()
    found = map_ahead(lambda pair: read_portraits(store, series.episodes[pair[0]], pair[1]), wanted)
    return {tube: jpeg for some in found for tube, jpeg in some.items()}


def save_report(
    outputs: Outputs, manifest: Manifest, output: Path, focus: Sequence[str] = ()
) -> None:
    """Write a revision's page to a file outside the store."""
    outputs.write({str(output): report_page(outputs.store, manifest, focus).encode()})


def write_report(store: Store, series: str, *, only_if_stale: bool = False) -> str:
    """Put the newest revision's page in the store, and return where."""
    path, head = layout.report(series), store.require(series)
    if only_if_stale and store.exists(path):
        with store.open(path) as file:
            if file.read(len(stamp(head))) == stamp(head).encode():
                return store.location(path)
    while True:  # a page of an older revision could show someone who has been forgotten since
        try:
            store.write(path, report_page(store, head).encode())
        except FileNotFoundError:
            if store.require(series) == head:
                raise
        written, head = head, store.require(series)
        if head == written:
            return store.location(path)
