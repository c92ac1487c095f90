"""Downloading a file over HTTP."""

import requests

from fcluster_core.errors import FclusterError

MAX_BYTES = 1 << 30
"""The published models are a tenth of this at most."""
TIMEOUT_S = 20


def download(url: str) -> bytes:
    """A failure is told in plain words, since a network error repeats the URL's credentials."""
    data = bytearray()
    try:
        with requests.get(url, stream=True, timeout=TIMEOUT_S) as response:
            if not response.ok:
                raise FclusterError(f"the server answered {response.status_code} {response.reason}")
            for chunk in response.iter_content(1 << 20):
                data += chunk
                if len(data) > MAX_BYTES:
                    raise FclusterError("the file is far too large")
    except requests.RequestException:
        raise FclusterError("the server cannot be reached, or the download broke off") from None
    return bytes(data)
