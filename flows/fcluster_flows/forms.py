"""What an operator types into a deployment's form, made fit for use before the flow starts."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import PurePosixPath
from typing import Any, ParamSpec, TypeVar
from unicodedata import category

from pydantic import BaseModel

from fcluster_core.advice import in_a_form
from fcluster_core.errors import UsageError
from fcluster_core.io.litter import is_picture
from fcluster_core.io.model_files import PUBLISHED
from fcluster_tasks.context import is_called, is_deployed

P = ParamSpec("P")
R = TypeVar("R")

PATH_FIELDS = frozenset(
    "store inbox videos source output folder csv labels weights models".split()  # noqa: SIM905
)
PHOTOGRAPH_FIELDS = frozenset(("first", "second"))
"""These take a name, an id or a photograph's path."""
CLEARED_BY_EMPTY = frozenset(("external_id", "metric_from"))


def from_form(function: Callable[P, R]) -> Callable[P, R]:
    """Clean the arguments that were typed, and word a deployment's advice for its form."""
    signature = inspect.signature(function)

    @wraps(function)
    def cleaning(*args: P.args, **kwargs: P.kwargs) -> R:
        bound, token = signature.bind(*args, **kwargs), in_a_form.set(is_deployed())
        try:
            if is_deployed() and not is_called():
                _clean(bound)
            return function(*bound.args, **bound.kwargs)
        finally:
            in_a_form.reset(token)

    return cleaning


def _clean(bound: inspect.BoundArguments) -> None:
    for field, value in bound.arguments.items():
        bound.arguments[field] = cleaned(field, value)
        if bound.arguments[field] is None:
            if (default := bound.signature.parameters[field].default) is inspect.Parameter.empty:
                raise UsageError(f"The field {field} is empty.")
            bound.arguments[field] = default


def cleaned(field: str, value: Any) -> Any:
    """Every text field takes several lines, so Enter adds a line break. A blank one is left out."""
    if isinstance(value, list):
        return [item for item in (cleaned(field, item) for item in value) if item is not None]
    if isinstance(value, BaseModel):
        given = value.model_fields_set
        return value.model_copy(update={key: cleaned(key, getattr(value, key)) for key in given})
    if not isinstance(value, str):
        return value
    if not (text := value.strip()):
        return text if field in CLEARED_BY_EMPTY else None
    if any(category(character) in ("Cc", "Zl", "Zp") for character in text):
        raise UsageError(f"The field {field} has a line break or another control character.")
    if _is_path(field, text) and not (text.startswith(("/", "~")) or "://" in text):
        raise UsageError(
            f"The field {field} has the relative path {text}, and a worker has no folder of "
            "yours to start from. Give a full path or a URL."
        )
    return text


def require_confirmation(field: str, value: str, confirm: str) -> None:
    """A form runs on one click, so it asks again for the name of what it would erase."""
    if is_deployed() and confirm.casefold() != value.casefold():
        raise UsageError(
            f"Nothing was changed. This cannot be undone, so type the {field} again in the field "
            "confirm."
        )


def _is_path(field: str, text: str) -> bool:
    if field in PHOTOGRAPH_FIELDS:
        return is_picture(PurePosixPath(text))
    return field in PATH_FIELDS and not (field == "weights" and text in PUBLISHED)
