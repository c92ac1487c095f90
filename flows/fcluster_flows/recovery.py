"""Finding the runs whose process has gone, and starting crashed runs again.

All of it is decided from the states that the server has stored. So it still works after a stop of
the server itself, which loses the events that an automation would need.
"""

import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any
from uuid import UUID

from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.filters import DeploymentFilter, FlowFilter, FlowRunFilter
from prefect.client.schemas.objects import FlowRun
from prefect.exceptions import ObjectNotFound
from prefect.states import AwaitingRetry, Cancelled, Crashed, Scheduled

from fcluster_flows.cluster import cluster_series
from fcluster_flows.dispatch import MAX_ATTEMPTS, STOPPED, TAG, has_ended
from fcluster_flows.export import export
from fcluster_flows.heartbeat import BEAT_EVERY_S
from fcluster_flows.ingest import ingest
from fcluster_flows.metric import train_metric
from fcluster_flows.repair import repair_series
from fcluster_tasks.context import logged

SILENCE = timedelta(seconds=3 * BEAT_EVERY_S)
SECOND_LOOK_S = 2 * BEAT_EVERY_S
"""A run is also silent while the server is down, so it gets this long to be heard again."""
SLOWEST_START, SLOWEST_POD = timedelta(minutes=5), timedelta(days=1)
"""A pod that waits for a node is alive. Once its worker has seen it wait, it has no limit."""
TAKEN_UP_FOR = timedelta(days=7)
"""Nobody still waits for an operator's run that is older."""
_TO_TAKE_UP = ["Crashed", STOPPED]
_REPEATABLE = [flow.name for flow in (cluster_series, repair_series, train_metric, export)]


def is_over(run: FlowRun) -> bool:
    """Whether an `ingest` has ended, and will not be taken up again."""
    return has_ended(run) and run.state_name not in _TO_TAKE_UP


def unfinished_runs(client: SyncPrefectClient) -> list[FlowRun]:
    """The runs of fcluster's deployments that should have a process."""
    return _runs(client, state={"type": {"any_": ["PENDING", "RUNNING", "CANCELLING"]}})


def crash_lost_runs(client: SyncPrefectClient) -> None:
    """Mark the runs that show no sign of life as Crashed. If there are any, this takes a while."""
    if not (suspects := set(_silent(client))):
        return
    time.sleep(SECOND_LOOK_S)
    for run_id, _ in suspects.intersection(_silent(client)):
        with suppress(ObjectNotFound):
            client.set_flow_run_state(run_id, Crashed(message="It lost its worker."))


def put_back(client: SyncPrefectClient, run_ids: Iterable[UUID]) -> None:
    """Take up runs whose worker was stopped. They are not at fault, so it costs no attempt."""
    for run_id in run_ids:
        with suppress(ObjectNotFound):
            state_type = client.read_flow_run(run_id).state_type
            if state_type == "CANCELLING":
                client.set_flow_run_state(run_id, Cancelled())
            elif state_type in ("PENDING", "RUNNING", "CRASHED"):
                stopped: Any = Crashed(name=STOPPED, message="Its worker was stopped.")
                client.set_flow_run_state(run_id, stopped, force=True)
    take_up_crashed_runs(client)


def take_up_crashed_runs(client: SyncPrefectClient) -> None:
    """Schedule crashed runs again, where that is safe.

    Steps are not restarted here, because their `ingest` does that. Corrections that had begun are
    not, because they may have been applied.
    """
    crashed = {"name": {"any_": _TO_TAKE_UP}}
    alone = _runs(
        client,
        state=crashed,
        parent_task_run_id={"is_null_": True},
        expected_start_time={"after_": datetime.now(UTC) - TAKEN_UP_FOR},
    )
    names = {flow_id: client.read_flow(flow_id).name for flow_id in {r.flow_id for r in alone}}
    safe = [run for run in alone if not run.run_count or names[run.flow_id] in _REPEATABLE]
    for run in (*_runs(client, ingest.name, state=crashed), *safe):
        with suppress(ObjectNotFound):
            _take_up(client, run)


def _take_up(client: SyncPrefectClient, run: FlowRun) -> None:
    history = client.read_flow_run_states(run.id)
    crash = max(history, key=lambda state: state.timestamp)
    if crash.name not in _TO_TAKE_UP:  # It has just been taken up.
        return
    attempts = 1 + sum(state.name == AwaitingRetry().name for state in history)
    if crash.name == STOPPED:
        state: Any = Scheduled(name="Resuming")
    elif attempts < MAX_ATTEMPTS:
        state = AwaitingRetry()
    else:
        state = Crashed(name="Abandoned", message=f"It crashed {attempts} times. {crash.message}")
    client.set_flow_run_state(run.id, state, force=True)
    logged(f"The run {run.name!r} had crashed, and is now {state.name}.")


def _silent(client: SyncPrefectClient) -> Iterator[tuple[UUID, datetime]]:
    """Each with the time of its last heartbeat or state, which the server gives as `updated`."""
    for run in unfinished_runs(client):
        patience = _patience(client, run)
        if run.updated and patience is not None and datetime.now(UTC) - run.updated > patience:
            yield run.id, run.updated


def _patience(client: SyncPrefectClient, run: FlowRun) -> timedelta | None:
    """None is no limit. The server itself ends a cancellation that takes too long."""
    if run.state_type == "RUNNING":
        return SILENCE
    if run.state_type == "CANCELLING" or run.state_name == "InfrastructurePending":
        return None
    is_pod = run.work_pool_name and client.read_work_pool(run.work_pool_name).type == "kubernetes"
    return SLOWEST_POD if is_pod else SLOWEST_START


def _runs(client: SyncPrefectClient, flow: str | None = None, **wanted: object) -> list[FlowRun]:
    runs: list[FlowRun] = []
    while page := client.read_flow_runs(
        flow_filter=FlowFilter.model_validate({"name": {"any_": [flow]}} if flow else {}),
        deployment_filter=DeploymentFilter.model_validate({"tags": {"all_": [TAG]}}),
        flow_run_filter=FlowRunFilter.model_validate(wanted),
        offset=len(runs),
    ):
        runs += page
    return runs
