"""Calling one flow from another: in process, or on a worker if the caller is on one.

Workers share nothing but the store, so that is where a called run leaves its answer.
"""

import inspect
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from threading import Event
from typing import Any, ParamSpec, TypeVar, cast, get_type_hints
from uuid import UUID

import httpx
from prefect import Flow, get_client
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.filters import FlowRunFilter
from prefect.client.schemas.objects import FlowRun
from prefect.deployments import run_deployment
from prefect.exceptions import Abort, ObjectNotFound, TerminationSignal
from prefect.runtime import flow_run
from prefect.states import Cancelling
from pydantic import BaseModel

from fcluster_core.errors import CancelledError, FclusterError
from fcluster_core.fingerprint import fingerprint
from fcluster_core.store import layout
from fcluster_core.store.store import Store
from fcluster_flows.base import RunName
from fcluster_flows.heartbeat import is_taken_away, own_run
from fcluster_tasks.context import CALLED, has_lasting_server, is_called, is_deployed, logged

P = ParamSpec("P")
R = TypeVar("R")
Reply = TypeVar("Reply", bound=BaseModel)

DEPLOYMENT = "fcluster"
"""Each flow has a deployment of this name."""
TAG = "fcluster"
"""Every deployment has it."""
MAX_ATTEMPTS = 3
"""A run that crashes this often is itself the likely cause."""
STOPPED = "Stopped"
"""The name of the crashed state of a run whose worker was stopped. That is not an attempt."""
MAX_POLL_S = 15

# A worker gives each run a process of its own, so these two belong to one run.
_awaited: set[UUID] = set()
_stopping = Event()


def call(flow: Flow[P, Reply], *args: P.args, **kwargs: P.kwargs) -> Reply:
    """Run a flow that has a `store` parameter, and return its answer. A crashed run is redone."""
    if not has_lasting_server():  # A run of its own would cost time, and be seen by nobody.
        return flow.fn(*args, **kwargs)
    if not is_deployed():
        return flow(*args, **kwargs)
    parameters = inspect.signature(flow.fn).bind(*args, **kwargs).arguments
    store, kind = Store(parameters["store"]), get_type_hints(flow.fn)["return"]
    crashed: list[UUID] = []
    with get_client(sync_client=True) as client:
        for attempt in count():
            while is_taken_away(own_run(client)):  # The heartbeat is about to end this process.
                _sleep(1)
            # A caller that is taken up again meets its earlier runs by these keys, and joins the
            # last.
            key = fingerprint(
                flow_run.id, flow.name, flow.serialize_parameters(parameters), attempt
            )
            run = start(flow, parameters, key, as_subflow=True)
            earlier = has_ended(run) or run.state_type == "CANCELLING"
            run = _wait(client, run)
            if reply := read_result(store, run.id, kind):
                store.delete(layout.reply(str(run.id)))
                return cast("Reply", reply)
            if earlier:
                continue
            if run.state_type == "CANCELLED":
                raise CancelledError(f"The run {run.name!r} was cancelled.")
            crashed.append(run.id)
            if run.state_type != "CRASHED" or _faults(client, crashed) == MAX_ATTEMPTS:
                break
            logged(f"The run {run.name!r} crashed, and starts again.")
    raise FclusterError(cause(run))


def _faults(client: SyncPrefectClient, crashed: list[UUID]) -> int:
    """The runs are read again, since a worker marks them as stopped only after their crash."""
    of_ids = FlowRunFilter.model_validate({"id": {"any_": crashed}})
    return sum(run.state_name != STOPPED for run in client.read_flow_runs(flow_run_filter=of_ids))


@contextmanager
def stopping_its_steps() -> Iterator[None]:
    """If this run is interrupted, call nothing more. If an operator did that, cancel its steps.

    After a crash the steps go on, since this run joins them when it is taken up again.
    """
    try:
        yield
    except (TerminationSignal, Abort):
        if is_deployed():
            _stopping.set()
            _cancel_awaited()
        raise


def is_awaited() -> bool:
    """Whether a run that this one called is still going."""
    return bool(_awaited)


def _cancel_awaited() -> None:
    with suppress(httpx.HTTPError), get_client(sync_client=True) as client:
        own = own_run(client)
        if own is None or own.state_type in ("CANCELLING", "CANCELLED", "PAUSED"):
            why = "Its caller was cancelled, paused or deleted."
            for run_id in list(_awaited):
                with suppress(ObjectNotFound):
                    client.set_flow_run_state(run_id, Cancelling(message=why))


def start(flow: Flow[..., Any], parameters: dict[str, Any], key: str, as_subflow: bool) -> FlowRun:
    """Schedule a run of a flow's deployment, or return the one that has this key already."""
    if _stopping.is_set():
        raise CancelledError("This run is stopping.")
    run = run_deployment(
        f"{flow.name}/{DEPLOYMENT}",
        parameters=Flow.serialize_parameters(flow, parameters),  # in full
        flow_run_name=cast("RunName", flow.flow_run_name)(parameters),
        tags=[CALLED],
        idempotency_key=key,
        as_subflow=as_subflow,
        timeout=0,
    )
    return cast("FlowRun", run)


def has_ended(run: FlowRun) -> bool:
    """Whether the run is over, well or badly."""
    return bool(run.state and run.state.is_final())


def cause(run: FlowRun) -> str:
    """Why a run gave no answer."""
    message = (run.state and run.state.message) or "it left no answer in the store"
    if run.state and run.state.is_failed():
        return re.sub(r"^Flow run encountered an exception: (\w+Error: )?", "", message)
    return f"the run {run.name!r} ended as {run.state_name}: {message}"


def write_result(store: str, reply: Reply) -> Reply:
    """Leave a flow's answer for the run that called it, if one did, and return it."""
    if is_called():
        Store(store).write(layout.reply(str(flow_run.id)), reply.model_dump_json().encode())
    return reply


def read_result(store: Store, run_id: UUID, kind: type[Reply]) -> Reply | None:
    """A run's result, if it got that far."""
    path = layout.reply(str(run_id))
    return kind.model_validate_json(store.read(path)) if store.exists(path) else None


def _wait(client: SyncPrefectClient, run: FlowRun) -> FlowRun:
    started = time.monotonic()
    _awaited.add(run.id)
    try:
        while not has_ended(run):
            _sleep(min(0.5 + (time.monotonic() - started) / 30, MAX_POLL_S))
            run = client.read_flow_run(run.id)
    except ObjectNotFound:
        _awaited.discard(run.id)
        raise CancelledError(f"The run {run.name!r} was deleted.") from None
    _awaited.discard(run.id)
    return run


def _sleep(seconds: float) -> None:
    if _stopping.wait(seconds):
        raise CancelledError("This run is stopping.")
