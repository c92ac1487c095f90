"""Prefect's server, changed so that a request waits for a busy SQLite.

Prefect itself answers 503. Its Python client then tries again, but the UI's forms show an error.
"""

import sys
from collections import deque
from contextvars import ContextVar
from typing import Any

import uvicorn
from prefect.server.database.configurations import AioSqliteConfiguration
from prefect.server.database.dependencies import set_database_config
from prefect.settings import PREFECT_API_DATABASE_CONNECTION_URL
from starlette.types import ASGIApp, Message, Receive, Scope, Send

ATTEMPTS, BUSY = 3, 503
_is_repeat: ContextVar[bool] = ContextVar("is_repeat", default=False)


class _Sqlite(AioSqliteConfiguration):
    """A transaction that reads and then writes fails at once if another has written in between.

    So a repeated request takes the write lock first, for which SQLite lets it wait.
    """

    def begin_transaction(self, session: Any, with_for_update: bool = False) -> Any:
        return super().begin_transaction(session, with_for_update or _is_repeat.get())


class Retrying:
    """Repeats a request that was answered 503. Its transaction was rolled back, so that is safe."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        received: list[Message] = []
        for attempt in range(1, ATTEMPTS + 1):
            token = _is_repeat.set(attempt > 1)
            try:
                if await self._answered(scope, received, receive, send, attempt == ATTEMPTS):
                    return
            finally:
                _is_repeat.reset(token)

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

    if (url := PREFECT_API_DATABASE_CONNECTION_URL.value()).startswith("sqlite"):
        set_database_config(_Sqlite(url))
    app = Retrying(create_app(final=True))
    uvicorn.run(app, host=host, port=int(port), log_level="warning")


if __name__ == "__main__":
    main(*sys.argv[1:])
