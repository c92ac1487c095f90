"""Runs that are disturbed, and what must hold all the same. The benchmarks use these too."""

import os
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

from fcluster_core.store import layout, read_tables
from fcluster_core.store.parquet import read_table
from fcluster_core.store.schemas import PUBLIC
from fcluster_core.store.store import Store
from tests.support.processes import FCLUSTER


def contents(url, series):
    """Every table, revision numbers and their times aside."""
    return {
        name: table.drop_columns({"revision", "time"} & {*table.column_names})
        for name, table in read_tables(url, series, PUBLIC).items()
    }


def read_everything(url, series):
    """As our reader and as a direct one."""
    read_tables(url, series, PUBLIC)
    store = Store(str(url))
    for table in PUBLIC:
        for path in store.walk(layout.partition(table, series)):
            read_table(store, path)


@contextmanager
def read_throughout(url, series):
    stop = threading.Event()

    def poll():
        while not stop.wait(0.5):
            read_everything(url, series)
        read_everything(url, series)

    with ThreadPoolExecutor(1) as pool:
        reader = pool.submit(poll)
        try:
            yield
        finally:
            stop.set()
    reader.result()


def start(words, environment):
    """In a process group of its own, as a shell starts a command."""
    return subprocess.Popen(
        [*FCLUSTER, *map(str, words)],
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def interrupt(process, number):
    """Return what it printed."""
    with suppress(ProcessLookupError):
        os.killpg(process.pid, number)
    return process.communicate(timeout=120)[0]
