"""A machine's share of a work pool."""

import asyncio
import os
import signal
import socket
from contextlib import suppress

from prefect.workers.process import ProcessWorker

from flows.operations.deploy import BRIEF_QUEUE, WAITING_QUEUE


async def work(pool: str, limit: int) -> None:
    """Take up to `limit` heavy runs at a time, until SIGINT or SIGTERM.

    The light runs of `cpu` get a Prefect worker of their own. Under one limit, runs that wait for
    tracking could fill every place, and wait for ever.
    """
    name = f"{pool} {socket.gethostname()} {os.getpid()}"
    shares = [(name, ["default"], limit)]
    if pool == "cpu":
        shares.append((f"{name} light", [WAITING_QUEUE, BRIEF_QUEUE], 0))
    workers = asyncio.gather(
        *(
            ProcessWorker(
                pool,
                work_queues=queues,
                name=title,
                limit=most or None,
                create_pool_if_not_found=False,
                prefetch_seconds=0,
            ).start()
            for title, queues, most in shares
        )
    )
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, workers.cancel)
    with suppress(asyncio.CancelledError):
        await workers
