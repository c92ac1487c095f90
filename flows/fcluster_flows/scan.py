"""The scheduled flow: it looks through an inbox, and starts `ingest` for what is new."""

import uuid
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from pathlib import PurePosixPath
from typing import Annotated
from unicodedata import normalize

from prefect import get_client, get_run_logger
from prefect.client.schemas.filters import DeploymentFilter, FlowFilter, FlowRunFilter
from prefect.client.schemas.objects import FlowRun
from prefect.client.schemas.sorting import FlowRunSort
from prefect.states import Scheduled

from fcluster_core.errors import FclusterError
from fcluster_core.io.inputs import episode_id, list_inbox
from fcluster_core.series.choices import Choices
from fcluster_core.series.ingest import Ingested
from fcluster_core.store import layout
from fcluster_core.store.ledger import Job
from fcluster_core.store.ledgers import LedgerFile
from fcluster_core.store.store import Store
from fcluster_flows.base import StoreUrl, described, flow
from fcluster_flows.cluster import cluster_series
from fcluster_flows.dispatch import MAX_ATTEMPTS, TAG, has_ended, read_result, start
from fcluster_flows.export import export
from fcluster_flows.ingest import ingest, refuse_secrets
from fcluster_flows.metric import train_metric
from fcluster_flows.repair import repair_series
from fcluster_tasks.context import logged

TAKEN_UP_FOR = timedelta(days=7)
"""Nobody still waits for an operator's run that is older."""


@flow("scan-inbox", "scan the inbox")
def scan_inbox(
    inbox: Annotated[str, described("A path or URL, with a folder for each series.")],
    store: StoreUrl,
    choices: Annotated[
        Choices | None, described("For new series. The others keep their own.")
    ] = None,
    settle_s: Annotated[float, described("Seconds that a file must lie unchanged.", ge=0)] = 30,
) -> None:
    """Take up crashed runs, and start `ingest` for each series with new or changed video."""
    refuse_secrets(inbox, store)
    _take_up_crashed()
    opened, inbox = Store(store), inbox.rstrip("/")
    now = datetime.now(UTC)  # before the listing, so that a slow one shortens no settling time
    folders, faults = list_inbox(inbox), []
    if strays := folders.pop("", None):
        names = ", ".join(strays.stamps)
        get_run_logger().warning("In no series' folder, and so left alone: %s", names)
    settled_by = datetime.now(UTC) + timedelta(seconds=settle_s) if settle_s else now
    for folder, listed in folders.items():
        faults += listed.unreadable
        try:
            if listed.stamps:
                _Folder(opened, inbox, folder, choices).scan(listed.stamps, now, settled_by)
        except (FclusterError, OSError) as error:
            faults.append(f"The folder {folder!r}: {error}")
    if faults:
        raise FclusterError(" ".join(faults))


class _Folder:
    """One series' folder in the inbox."""

    def __init__(self, store: Store, inbox: str, folder: str, choices: Choices | None) -> None:
        self._store, self._url, self._choices = store, f"{inbox}/{folder}", choices
        self._series = layout.check_name("series", normalize("NFC", folder))
        self._file = LedgerFile(store, inbox, folder)

    def scan(self, stamps: dict[str, str], now: datetime, settled_by: datetime) -> None:
        ledger, ended = self._file.ledger, None
        if job := ledger.job:
            run = self._run(job)
            if has_ended(run) and not _deserves_another_attempt(run):
                ledger, ended = ledger.finished(*self._unsettled(job, run), now), run
        key = uuid.uuid4().hex
        ledger = ledger.listed(stamps, settled_by).with_job(key, now)
        if ledger.job and ledger.job.key == key:
            self._store.check_series(self._series)
        if not self._file.replace(ledger):
            return
        if ended:
            self._store.delete(layout.reply(str(ended.id)))
        if ledger.job and ledger.job.key == key:
            self._run(ledger.job)
            logged(f"Started on {self._series}: {', '.join(ledger.job.stamps)}")

    def _run(self, job: Job) -> FlowRun:
        """The job's run. It is started now if it never was, as when a scan dies in between."""
        head = self._store.head(self._series)
        parameters = {
            "videos": [self._url],
            "series": self._series,
            "store": self._store.url,
            "choices": None if head and head.footage else self._choices,
            "only": list(job.stamps),
        }
        return start(ingest, parameters, job.key, as_subflow=False)

    def _unsettled(self, job: Job, run: FlowRun) -> tuple[set[str], set[str]]:
        """The episodes that failed, and those that depend on which other files there are."""
        if run.state and run.state.is_cancelled():
            return set(), set()
        result = read_result(self._store, run, Ingested)
        # A refusal of the folder itself, which could not be listed, says nothing about its files.
        if result is None or any(outcome.source == self._url for outcome in result.outcomes):
            return set(job.stamps), set()
        # An episode's id may differ from the one that its file's path gives.
        names: dict[str, set[str]] = defaultdict(set)
        for outcome in result.outcomes:
            path = outcome.source.removeprefix(f"{self._url}/")
            names[outcome.action] |= {str(outcome.episode), episode_id(PurePosixPath(path))}
        return names["failed"], names["skipped"]


def _deserves_another_attempt(run: FlowRun) -> bool:
    return bool(run.state and run.state.is_crashed()) and run.run_count < MAX_ATTEMPTS


def _take_up_crashed() -> None:
    """No step, since its `ingest` takes it up, and no correction, which may have taken effect."""
    crashed = {"state": {"type": {"any_": ["CRASHED"]}}}
    alone = {
        "parent_task_run_id": {"is_null_": True},
        "expected_start_time": {"after_": datetime.now(UTC) - TAKEN_UP_FOR},
    }
    with get_client(sync_client=True) as client:
        for flows, wanted in (
            ([ingest.name], crashed),
            (
                [cluster_series.name, repair_series.name, train_metric.name, export.name],
                crashed | alone,
            ),
        ):
            runs = client.read_flow_runs(
                flow_filter=FlowFilter.model_validate({"name": {"any_": flows}}),
                deployment_filter=DeploymentFilter.model_validate({"tags": {"all_": [TAG]}}),
                flow_run_filter=FlowRunFilter.model_validate(wanted),
                sort=FlowRunSort.END_TIME_DESC,
            )
            for run in filter(_deserves_another_attempt, runs):
                client.set_flow_run_state(run.id, Scheduled(name="AwaitingRetry"), force=True)
                logged(f"Took up the crashed run {run.name!r}.")
