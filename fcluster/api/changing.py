"""Where a use case that changes the store is run."""

from collections.abc import Callable
from importlib import import_module
from typing import Any, TypeVar

from fcluster.api.server import has_server

R = TypeVar("R")
_FLOW_MODULES = ("corrections", "actors")


def run_change(
    use_case: Callable[..., R], own: tuple[object, ...], on_server: tuple[str, ...], *args: object
) -> R:
    """Call a use case or, on a server, the flow of its name. Their first arguments differ."""
    if not has_server():
        return use_case(*own, *args)
    modules = (import_module(f"fcluster_flows.{name}") for name in _FLOW_MODULES)
    flow: Any = next(
        getattr(m, use_case.__name__) for m in modules if hasattr(m, use_case.__name__)
    )
    return flow(*on_server, *args)
