"""Keeping requests for this machine's own servers away from a proxy."""

import os
from urllib.request import getproxies

_LOOPBACK = ("127.0.0.1", "localhost", "::1")


def bypass_proxies_for_loopback() -> None:
    """A proxy cannot reach this machine's loopback, and would learn the server's login.

    Prefect has several clients, for HTTP and for WebSockets. All of them read `no_proxy`.
    """
    proxies = getproxies()
    exempt = proxies.pop("no", "")
    if not proxies or exempt == "*":
        return
    # On macOS these may be the system's, which Python no longer reads once any variable is set.
    os.environ.update({f"{scheme}_proxy": url for scheme, url in proxies.items()})
    hosts = dict.fromkeys(filter(None, [*map(str.strip, exempt.split(",")), *_LOOPBACK]))
    os.environ["no_proxy"] = os.environ["NO_PROXY"] = ",".join(hosts)
