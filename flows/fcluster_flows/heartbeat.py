"""A worker's process shows the server that it lives, and ends if its run is taken from it.

The heartbeat is a label of the run. Prefect's own heartbeats are events, which its server holds in
memory for a while, and so loses when it is stopped.
"""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import copy_context

import httpx
from prefect import get_client
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.objects import FlowRun
from prefect.context import FlowRunContext
from prefect.exceptions import Abort, ObjectNotFound, TerminationSignal

from fcluster_core.runtime.interruptions import never_losing
from fcluster_tasks.context import is_deployed

LOOK_EVERY_S, BEAT_EVERY_S = 3, 15
_LABEL = "fcluster.heartbeat"


@contextmanager
def heartbeats() -> Iterator[None]:
    """Around a flow's work. If the run is taken away, the work is interrupted by `Abort`.

    Prefect itself notices a pause only between tasks, and a deletion only when the flow ends.
    """
    if not is_deployed():
        yield
        return
    done = threading.Event()

    def abort(*_: object) -> None:
        if not done.is_set():
            raise Abort("The run was paused, deleted or given to another process.")

    signal.signal(signal.SIGUSR1, abort)
    threading.Thread(target=copy_context().run, args=[_beat, done], daemon=True).start()
    try:
        with never_losing(Abort, TerminationSignal):
            yield
    finally:
        done.set()


def own_run(client: SyncPrefectClient) -> FlowRun | None:
    """This process's run as the server has it now, or None if it has been deleted."""
    with suppress(ObjectNotFound):
        return client.read_flow_run(_as_begun().id)
    return None


def is_taken_away(run: FlowRun | None) -> bool:
    """Whether this process's run has left the state Running in which the process began it.

    A run that is being cancelled does not count, because its worker ends the process.
    """
    if not (run and run.state):
        return True
    is_as_begun = run.state.is_running() and run.state_id == _as_begun().state_id
    return not (is_as_begun or run.state.is_cancelling())


def _as_begun() -> FlowRun:
    context = FlowRunContext.get()
    assert context
    assert context.flow_run
    return context.flow_run


def _beat(done: threading.Event) -> None:
    with get_client(sync_client=True) as client:
        while not done.wait(LOOK_EVERY_S):
            with suppress(httpx.HTTPError, ObjectNotFound):  # The next look may succeed.
                if is_taken_away(run := own_run(client)):
                    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGUSR1)
                    return
                beat = int(time.time() // BEAT_EVERY_S)
                if run and run.labels.get(_LABEL) != beat:
                    client.update_flow_run_labels(run.id, {_LABEL: beat})
