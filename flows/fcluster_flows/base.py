"""What every flow has in common: how it is declared, and the parameters of its form."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, ParamSpec, TypeVar

from prefect import Flow
from prefect.runtime import flow_run
from pydantic import Field, PositiveInt

from fcluster_core.io.urls import as_text, public_url
from fcluster_core.settings import DeviceName
from fcluster_flows.failures import FailedError, hide_expected_tracebacks
from fcluster_flows.forms import from_form
from fcluster_flows.heartbeat import heartbeats
from fcluster_tasks.context import is_deployed, worker_settings
from fcluster_tasks.progress import progress_in_the_ui

P = ParamSpec("P")
R = TypeVar("R")


def described(text: str, **limits: Any) -> Any:
    """A parameter's help in the Prefect UI."""
    return Field(description=text, **limits)


StoreUrl = Annotated[str, described("The store's path or URL.", min_length=1)]
SeriesName = Annotated[str, described("The name of the series.", min_length=1)]
EpisodeId = Annotated[str, described("The episode's id.", min_length=1)]
Person = Annotated[str, described("A person's id, name or number, such as Person 3.", min_length=1)]
People = Annotated[
    PositiveInt | None,
    described("The number of people in the whole series. Left out, it is estimated."),
]
Device = Annotated[
    DeviceName | None,
    described("Where the networks run. Left out, it is as the worker is configured."),
]
Replace = Annotated[
    bool, described("Let a video replace an episode that came from another source.")
]
Recluster = Annotated[
    bool, described("Redo the whole series from its stored crops and embeddings.")
]
Retrack = Annotated[
    bool, described("Track the series' videos again, where the tracking settings differ.")
]
Confirm = Annotated[str, described("This cannot be undone. Type the same name or id again.")]
SHOWN_ITEMS = 500
"""Prefect refuses a run whose parameters are over 512 KiB, even one that is in this process."""


class _Flow(Flow[P, R]):
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        try:
            return super().__call__(*args, **kwargs)
        except FailedError as failure:
            return failure.answer

    def serialize_parameters(self, parameters: dict[str, Any]) -> dict[str, Any]:
        """What the server shows of a run in this process: no secret of a URL, and no long list."""
        return {key: _public(v) for key, v in super().serialize_parameters(parameters).items()}


def _public(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _public(item) for key, item in value.items()}
    if isinstance(value, list):
        more = [f"and {len(value) - SHOWN_ITEMS} more"] if len(value) > SHOWN_ITEMS else []
        return [*map(_public, value[:SHOWN_ITEMS]), *more]
    return as_text(public_url(value)) if isinstance(value, str) else value


@dataclass(frozen=True)
class RunName:
    """Makes a run's name from its parameters, without any line break that was typed into them."""

    template: str

    def __call__(self, given: dict[str, Any] | None = None) -> str:
        return " ".join(self.template.format(**given or flow_run.parameters).split())


def flow(name: str, run_name: str) -> Callable[[Callable[P, R]], Flow[P, R]]:
    """Declare a flow. `run_name` is a template of its parameters."""
    hide_expected_tracebacks(name)
    return lambda function: _Flow(
        heartbeats()(progress_in_the_ui()(from_form(function))),
        name=name,
        flow_run_name=RunName(run_name),
        persist_result=False,
    )


def device_name(chosen: DeviceName | None) -> DeviceName:
    """The device that was chosen, or else the worker's."""
    return chosen or (worker_settings().device if is_deployed() else "auto")
