"""How a run that fails looks in the UI: red, with its cause and no traceback."""

import logging
from collections.abc import Sequence
from typing import TypeVar

from fcluster_core.errors import FclusterError
from fcluster_tasks.context import is_watched

R = TypeVar("R")
SHOWN_PROBLEMS = 10
_our_flows: set[str] = set()
"""A user's own flows may run in this process too."""


class FailedError(FclusterError):
    """A flow has problems to show, and also an answer, which a caller in this process gets."""

    def __init__(self, message: str, answer: object = None) -> None:
        super().__init__(message)
        self.answer = answer


def unless(problems: Sequence[str], answer: R, remark: str = "") -> R:
    """Return a flow's answer. On a server, any problem makes its run end as Failed."""
    if problems and is_watched():
        more = len(problems) - SHOWN_PROBLEMS
        rest = f"The log has {more} more." if more > 0 else ""
        raise FailedError(
            " ".join(filter(None, [*problems[:SHOWN_PROBLEMS], rest, remark])), answer
        )
    return answer


def hide_expected_tracebacks(flow_name: str) -> None:
    """Prefect logs one for every exception, also for those that are written for operators."""
    _our_flows.add(flow_name)
    for name in ("prefect.flow_runs", "prefect.task_runs"):
        logging.getLogger(name).addFilter(_without_traceback)


def _without_traceback(record: logging.LogRecord) -> bool:
    error = record.exc_info[1] if record.exc_info else None
    is_ours = getattr(record, "flow_name", None) in _our_flows
    if not (isinstance(error, FclusterError) or (is_ours and isinstance(error, OSError))):
        return True
    is_repeat = str(record.msg).startswith("Engine execution exited")
    record.msg, record.args, record.exc_info = "%s", (str(error),), None
    return not is_repeat
