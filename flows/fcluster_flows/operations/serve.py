"""A Prefect server and its workers on one machine, as child processes.

This module does not import Prefect, which must first find `Site.environment()` in place.
"""

import fcntl
import os
import secrets
import shlex
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import requests

from fcluster_core.errors import FclusterError
from fcluster_core.runtime.processes import blocking, kill_with_parent

HOST, USER = "127.0.0.1", "admin"
START_S, STOP_S, RESTART_PAUSE_S = 180, 20, 5


@dataclass(frozen=True)
class Site:
    """The server's address and folder."""

    home: Path
    port: int

    @property
    def url(self) -> str:
        """Of the UI."""
        return f"http://{HOST}:{self.port}"

    @property
    def cast_url(self) -> str:
        """The UI's page that lists each series' cast. Its menu has no way there."""
        return f"{self.url}/v2/artifacts?type=markdown"

    @property
    def login_file(self) -> Path:
        """Holds `admin:PASSWORD`."""
        return self.home / "login"

    @property
    def client_file(self) -> Path:
        """A shell script that points other commands at this server."""
        return self.home / "env.sh"

    @property
    def review_secret_file(self) -> Path:
        """Holds the review app's secret. It is not the login, which can run code on the workers."""
        return self.home / "review-secret"

    def review_secret(self, new: str) -> str:
        """The one that is kept, or at the first start the `new` one."""
        return self._kept(self.review_secret_file, new)

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Keep a second server out of the folder. It would take this one's runs for lost."""
        self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        with (self.home / "lock").open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise FclusterError(
                    f"Another `fcluster serve` is using {self.home}. Stop it, or give --home."
                ) from None
            yield

    @contextmanager
    def starting(self) -> Iterator[None]:
        """Around the server's start. Prefect cannot finish a database that it left half built."""
        unfinished = self.home / "first-start"
        if unfinished.exists() or not (self.home / "prefect.db").exists():
            unfinished.touch()
            for path in self.home.glob("prefect.db*"):
                path.unlink()
        yield
        unfinished.unlink(missing_ok=True)

    def check_port(self) -> None:
        """Fail if the port is in use. Otherwise the password would go to another program."""
        try:
            socket.create_server((HOST, self.port)).close()
        except OSError as error:
            raise FclusterError(
                f"Port {self.port} cannot be used: {os.strerror(error.errno or 0)}. Give --port."
            ) from error

    def environment(self, review_url: str) -> dict[str, str]:
        """Prefect's settings, for the server and its clients. The password is made once."""
        login = self._kept(self.login_file, f"{USER}:{secrets.token_urlsafe(24)}")
        client = {
            "PREFECT_API_URL": f"{self.url}/api",
            "PREFECT_API_AUTH_STRING": login,
            "FCLUSTER_REVIEW_URL": review_url,
        }
        lines = (f"export {name}={shlex.quote(value)}\n" for name, value in client.items())
        direct = f'export no_proxy="{HOST},${{no_proxy:-${{NO_PROXY:-}}}}"\n'
        _write_private(self.client_file, "".join([*lines, direct]))
        return client | {
            "PREFECT_HOME": str(self.home),
            "PREFECT_SERVER_API_AUTH_STRING": login,
            "PREFECT_SERVER_CORS_ALLOWED_ORIGINS": self.url,
            "PREFECT_UI_API_URL": "/api",
            "PREFECT_UI_STATIC_DIRECTORY": str(self.home / "ui"),
            "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
        }

    def _kept(self, path: Path, new: str) -> str:
        """A private file's line, which is `new` if it had none."""
        if not (path.exists() and path.read_text().strip()):
            _write_private(path, f"{new}\n")
        return path.read_text().strip()


def _write_private(path: Path, text: str) -> None:
    path.touch(0o600)
    path.write_text(text)


class Child:
    """A Python module's process, with all that it starts, and its log."""

    def __init__(
        self, site: Site, name: str, *arguments: str, stops_last: bool = False, **variables: str
    ) -> None:
        """One that `stops_last` ignores SIGTERM, which a shutdown sends to every process."""
        self._variables, self._blocked = variables, [signal.SIGTERM] if stops_last else []
        self.name, self.log = name, site.home / f"{name}.log"
        self._command, self._home = [sys.executable, "-m", *arguments], site.home
        self.log.write_bytes(b"")
        self.start()

    def start(self) -> None:
        """In a session of its own, so that Ctrl-C reaches only us, and we choose the order."""
        with self.log.open("ab") as log, blocking(self._blocked):
            self._process = subprocess.Popen(
                self._command,
                cwd=self._home,
                env=os.environ | self._variables,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self._untie = kill_with_parent(-self._process.pid)

    @property
    def alive(self) -> bool:
        """Whether it runs."""
        return self._process.poll() is None

    def ask_to_stop(self) -> None:
        """Return at once. It is left to stop its own children."""
        self._process.send_signal(signal.SIGINT)

    def finish(self) -> None:
        """Wait for it a while, then kill whatever is left."""
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(STOP_S)
        # macOS raises PermissionError for a zombie process.
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        self._untie()


@contextmanager
def running(*children: Child) -> Iterator[tuple[Child, ...]]:
    """Stop these at the end of the block."""
    try:
        yield children
    finally:
        for child in children:
            child.ask_to_stop()
        for child in children:
            child.finish()


def wait_until_healthy(site: Site, server: Child) -> None:
    """The first start also builds the database."""
    deadline = time.monotonic() + START_S
    with requests.Session() as session:
        session.trust_env = False  # no proxy
        while server.alive and time.monotonic() < deadline:
            with suppress(requests.RequestException):
                if session.get(f"{site.url}/api/health", timeout=5).ok:
                    return
            time.sleep(0.25)
    raise FclusterError(f"The Prefect server did not start; see {server.log}.")


def supervise(children: tuple[Child, ...], tell: Callable[[str], None]) -> None:
    """Start again whichever dies, until we are interrupted."""
    while True:
        time.sleep(RESTART_PAUSE_S)
        for child in children:
            if not child.alive:
                tell(f"The {child.name} stopped, and starts again; see {child.log}.")
                child.finish()
                child.start()


@contextmanager
def until_interrupted() -> Iterator[None]:
    """Ctrl-C, SIGTERM or a closed terminal ends the block, and then nothing cuts it short."""
    numbers = signal.SIGINT, signal.SIGTERM, signal.SIGHUP

    def interrupt(*_: object) -> None:
        for number in numbers:
            signal.signal(number, signal.SIG_IGN)
        raise KeyboardInterrupt

    for number in numbers:
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # as by nohup
            signal.signal(number, interrupt)
    with suppress(KeyboardInterrupt):
        yield
