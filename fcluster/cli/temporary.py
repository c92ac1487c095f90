"""Prefect's temporary server, for a run that has no other and is to show Prefect's log."""

import atexit
import os
import shutil
import signal
import sqlite3
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

from fcluster_core.runtime.processes import blocking, kill_with_parent


def start_temporary_server(meanwhile: Sequence[str]) -> None:
    """Start it, and import these modules while it does.

    Each command gets a database of its own. A shared one would be locked by a second command, and
    left half built by a kill. Building one takes seconds, so an empty one is kept to copy.
    """
    from prefect.server.api.server import SubprocessASGIServer
    from prefect.settings import get_current_settings

    folder = tempfile.mkdtemp(prefix="fcluster-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    database = Path(folder, "prefect.db")
    empty = get_current_settings().home / f"fcluster-empty-{version('prefect')}.db"
    if built := empty.exists():
        shutil.copy(empty, database)
    os.environ.update(
        PREFECT_SERVER_DATABASE_CONNECTION_URL=f"sqlite+aiosqlite:///{database}",
        PREFECT_SERVER_DATABASE_MIGRATE_ON_START=str(not built),
        # Nobody will look at this server.
        PREFECT_SERVER_REGISTER_BLOCKS_ON_START="false",
        PREFECT_SERVER_SERVICES_EVENT_PERSISTER_ENABLED="false",
        PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_ENABLED="false",
    )
    server = SubprocessASGIServer()  # the one that Prefect's clients use
    with ThreadPoolExecutor(1) as pool:
        starting = pool.submit(_start, server.start)
        while not (starting.done() or server.server_process):
            time.sleep(0.01)
        if process := server.server_process:
            atexit.register(kill_with_parent(process.pid))
        for module in meanwhile:
            import_module(module)
        starting.result()
    if not built:
        with suppress(OSError, sqlite3.Error):  # a home that cannot be written only costs time
            _keep(database, empty)


def _start(start_server: Callable[[], None]) -> None:
    """Ctrl-C goes to every process of a command, and must not end the server first.

    Otherwise Prefect would try for a minute to tell it that the run had crashed.
    """
    with blocking([signal.SIGINT]):
        start_server()


def _keep(database: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent) as folder:
        draft = Path(folder, target.name)
        with closing(sqlite3.connect(f"file:{database}?mode=ro", uri=True)) as source:
            source.execute("vacuum into ?", [str(draft)])
        draft.replace(target)
