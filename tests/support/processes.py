"""Child processes, ports, and waiting for either."""

import os
import random
import socket
import sys
import threading
import time
from contextlib import contextmanager, suppress
from socketserver import StreamRequestHandler, ThreadingTCPServer

import psutil

FCLUSTER = (sys.executable, "-m", "fcluster")
_given = set()


def free_port():
    """One below the range that outgoing connections use, so that none takes it meanwhile."""
    while True:
        port = random.SystemRandom().randrange(12_000, 22_000)
        with suppress(OSError):
            if port not in _given:
                for number in (port, port + 10_000):  # SeaweedFS takes both
                    socket.create_server(("127.0.0.1", number)).close()
                _given.add(port)
                return port


def until(condition, seconds=240, what="", every_s=0.3):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"waited {seconds} s for {what or condition}"
        time.sleep(every_s)
    return result


def bare_environment(**more):
    """Without the settings of the tests' own Prefect server."""
    kept = {k: v for k, v in os.environ.items() if not k.startswith(("PREFECT_", "DO_NOT_TRACK"))}
    return kept | {name: str(value) for name, value in more.items()}


def kill_tree(pid):
    """As when a machine loses power: nothing gets to see another process die."""
    with suppress(psutil.NoSuchProcess):
        family = [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]
        for act in ("suspend", "kill"):
            for process in family:
                with suppress(psutil.NoSuchProcess):
                    getattr(process, act)()


def assert_ended(processes, seconds=20):
    def living():
        commands = []
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                commands += [process.cmdline()] * (process.status() != psutil.STATUS_ZOMBIE)
        return commands

    with suppress(AssertionError):
        until(lambda: not living(), seconds)
    assert living() == []


@contextmanager
def recording_proxy():
    """The variables of a machine behind a proxy, and the requests that this proxy has got."""
    requests = []

    class Handler(StreamRequestHandler):
        def handle(self):
            requests.append(self.rfile.readline())
            self.wfile.write(b"HTTP/1.0 502 Bad Gateway\r\n\r\n")

    with ThreadingTCPServer(("127.0.0.1", 0), Handler) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        address = f"127.0.0.1:{proxy.server_address[1]}"
        variables = dict.fromkeys(["http_proxy", "HTTPS_PROXY"], f"http://{address}")
        yield variables | {"all_proxy": f"socks5://{address}", "no_proxy": ".example"}, requests
        proxy.shutdown()
