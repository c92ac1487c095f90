"""The main flow: videos in, people out."""

from prefect import flow, get_run_logger
from pydantic import BaseModel, PositiveInt

from fcluster_core.choices import Choices
from fcluster_core.errors import FclusterError
from fcluster_core.intake import Outcome, admit
from fcluster_core.settings import DeviceName
from fcluster_core.sources import find_inputs, hash_source, public_url
from fcluster_core.store.commits import tidy
from fcluster_core.store.layout import check_name
from fcluster_core.store.manifest import Episode, Manifest, footage
from fcluster_core.store.store import Store
from flows.cluster import cluster_series
from flows.episode import embed_episode, track_episode
from tasks.prepare import Prepared, prepare
from tasks.report import write_report
from tasks.track import tracking_key


class Ingested(BaseModel):
    """What a run did. `revision` is None if the series still has none."""

    series: str
    outcomes: list[Outcome]
    passed_over: int
    revision: int | None = None
    changed: bool = False
    unmatched: list[str] = []
    report: str | None = None

    @property
    def all_failed(self) -> bool:
        """Whether there were inputs, and every one was refused or failed."""
        return bool(self.outcomes) and all(outcome.is_problem for outcome in self.outcomes)


@flow(name="ingest", flow_run_name="ingest {series}")
def ingest(
    videos: list[str],
    series: str,
    store: str,
    choices: Choices | None = None,
    episode: str | None = None,
    people: PositiveInt | None = None,
    device: DeviceName = "auto",
    replace: bool = False,
    recluster: bool = False,
    retrack: bool = False,
) -> Ingested:
    """Track and embed what is new, then cluster once and publish.

    Args:
        videos: Video files or folders, as paths or URLs.
        series: The series that they belong to.
        store: The store's path or URL.
        choices: The model and settings. What is left out is as the series remembers it.
        episode: The episode id of a single video, in place of its file's name.
        people: The number of people in the whole series; estimated if left out.
        device: Where the face model runs.
        replace: Let a video replace an episode that came from another source.
        recluster: Redo the whole series from its stored crops and embeddings.
        retrack: Track the series' videos again, where the tracking settings differ.
    """
    opened = Store(store)
    head = opened.head(check_name("series", series))
    inputs = find_inputs(videos, episode)
    refusals = [
        Outcome(episode=None, source=s, action="refused", note=why) for s, why in inputs.refused
    ]
    result = Ingested(series=series, outcomes=refusals, passed_over=inputs.passed_over)
    if not videos:
        opened.require(series)
    elif not inputs.videos and not (head and (recluster or retrack)):
        return result

    prepared = prepare(
        opened, head, choices or Choices(), device, retrack=retrack, recluster=recluster
    )
    batch = _Batch(opened, series, head, prepared, device, replace, retrack)
    sources = {name: e.source for name, e in batch.footage.items() if batch.must_track(name)}
    for name, url in (sources | inputs.videos).items():
        try:
            result.outcomes += batch.take(name, url)
        except Exception as error:  # one bad episode stops no other
            get_run_logger().exception("%s failed", name)
            expected = isinstance(error, FclusterError | OSError)
            note = str(error).rstrip(".") if expected else f"{error!r}; --verbose shows where"
            result.outcomes.append(
                Outcome(episode=name, source=public_url(url), action="failed", note=note)
            )
    batch.embed_again()

    if batch.ready or (head and (recluster or retrack or people not in (None, head.people))):
        published = cluster_series(
            store, series, batch.ready, prepared.recipe, people, device, replace, recluster, retrack
        )
        done = {outcome.episode for outcome in published.outcomes}
        result.outcomes = [o for o in result.outcomes if o.is_problem or o.episode not in done]
        result.outcomes += published.outcomes
        result.unmatched = published.unmatched
    elif not head:
        return result
    newest = tidy(opened, series)
    result.revision, result.changed = newest.revision, not head or newest.revision != head.revision
    if newest.footage:
        result.report = write_report(opened, series, only_if_stale=True)
    return result


class _Batch:
    """The episodes of one run, on their way to being clustered."""

    def __init__(
        self,
        store: Store,
        series: str,
        head: Manifest | None,
        prepared: Prepared,
        device: DeviceName,
        replace: bool,
        retrack: bool,
    ) -> None:
        self.ready: dict[str, Episode] = {}
        self.footage = head.footage if head else {}
        self._removed = head.removed if head else {}
        self._store, self._series, self._prepared = store, series, prepared
        self._device, self._replace, self._retrack = device, replace, retrack

    def must_track(self, name: str) -> bool:
        """Whether a stored episode is to be tracked again."""
        old, settings = self.footage[name], self._prepared.recipe.tracking
        return self._retrack and old.tracking_key != tracking_key(
            self._series, name, old.sha256, settings
        )

    def take(self, name: str, url: str) -> list[Outcome]:
        """Track and embed a video, or else say why there is no need."""
        check_name("episode", name)
        sha256 = hash_source(url)
        taken = self.footage | footage(self.ready)
        outcome = admit(name, public_url(url), sha256, taken, self._removed, self._replace)
        if outcome.action not in ("added", "replaced") and not (
            outcome.action == "unchanged" and self.must_track(name)
        ):
            return [outcome]
        settings = self._prepared.recipe.tracking
        record = track_episode(self._store.url, self._series, name, url, sha256, settings)
        self.ready[name] = self._embed(name, record) if record.files else record
        return []

    def embed_again(self) -> None:
        """After a change of weights, embed the stored episodes from their crops."""
        for name, record in self.footage.items():
            arriving = self.ready.get(name)
            if record.embedder_key != self._prepared.recipe.embedder_key and not (
                arriving and arriving.files
            ):
                self.ready[name] = self._embed(name, record)

    def _embed(self, name: str, record: Episode) -> Episode:
        self._prepared.keep_weights(self._store)
        return embed_episode(
            self._store.url, self._series, name, record, self._prepared.recipe, self._device
        )
