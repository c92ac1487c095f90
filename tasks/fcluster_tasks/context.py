"""Where the present code runs: in a flow run or not, on a server or not, on a worker or not."""

from prefect import get_run_logger
from prefect.context import FlowRunContext
from prefect.settings import get_current_settings
from pydantic import ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from fcluster_core.errors import UsageError
from fcluster_core.settings import DeviceName

CALLED = "called"
"""The tag of a run whose answer another run will read."""


class WorkerSettings(BaseSettings):
    """What a worker's FCLUSTER_ variables say."""

    model_config = SettingsConfigDict(env_prefix="FCLUSTER_", env_ignore_empty=True)

    device: DeviceName = "cuda"
    """CUDA unless it says otherwise, so that a lost driver does not go unnoticed."""
    portraits: bool = True
    review_url: str | None = None
    """Where operators reach the review app."""


def worker_settings() -> WorkerSettings:
    """Read the variables, and name one that is wrong."""
    try:
        return WorkerSettings()
    except ValidationError as error:
        fault = error.errors()[0]
        variable = f"FCLUSTER_{fault['loc'][0]}".upper()
        raise UsageError(f"{variable} is {fault['input']}: {fault['msg'].lower()}.") from error


def is_deployed() -> bool:
    """Whether a worker started this flow run, from a deployment."""
    context = FlowRunContext.get()
    return bool(context and context.flow_run and context.flow_run.deployment_id)


def is_called() -> bool:
    """Whether another run started this one on a worker, and will read its answer."""
    context = FlowRunContext.get()
    return bool(is_deployed() and context and context.flow_run and CALLED in context.flow_run.tags)


def has_lasting_server() -> bool:
    """Nobody looks at a temporary one."""
    return bool(get_current_settings().api.url)


def is_watched() -> bool:
    """Whether this is a flow run on a lasting server."""
    return bool(FlowRunContext.get()) and has_lasting_server()


def logged(sentence: str) -> str:
    """Put a flow's answer in its log, where the UI shows it, and return it."""
    if FlowRunContext.get():
        get_run_logger().info("%s", sentence)
    return sentence
