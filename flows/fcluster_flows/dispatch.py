"""Calling one flow from another: in process, or on a worker if the caller is on one.

Workers share nothing but the store, so that is where a called run leaves its answer.
"""

import inspect
import re
import time
from itertools import count
from typing import Any, ParamSpec, TypeVar, cast, get_type_hints

from prefect import Flow, get_client
from prefect.client.schemas.objects import FlowRun
from prefect.deployments import run_deployment
from prefect.runtime import flow_run
from pydantic import BaseModel

from fcluster_core.errors import FclusterError
from fcluster_core.fingerprint import fingerprint
from fcluster_core.store import layout
from fcluster_core.store.store import Store
from fcluster_tasks.context import is_deployed, logged

P = ParamSpec("P")
R = TypeVar("R")
Reply = TypeVar("Reply", bound=BaseModel)

DEPLOYMENT = "fcluster"
"""Each flow has one deployment, of this name."""
CALLED = "called"
"""The tag of a run whose answer another run will read."""
MAX_ATTEMPTS = 3
"""A run that crashes this often is itself the likely cause."""
MAX_POLL_S = 15


def call(flow: Flow[P, Reply], *args: P.args, **kwargs: P.kwargs) -> Reply:
    """Run a flow that has a `store` parameter, and return its answer. A crashed run is redone."""
    if not is_deployed():
        return flow(*args, **kwargs)
    parameters = inspect.signature(flow.fn).bind(*args, **kwargs).arguments
    store, kind = Store(parameters["store"]), get_type_hints(flow.fn)["return"]
    crashes = 0
    for attempt in count():
        # A caller that is taken up again meets its earlier runs by these keys, and joins the last.
        key = fingerprint(flow_run.id, flow.name, flow.serialize_parameters(parameters), attempt)
        run = start(flow, parameters, key, as_subflow=True)
        earlier = has_ended(run)
        run = _wait(run)
        if reply := read_result(store, run, kind):
            store.delete(layout.reply(str(run.id)))
            return cast("Reply", reply)
        if not earlier:
            crashes += 1
            if not (run.state and run.state.is_crashed()) or crashes == MAX_ATTEMPTS:
                break
            logged(f"The run {run.name!r} crashed, and starts again.")
    raise FclusterError(cause(run))


def start(flow: Flow[..., Any], parameters: dict[str, Any], key: str, as_subflow: bool) -> FlowRun:
    """Schedule a run of a flow's deployment, or return the one that has this key already."""
    run = run_deployment(
        f"{flow.name}/{DEPLOYMENT}",
        parameters=flow.serialize_parameters(parameters),
        flow_run_name=str(flow.flow_run_name).format(**parameters),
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
    if is_deployed() and CALLED in flow_run.tags:
        Store(store).write(layout.reply(str(flow_run.id)), reply.model_dump_json().encode())
    return reply


def read_result(store: Store, run: FlowRun, kind: type[Reply]) -> Reply | None:
    """A run's result, if it got that far."""
    path = layout.reply(str(run.id))
    return kind.model_validate_json(store.read(path)) if store.exists(path) else None


def _wait(run: FlowRun) -> FlowRun:
    started = time.monotonic()
    with get_client(sync_client=True) as client:
        while not has_ended(run):
            time.sleep(min(0.5 + (time.monotonic() - started) / 30, MAX_POLL_S))
            run = client.read_flow_run(run.id)
    return run
