"""Prefect's server, which here asks a busy SQLite again, where its own answers 503.

Prefect's Python client retries such an answer, but the UI's forms show an error instead.
"""

import asyncio
import random
import sys
import time
from collections import deque

import uvicorn
from starlette.types import ASGIApp, Message, Receive, Scope, Send

PATIENCE_S, MAX_PAUSE_S = 30.0, 0.5
BUSY = 503


class Retrying:
    """Repeats a request that was answered 503. Its transaction was rolled back, so that is safe."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        received: list[Message] = []
        pause_s, deadline = 0.02, time.monotonic() + PATIENCE_S
        while not await self._answered(scope, received, receive, send, time.monotonic() > deadline):
            pause_s = min(2 * pause_s, MAX_PAUSE_S)
            await asyncio.sleep(random.uniform(0, pause_s))

    async def _answered(
        self, scope: Scope, received: list[Message], receive: Receive, send: Send, is_last: bool
    ) -> bool:
        unread, is_busy = deque(received), False

        async def replay() -> Message:
            if unread:
                return unread.popleft()
            received.append(message := await receive())
            return message

        async def unless_busy(message: Message) -> None:
            nonlocal is_busy
            is_busy = is_busy or (message.get("status") == BUSY and not is_last)
            if not is_busy:
                await send(message)

        try:
            await self._app(dict(scope), replay, unless_busy)
        except Exception:  # Starlette raises an error again after it has answered for it.
            if not is_busy:
                raise
        return not is_busy


def main(host: str, port: str) -> None:
    """Serve until a signal comes."""
    from prefect.server.api.server import create_app

    uvicorn.run(Retrying(create_app(final=True)), host=host, port=int(port), log_level="warning")


if __name__ == "__main__":
    main(*sys.argv[1:])
