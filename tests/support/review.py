"""The review app as a process of its own, and a client that has signed in to it."""

import signal
import subprocess
from contextlib import closing, contextmanager
from dataclasses import dataclass

import httpx

from fcluster_core.cast.shown import each_fingerprint
from fcluster_core.series import load_series
from fcluster_core.store import journal
from fcluster_core.store.store import Store
from tests.support.checks import people_of
from tests.support.processes import FCLUSTER, bare_environment, free_port, kill_tree, until

SECRET = "a-secret-for-the-tests"


def published(store, series="show"):
    """Wait until every correction that was acknowledged is in the public tables."""
    until(lambda: not journal.names(Store(str(store)), series), 60, "the journal to be empty")
    return people_of(store, series)


@dataclass
class App:
    url: str
    series: str
    http: httpx.Client
    link: str = ""
    process: subprocess.Popen | None = None

    def get(self, path, status=200, **query):
        response = self.http.get(path, params={"series": self.series, **query})
        assert response.status_code == status, response.text
        return response

    def do(self, action, order, status=200):
        response = self.http.post(f"/do/{action}", params={"series": self.series}, json=order)
        assert response.status_code == status, response.text
        return response

    def subjects(self, store, *ids):
        """People and tubes as a page of the newest revision would send them."""
        opened = Store(str(store))
        cast = load_series(opened, opened.require(self.series)).cast
        return [
            {"id": i, "shown": s} for i, s in zip(ids, each_fingerprint(cast, ids), strict=True)
        ]

    def kill(self):
        kill_tree(self.process.pid)
        self.process.wait()


def signed_in(url, secret, series):
    http = httpx.Client(base_url=url, timeout=120, trust_env=False)
    assert http.post("/login", content=secret).status_code == 204
    return App(url, series, http)


@contextmanager
def running_app(store, series, **variables):
    command = [*FCLUSTER, "review", "--store", str(store), "--port", str(free_port())]
    environment = bare_environment(PYTHONUNBUFFERED=1, **variables)
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as process:
        try:
            link = process.stdout.readline().split()[1]
            app = signed_in(*link.split("/#secret="), series)
            app.link, app.process = link, process
            with closing(app.http):
                yield app
            if process.poll() is None:
                process.send_signal(signal.SIGINT)
                assert process.wait(60) == 0
        finally:
            if process.poll() is None:
                kill_tree(process.pid)
