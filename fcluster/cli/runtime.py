"""Running flows from the command line: on the user's Prefect server, if there is one."""

import os
import sys
import tomllib
from pathlib import Path
from typing import TYPE_CHECKING, ParamSpec, TypeVar

from fcluster_core.errors import FclusterError, UsageError
from fcluster_core.io.urls import public_url
from fcluster_core.runtime.proxies import bypass_proxies_for_loopback
from fcluster_core.runtime.telemetry import turn_off_prefect_telemetry

if TYPE_CHECKING:
    from prefect import Flow

P = ParamSpec("P")
R = TypeVar("R")

_DEFAULTS = {
    "PREFECT_SERVER_EPHEMERAL_ENABLED": "true",
    "PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS": "120",
}
_QUIET = {
    "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL",  # the server still gets the log
    "PREFECT_INTERNAL_LOGGING_LEVEL": "CRITICAL",
    "PREFECT_SERVER_LOGGING_LEVEL": "CRITICAL",
}


def configure_prefect() -> None:
    """Turn telemetry and log lines off. Prefect reads settings on import, so call this first."""
    turn_off_prefect_telemetry()
    bypass_proxies_for_loopback()
    for name, value in (_DEFAULTS | _QUIET).items():
        os.environ.setdefault(name, value)


def show_prefect_log() -> None:
    """Turn its log lines on again."""
    for name in _QUIET:
        os.environ.pop(name, None)


def require_server() -> None:
    """For the commands that a temporary server would be no use to."""
    if not has_server():
        raise UsageError("Set PREFECT_API_URL to your Prefect server, or use `fcluster serve`.")


def has_server() -> bool:
    """Whether a server is configured. One that does not answer is an error."""
    if not _may_name_a_server():
        return False
    from prefect.client.orchestration import get_client
    from prefect.exceptions import PrefectHTTPStatusError
    from prefect.settings import get_current_settings

    if not (url := get_current_settings().api.url):
        return False
    with get_client(sync_client=True) as client:
        if error := client.api_healthcheck():
            raise FclusterError(
                f"The Prefect server at {public_url(url)} does not answer. Start it, or unset "
                "PREFECT_API_URL to do without one."
            ) from error
        try:
            client.read_flows(limit=1)
        except PrefectHTTPStatusError as refusal:
            raise FclusterError(
                f"The Prefect server at {public_url(url)} answers {refusal.response.status_code}. "
                "Check PREFECT_API_AUTH_STRING, or for Prefect Cloud PREFECT_API_KEY."
            ) from refusal
    return True


def _may_name_a_server() -> bool:
    """Whether there is any place where one could be named. Asking Prefect itself takes a second."""
    home = Path(os.environ.get("PREFECT_HOME") or Path.home() / ".prefect")
    variables = {"PREFECT_API_URL", "PREFECT_PROFILE", "PREFECT_PROFILES_PATH"}
    dotenv, project = (
        path.read_bytes() if path.is_file() else b""
        for path in (Path(".env"), Path("pyproject.toml"))
    )
    return (
        "prefect" in sys.modules
        or not variables.isdisjoint(map(str.upper, os.environ))
        or (home / "profiles.toml").exists()
        or Path("prefect.toml").exists()
        or b"prefect" in dotenv.lower()
        or (b"prefect" in project and "prefect" in tomllib.loads(project.decode()).get("tool", {}))
    )


def run_briefly(flow: "Flow[P, R]", *args: P.args, **kwargs: P.kwargs) -> R:
    """Run a flow of a few seconds as a flow run if there is a server to see it on.

    A temporary server would take longer than the work, and show it to nobody.
    """
    return flow(*args, **kwargs) if has_server() else flow.fn(*args, **kwargs)
