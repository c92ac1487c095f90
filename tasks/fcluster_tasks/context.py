"""Where the present code runs: in a flow run or not, on a server or not, on a worker or not."""

from prefect import get_run_logger
from prefect.context import FlowRunContext
from prefect.settings import get_current_settings


def is_deployed() -> bool:
    """Whether a worker started this flow run, from a deployment."""
    context = FlowRunContext.get()
    return bool(context and context.flow_run and context.flow_run.deployment_id)


def is_watched() -> bool:
    """Whether this is a flow run on a lasting server. Nobody looks at a temporary one."""
    return bool(FlowRunContext.get() and get_current_settings().api.url)


def logged(sentence: str) -> str:
    """Put a flow's answer in its log, where the UI shows it, and return it."""
    if FlowRunContext.get():
        get_run_logger().info("%s", sentence)
    return sentence
