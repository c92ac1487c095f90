"""A machine's share of a work pool."""

import asyncio
import os
import signal
import socket
import threading
import time
from contextlib import suppress
from functools import cache
from typing import Any
from uuid import UUID

import httpx
from prefect import get_client
from prefect.client.schemas.objects import FlowRun
from prefect.workers.process import ProcessWorker

from fcluster_flows.operations.deploy import BRIEF_QUEUE, WAITING_QUEUE
from fcluster_flows.recovery import crash_lost_runs, put_back

WATCH_EVERY_S = 10


async def work(pool: str, limit: int) -> None:
    """Take up to `limit` heavy runs at a time, until SIGINT or SIGTERM.

    The light runs of `cpu` get a Prefect worker of their own. Under one limit, runs that wait for
    tracking could fill every place, and wait for ever.
    """
    name = f"{pool} {socket.gethostname()} {os.getpid()}"
    shares = [(name, ["default"], limit)]
    if pool == "cpu":
        shares.append((f"{name} light", [WAITING_QUEUE, BRIEF_QUEUE], 0))
        threading.Thread(target=_watch_for_lost_runs, daemon=True).start()
    unfinished: set[UUID] = set()
    workers = asyncio.gather(*(_share(pool, *share, unfinished) for share in shares))
    stop = cache(workers.cancel)  # A second signal must not interrupt the first one's clean-up.
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop)
    with suppress(asyncio.CancelledError):
        await workers
    # Prefect has ended their processes. If the server has gone too, they will be found as lost.
    with suppress(httpx.HTTPError), get_client(sync_client=True) as client:
        put_back(client, unfinished)


def _watch_for_lost_runs() -> None:
    """Scans do this too, but lost runs can hold all the places in which a scan could run."""
    while True:
        with suppress(httpx.HTTPError), get_client(sync_client=True) as client:
            crash_lost_runs(client)
        time.sleep(WATCH_EVERY_S)


async def _share(
    pool: str, name: str, queues: list[str], limit: int, unfinished: set[UUID]
) -> None:
    worker = ProcessWorker(
        pool,
        work_queues=queues,
        name=name,
        limit=limit or None,
        create_pool_if_not_found=False,
        prefetch_seconds=0,
    )
    execute = worker.run

    async def run(flow_run: FlowRun, *args: Any, **kwargs: Any) -> Any:
        unfinished.add(flow_run.id)
        result = await execute(flow_run, *args, **kwargs)
        unfinished.discard(flow_run.id)
        return result

    worker.run = run  # type: ignore[method-assign]
    await worker.start()
