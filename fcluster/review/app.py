"""The app put together, and its server."""

import logging
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

import uvicorn
from fastapi import FastAPI, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.exceptions import RequestValidationError
from fastapi.responses import PlainTextResponse, Response
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from fcluster.review import (
    actions,
    actor_pages,
    cast_pages,
    erasures,
    export_page,
    history_page,
    media,
    person_pages,
    player_pages,
    question_page,
    uploads,
)
from fcluster.review.guard import Guard
from fcluster.review.library import Library
from fcluster.review.rendering import render
from fcluster.review.site import Site
from fcluster_core.errors import (
    ChangedMeanwhileError,
    FclusterError,
    LastTubeError,
    StoreError,
    UnknownNameError,
    VideoError,
)
from fcluster_core.store.store import Store

STOP_S = 3
"""How long open requests, such as a video that is playing, may delay a stop."""
_ERRORS: list[tuple[type[Exception], int, str | None]] = [
    (ChangedMeanwhileError, 409, "This has changed since it was shown, so nothing was done."),
    (LastTubeError, 409, "That would leave them with no clip. Merge them with who they are."),
    (UnknownNameError, 404, None),
    (VideoError, 410, None),
    (StoreError, 503, None),
    (OSError, 503, None),
    (FclusterError, 400, None),
    (RequestValidationError, 400, "The app does not understand this address or request."),
    (HTTPException, 404, "There is no such page."),
]
"""Each with its status, and the pages' own words for it if it needs any."""


def create_app(store: Store, site: Site) -> FastAPI:
    """The app on one store."""
    library = Library(store)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        threading.Thread(target=library.publish_all, daemon=True).start()
        yield
        await run_in_threadpool(library.close)

    app = FastAPI(lifespan=lifespan, openapi_url=None)
    app.state.library = library
    pages = cast_pages, person_pages, question_page, player_pages, history_page
    # The last one takes every other action.
    for module in (*pages, actor_pages, export_page, media, erasures, uploads, actions):
        app.include_router(module.router)
    app.mount("/static", StaticFiles(packages=[(__package__, "static")]))
    for kind, status, words in _ERRORS:
        app.add_exception_handler(kind, partial(_say_error, status, words))
    app.add_middleware(Guard, site=site, login_page=partial(render, "login", 401))
    return app


def create_server(store: Store, site: Site) -> uvicorn.Server:
    """Its `run` takes the socket of `Site.listen`. Requests are not logged, as they hold names."""
    config = uvicorn.Config(
        create_app(store, site),
        ws="none",
        log_level=logging.WARNING,
        access_log=False,
        server_header=False,
        proxy_headers=False,
        timeout_graceful_shutdown=STOP_S,
    )
    return uvicorn.Server(config)


def _say_error(status: int, words: str | None, request: Request, error: Exception) -> Response:
    """A page for a browser that followed a link, and plain text for a script."""
    message = words or str(error)
    if "text/html" in request.headers.get("accept", ""):
        series = request.query_params.get("series")
        return render("error", status, message=message, series=series)
    return PlainTextResponse(message, status)
