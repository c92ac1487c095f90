"""The main flow: videos in, people out."""

from typing import Annotated

from pydantic import BaseModel

from fcluster_core.errors import FclusterError, UsageError
from fcluster_core.io.sources import find_inputs
from fcluster_core.io.urls import has_secret, public_url
from fcluster_core.series.admit import Outcome
from fcluster_core.series.choices import Choices
from fcluster_core.series.prepare import prepare
from fcluster_core.series.repair import Finding
from fcluster_core.series.report import write_report
from fcluster_core.store.commits import tidy
from fcluster_core.store.integrity import find_damage
from fcluster_core.store.layout import check_name
from fcluster_core.store.store import Store
from fcluster_flows.base import (
    Device,
    People,
    Recluster,
    Replace,
    Retrack,
    SeriesName,
    StoreUrl,
    described,
    device_name,
    flow,
)
from fcluster_flows.batch import Batch
from fcluster_flows.cluster import cluster_series
from fcluster_flows.dispatch import call, write_result
from fcluster_flows.repair import repair_series
from fcluster_tasks.announce import show_cast
from fcluster_tasks.context import is_deployed, logged

Settings = Annotated[
    Choices | None,
    described("What is left out is as the series remembers it, or the default."),
]
SHOWN_PROBLEMS = 10


class Ingested(BaseModel):
    """What a run did. `revision` is None if the series still has none."""

    series: str
    outcomes: list[Outcome]
    passed_over: int
    revision: int | None = None
    changed: bool = False
    unmatched: list[str] = []
    repaired: list[Finding] = []
    report: str | None = None

    @property
    def all_failed(self) -> bool:
        """Whether there were inputs, and every one was refused or failed."""
        return bool(self.outcomes) and all(outcome.is_problem for outcome in self.outcomes)


@flow("ingest", "ingest {series}")
def ingest(
    videos: Annotated[list[str], described("Video files or folders, as paths or URLs.")],
    series: SeriesName,
    store: StoreUrl,
    episode: Annotated[
        str | None, described("The id of a single video. Left out, it is the file's name.")
    ] = None,
    people: People = None,
    device: Device = None,
    replace: Replace = False,
    recluster: Recluster = False,
    retrack: Retrack = False,
    only: Annotated[
        list[str] | None, described("Take only the videos that have these episode ids.")
    ] = None,
    choices: Settings = None,
) -> Ingested:
    """Track and embed what is new, then cluster once and publish."""
    if is_deployed():
        refuse_secrets(*videos, store, (choices and choices.weights) or "")
    opened = Store(store)
    head = opened.head(check_name("series", series))
    inputs = find_inputs(videos, episode, only or ())
    refusals = [
        Outcome(episode=None, source=s, action="refused", note=why) for s, why in inputs.refused
    ]
    result = Ingested(series=series, outcomes=refusals, passed_over=inputs.passed_over)
    if not videos:
        opened.require(series)
    elif not inputs.videos and not (head and (recluster or retrack)):
        return _conclude(store, result)

    if not is_deployed():  # a worker's device is that worker's business
        from fcluster_core.runtime.device import choose_device

        choose_device(device_name(device))
    prepared = prepare(opened, head, choices or Choices(), retrack=retrack, recluster=recluster)
    if head:
        looked_at = head.episodes if recluster or retrack else inputs.videos
        if damaged := find_damage(opened, head, looked_at):
            weights = choices.weights if choices else None
            result.repaired = call(repair_series, store, series, weights, damaged).findings
    batch = Batch(opened, series, head, prepared, device, replace, retrack)
    batch.process(inputs.videos)
    result.outcomes += batch.outcomes

    if batch.ready or (head and (recluster or retrack or people not in (None, head.people))):
        options = people, device, replace, recluster, retrack
        published = call(cluster_series, store, series, batch.ready, prepared.recipe, *options)
        done = {outcome.episode for outcome in published.outcomes}
        result.outcomes = [o for o in result.outcomes if o.is_problem or o.episode not in done]
        result.outcomes += published.outcomes
        result.unmatched = published.unmatched
    elif not head:
        return _conclude(store, result)
    newest = tidy(opened, series)
    result.revision, result.changed = newest.revision, not head or newest.revision != head.revision
    if newest.footage:
        result.report = write_report(opened, series, only_if_stale=True)
        show_cast(opened, series)
    return _conclude(store, result)


def refuse_secrets(*urls: str) -> None:
    """Workers get their parameters through the Prefect server, which keeps them."""
    if url := next(filter(has_secret, urls), None):
        raise UsageError(
            f"The URL of {public_url(url)} holds credentials or a query, which the Prefect server "
            "would keep. Give the workers the AWS variables and use s3://, or use `fcluster run`."
        )


def _conclude(store: str, result: Ingested) -> Ingested:
    """On a worker there is no exit status, so a problem fails the run, once the rest is done."""
    lines = [logged(outcome.sentence) for outcome in result.outcomes]
    for tube in result.unmatched:
        logged(f"A correction no longer applies to tube {tube}: no new tube matches it.")
    write_result(store, result)
    problems = [line for line, o in zip(lines, result.outcomes, strict=True) if o.is_problem]
    problems += [finding.sentence for finding in result.repaired if not finding.mended]
    if problems and is_deployed():
        more = len(problems) - SHOWN_PROBLEMS
        rest = [] if result.all_failed else ["The other videos are published."]
        raise FclusterError(
            " ".join(
                [*problems[:SHOWN_PROBLEMS], *[f"The log has {more} more."] * (more > 0), *rest]
            )
        )
    return result
