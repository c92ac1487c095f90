"""Telling the Prefect server of a revision: an event for machines, and the cast for operators."""

import re
from contextlib import suppress
from uuid import NAMESPACE_URL, uuid5

import pyarrow.compute as pc
from prefect import get_client
from prefect.artifacts import create_markdown_artifact
from prefect.client.base import ServerType, determine_server_type
from prefect.client.schemas.filters import ArtifactFilter, ArtifactFilterKey
from prefect.client.schemas.sorting import ArtifactSort
from prefect.events import emit_event
from prefect.exceptions import ObjectNotFound
from prefect.settings import get_current_settings

from fcluster_core.cast.exemplars import best_tubes
from fcluster_core.fingerprint import fingerprint
from fcluster_core.report.markdown import MAX_PEOPLE, cast_markdown
from fcluster_core.series import load_series
from fcluster_core.series.report import portraits_of
from fcluster_core.store.kinds import SeriesFile
from fcluster_core.store.manifest import Manifest
from fcluster_core.store.parquet import read_table
from fcluster_core.store.store import Store
from fcluster_tasks.context import is_watched, worker_settings

PUBLISHED = "fcluster.series.published"
_ERASURES = ["person_forgotten", "episode_removed"]


def emit_published(store: Store, manifest: Manifest) -> None:
    """Send the event of a revision."""
    emit_revision(store, manifest.series, manifest.revision, manifest.lineage[-1])


def emit_revision(store: Store, series: str, revision: int, key: str) -> None:
    """`key` is the revision's random id. Its event has one id, however often it is sent."""
    if not is_watched():
        return
    emit_event(
        PUBLISHED,
        resource={
            "prefect.resource.id": f"fcluster.series.{_key(store, series)}",
            "prefect.resource.name": series,
        },
        payload={"store": store.location(), "series": series, "revision": revision},
        id=uuid5(NAMESPACE_URL, f"{store.location()}#{revision}-{key}"),
    )


def show_cast(store: Store, series: str) -> None:
    """Attach the newest cast to this run, and delete those from before somebody was erased."""
    if not is_watched():
        return
    key, head = f"cast-{_key(store, series)}", store.require(series)
    while True:
        try:
            markdown = _markdown(store, head)
            create_markdown_artifact(markdown, key, f"Revision {head.revision}")
        except FileNotFoundError:
            if store.require(series) == head:
                raise
        shown, head = head, store.require(series)
        if head == shown:
            break
    erasures = read_table(store, head.files[SeriesFile.CHANGES]).filter(
        pc.field("kind").isin(_ERASURES)
    )
    if len(erasures):
        _delete_before(key, pc.max(erasures["revision"]).as_py())


def portraits_allowed() -> bool:
    """Faces go only to a server of the user's own, and only unless FCLUSTER_PORTRAITS is false."""
    workspace = "/accounts/" in (get_current_settings().api.url or "")  # Cloud, at any address
    wanted = worker_settings().portraits
    return wanted and determine_server_type() is ServerType.SERVER and not workspace


def _key(store: Store, series: str) -> str:
    """Prefect allows only small letters, digits and dashes."""
    words = re.findall("[a-z0-9]+", series.lower()[:40])
    return "-".join([*words, fingerprint(store.location(), series, length=8)])


def _markdown(store: Store, head: Manifest) -> str:
    people = read_table(store, head.files[SeriesFile.PEOPLE]).to_pylist()
    series, portraits = load_series(store, head), {}
    if people and portraits_allowed():
        shown = [row["person_id"] for row in people[:MAX_PEOPLE]]
        tubes, _ = best_tubes(series.cast.where("person_id", shown))
        jpegs = portraits_of(store, series, list(tubes.values()))
        portraits = {person: jpegs[tube] for person, tube in tubes.items()}
    return cast_markdown(
        head, people, series.cast.numbered, portraits, worker_settings().review_url
    )


def _delete_before(key: str, revision: int) -> None:
    of_key, kept = ArtifactFilter(key=ArtifactFilterKey(any_=[key])), 0
    with get_client(sync_client=True) as client:
        while page := client.read_artifacts(
            artifact_filter=of_key, sort=ArtifactSort.CREATED_DESC, offset=kept
        ):
            for artifact in page:
                if int(str(artifact.description).split()[-1]) >= revision:
                    kept += 1
                    continue
                with suppress(ObjectNotFound):
                    client.delete_artifact(artifact.id)
