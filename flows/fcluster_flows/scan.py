"""The scheduled flow: it looks through an inbox, and starts `ingest` for what is new."""

from collections import defaultdict
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import PurePosixPath
from typing import Annotated
from unicodedata import normalize
from uuid import UUID, uuid4

from prefect import get_client
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.actions import VariableCreate
from prefect.exceptions import ObjectAlreadyExists, ObjectNotFound

from fcluster_core.errors import FclusterError
from fcluster_core.io.inputs import episode_id, list_inbox
from fcluster_core.series.choices import Choices
from fcluster_core.series.ingest import Ingested
from fcluster_core.store import layout
from fcluster_core.store.ledger import Job
from fcluster_core.store.ledgers import LedgerFile
from fcluster_core.store.store import Store
from fcluster_flows.base import StoreUrl, described, flow
from fcluster_flows.dispatch import read_result, start
from fcluster_flows.failures import SHOWN_PROBLEMS
from fcluster_flows.ingest import ingest, refuse_secrets
from fcluster_flows.recovery import crash_lost_runs, is_over, take_up_crashed_runs
from fcluster_tasks.context import logged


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
    with get_client(sync_client=True) as client:
        crash_lost_runs(client)
        take_up_crashed_runs(client)
        faults = _scan(client, Store(store), inbox.rstrip("/"), choices, settle_s)
    if faults:
        raise FclusterError(" ".join(faults))


def _scan(
    client: SyncPrefectClient, store: Store, inbox: str, choices: Choices | None, settle_s: float
) -> list[str]:
    """Return a sentence for each fault."""
    now = datetime.now(UTC)  # before the listing, so that a slow one shortens no settling time
    folders, faults = list_inbox(inbox), []
    if strays := folders.pop("", None):
        names = list(strays.stamps)
        more = f" and {len(names) - SHOWN_PROBLEMS} more" if names[SHOWN_PROBLEMS:] else ""
        faults += strays.unreadable
        if names:
            faults.append(
                f"Video lies directly in the inbox {inbox}: {', '.join(names[:SHOWN_PROBLEMS])}"
                f"{more}. Move it into a folder that is named after its series."
            )
    settled_by = datetime.now(UTC) + timedelta(seconds=settle_s) if settle_s else now
    for folder, listed in folders.items():
        faults += listed.unreadable
        try:
            if listed.stamps:
                _Folder(client, store, inbox, folder, choices).scan(listed.stamps, now, settled_by)
        except (FclusterError, OSError) as error:
            faults.append(f"The folder {folder!r}: {error}")
    return faults


class _Folder:
    """One series' folder in the inbox."""

    def __init__(
        self,
        client: SyncPrefectClient,
        store: Store,
        inbox: str,
        folder: str,
        choices: Choices | None,
    ) -> None:
        self._client, self._store, self._choices = client, store, choices
        self._url = f"{inbox}/{folder}"
        self._series = layout.check_name("series", normalize("NFC", folder))
        self._file = LedgerFile(store, inbox, folder)

    def scan(self, stamps: dict[str, str], now: datetime, settled_by: datetime) -> None:
        ledger, ended = self._file.ledger, None
        if job := ledger.job:
            run_id = self._run_id(job)
            if unsettled := self._unsettled(job, run_id):
                ledger, ended = ledger.finished(*unsettled, now), run_id
        key = uuid4().hex
        ledger = ledger.listed(stamps, settled_by).with_job(key, now)
        if ledger.job and ledger.job.key == key:
            self._store.check_series(self._series)
        if not self._file.replace(ledger):
            return
        if job and ended:
            self._store.delete(layout.reply(str(ended)))
            with suppress(ObjectNotFound):
                self._client.delete_variable_by_name(_variable(job))
        if ledger.job and ledger.job.key == key:
            self._run_id(ledger.job)
            logged(f"Started on {self._series}: {', '.join(ledger.job.stamps)}")

    def _run_id(self, job: Job) -> UUID:
        """The job's run. It is started now if it never was, as when a scan dies in between.

        The id is kept on the server. So a run that an operator deleted is not started again, but
        one is that a server has lost, or that was on another server.
        """
        if known := self._client.read_variable_by_name(_variable(job)):
            return UUID(str(known.value))
        head = self._store.head(self._series)
        parameters = {
            "videos": [self._url],
            "series": self._series,
            "store": self._store.url,
            "choices": None if head and head.footage else self._choices,
            "only": list(job.stamps),
        }
        run = start(ingest, parameters, job.key, as_subflow=False)
        with suppress(ObjectAlreadyExists):  # Another scan was quicker.
            self._client.create_variable(VariableCreate(name=_variable(job), value=str(run.id)))
        return run.id

    def _unsettled(self, job: Job, run_id: UUID) -> tuple[set[str], set[str]] | None:
        """The episodes that failed, and those that depend on which other files there are.

        None while the job's run goes on. A deleted run counts as cancelled.
        """
        is_cancelled = True
        with suppress(ObjectNotFound):
            if not is_over(run := self._client.read_flow_run(run_id)):
                return None
            is_cancelled = run.state_type == "CANCELLED"
        result = read_result(self._store, run_id, Ingested)
        if result is None and is_cancelled:
            return set(), set()
        # A refusal of the folder itself, which could not be listed, says nothing about its files.
        if result is None or any(outcome.source == self._url for outcome in result.outcomes):
            return set(job.stamps), set()
        # An episode's id may differ from the one that its file's path gives.
        names: dict[str, set[str]] = defaultdict(set)
        for outcome in result.outcomes:
            path = outcome.source.removeprefix(f"{self._url}/")
            names[outcome.action] |= {str(outcome.episode), episode_id(PurePosixPath(path))}
        return names["failed"], names["skipped"]


def _variable(job: Job) -> str:
    return f"fcluster-ingest-{job.key}"
