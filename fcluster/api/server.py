"""Whether the API's work is shown on a Prefect server."""

import os


def has_server() -> bool:
    """With a server, work runs as flows: it publishes events, and `forget` deletes portraits."""
    return bool(os.environ.get("PREFECT_API_URL"))
