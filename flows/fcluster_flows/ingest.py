"""The main flow: videos in, people out."""

from typing import Annotated, cast

from prefect.states import Cancelled

from fcluster_core.advice import advice
from fcluster_core.errors import CancelledError, UsageError
from fcluster_core.io.urls import has_secret, public_url
from fcluster_core.series import ingest as use_case
from fcluster_core.series.choices import Choices
from fcluster_core.series.ingest import Ingested
from fcluster_core.series.publish import RunOptions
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
    flow,
)
from fcluster_flows.dispatch import stopping_its_steps, write_result
from fcluster_flows.failures import SHOWN_PROBLEMS, unless
from fcluster_flows.stages import FlowStages
from fcluster_tasks.announce import show_cast
from fcluster_tasks.context import is_deployed, logged

Settings = Annotated[
    Choices | None,
    described("What is left out is as the series remembers it, or the default."),
]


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
    stages = FlowStages(Store(store), series, device)
    options = RunOptions(people, replace, recluster, retrack)
    logged("Looking for new and changed videos.")
    try:
        with stopping_its_steps():
            result = use_case.ingest(
                stages, videos, choices or Choices(), options, episode, only or ()
            )
    except CancelledError as error:  # A flow that returns a state ends in that state.
        return cast("Ingested", Cancelled(message=str(error)))
    if result.report:
        show_cast(stages.store, series)
    return _conclude(store, result)


def refuse_secrets(*urls: str) -> None:
    """Workers get their parameters through the Prefect server, which keeps them."""
    if url := next(filter(has_secret, urls), None):
        raise UsageError(
            f"The URL of {public_url(url)} holds credentials or a query, which the Prefect server "
            "would keep. Give the workers the AWS variables and use s3://"
            + advice(", or use `fcluster run`.", ".")
        )


def _conclude(store: str, result: Ingested) -> Ingested:
    """A problem fails the run. A run whose only work was cancelled ends as Cancelled."""
    for outcome in result.outcomes:
        logged(outcome.sentence)
    for tube in result.unmatched:
        logged(f"A correction no longer applies to tube {tube}: no new tube matches it.")
    if result.passed_over:
        logged(f"Passed over {result.passed_over} other file(s) or folder(s).")
    remark = "" if result.all_failed else "The other videos are published."
    unless(result.problems, write_result(store, result), remark)
    cancelled = [outcome.sentence for outcome in result.outcomes if outcome.action == "cancelled"]
    if cancelled and not result.changed:
        return cast("Ingested", Cancelled(message=" ".join(cancelled[:SHOWN_PROBLEMS])))
    return result
