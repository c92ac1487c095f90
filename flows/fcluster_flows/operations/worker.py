"""A machine's share of a work pool."""

import asyncio
import os
import signal
import socket
from contextlib import suppress
from typing import Any
from uuid import UUID

import httpx
from prefect import get_client
from prefect.client.schemas.objects import FlowRun
from prefect.states import Crashed
from prefect.workers.process import ProcessWorker

from fcluster_flows.operations.deploy import BRIEF_QUEUE, WAITING_QUEUE


async def work(pool: str, limit: int) -> None:
    """Take up to `limit` heavy runs at a time, until SIGINT or SIGTERM.

    The light runs of `cpu` get a Prefect worker of their own. Under one limit, runs that wait for
    tracking could fill every place, and wait for ever.
    """
    name = f"{pool} {socket.gethostname()} {os.getpid()}"
    shares = [(name, ["default"], limit)]
    if pool == "cpu":
        shares.append((f"{name} light", [WAITING_QUEUE, BRIEF_QUEUE], 0))
    unfinished: set[UUID] = set()
    workers = asyncio.gather(*(_share(pool, *share, unfinished) for share in shares))
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, workers.cancel)
    with suppress(asyncio.CancelledError):
        await workers
    # Prefect ends their processes and leaves them Running, until their silence is noticed.
    with suppress(httpx.HTTPError):
        async with get_client() as client:
            for run_id in unfinished:
                await client.set_flow_run_state(run_id, Crashed(message="Its worker was stopped."))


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
