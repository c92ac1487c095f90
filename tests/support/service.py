"""A real `fcluster serve`, which can be stopped and started again."""

import re
import subprocess
from contextlib import suppress

import psutil

from tests.support.processes import FCLUSTER, bare_environment, free_port, kill_tree, until
from tests.support.server import Api


class Service:
    def __init__(self, folder, inbox, store, *options, **variables):
        self.folder, self.inbox, self.store, port = folder, inbox, store, free_port()
        self.url, self._variables = f"http://127.0.0.1:{port}", variables
        words = "serve", "--inbox", inbox, "--store", store, "--port", port, "--settle", 0
        self.command = [*FCLUSTER, *map(str, (*words, *options))]

    def launch(self):
        with (self.folder / "out").open("w") as out:
            environment = bare_environment(**self._variables)
            self.process = subprocess.Popen(
                self.command, cwd=self.folder, env=environment, stdout=out, stderr=out
            )

    def start(self):
        self.launch()
        until(lambda: "env.sh" in self.said or self.process.poll() is not None)
        assert self.url in self.said, self.said
        self.login = (self.folder / "fcluster-server/login").read_text().strip()
        self.api = Api(f"{self.url}/api", self.login)

    def kill(self):
        kill_tree(self.process.pid)
        self.process.wait()

    @property
    def said(self):
        return (self.folder / "out").read_text()

    def address(self, label):
        return re.search(rf"{label}: +(\S+)", self.said)[1]

    @property
    def review_secret(self):
        return (self.folder / "fcluster-server/review-secret").read_text().strip()

    @property
    def family(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    @property
    def workers(self):
        return [p for p in psutil.Process(self.process.pid).children() if "worker" in p.cmdline()]

    def process_of(self, run):
        for process in self.family:
            with suppress(psutil.Error):
                is_engine = "prefect.engine" in process.cmdline()
                if is_engine and process.environ()["PREFECT__FLOW_RUN_ID"] == run["id"]:
                    return process
        return None
