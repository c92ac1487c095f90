"""Options that commands share. Each comes from its flag, else its variable, else the TOML file."""

import difflib
import inspect
import os
import tomllib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import typer

from fcluster_core.errors import UsageError
from fcluster_core.runtime.limits import CORES_VARIABLE, allowed_cores
from fcluster_core.series.choices import Choices, plain_type
from fcluster_core.series.export_options import ExportOptions
from fcluster_core.settings import DetectorName, DeviceName

PREFIX = "FCLUSTER_"
DEFAULT_STORE = "fcluster-store"
_OPERATIONS = ("inbox", "port", "every", "settle", "home", "portraits", "track_on")
_REVIEW = ("review_host", "review_port", "review_url", "review_secret")
_KEYS = (
    "series",
    "store",
    "device",
    "people",
    "verbose",
    *_OPERATIONS,
    *_REVIEW,
    *Choices.model_fields,
)
Command = TypeVar("Command", bound=Callable[..., None])


def _option(key: str, text: str, *flags: str, **more: Any) -> Any:
    return typer.Option(*flags, help=text, envvar=PREFIX + key.upper(), show_envvar=False, **more)


def _unknown(name: str, where: str, known: Iterable[str]) -> UsageError:
    near = difflib.get_close_matches(name, list(known), n=1)
    hint = f"Did you mean {near[0]}?" if near else "`fcluster run --help` lists the settings."
    return UsageError(f"{name} in {where} is not a setting. {hint}")


def check_environment() -> None:
    """A misspelt variable would otherwise be ignored in silence."""
    known = [PREFIX + key.upper() for key in (*_KEYS, "config", "cores")]
    for name in os.environ:
        if name.startswith(PREFIX) and name not in known:
            raise _unknown(name, "the environment", known)
    if os.environ.get(CORES_VARIABLE) and not allowed_cores():
        raise UsageError(f"{CORES_VARIABLE} must be a whole number, and at least 1.")


def _load_config(context: typer.Context, path: Path | None) -> None:
    if path is None:
        return
    try:
        table = tomllib.loads(path.read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise UsageError(f"{path} cannot be read as TOML in UTF-8: {error}.") from error
    context.default_map = {}
    for written, value in table.items():
        key = written.replace("-", "_")
        if isinstance(value, dict | list):
            raise UsageError(
                f"{written} in {path} must be a single value; the file has no sections."
            )
        if key not in _KEYS:
            raise _unknown(written, str(path), _KEYS)
        if key in context.default_map:
            raise UsageError(f"{key} is in {path} twice.")
        context.default_map[key] = str(value)  # parsed like a flag, so 2.5 is no whole number


Config = Annotated[
    Path | None, _option("config", "A TOML file of settings.", callback=_load_config, is_eager=True)
]
StoreUrl = Annotated[str, _option("store", "The store: a path or URL.")]
SeriesName = Annotated[
    str | None, _option("series", "The series. Needless if the store has only one.")
]
NewSeriesName = Annotated[
    str | None, _option("series", "The series. Default: the first input's name.")
]
Device = Annotated[DeviceName, _option("device", "Where the networks run.")]
People = Annotated[
    int | None,
    _option("people", "The number of people in the whole series. Default: estimated.", min=1),
]
Verbose = Annotated[
    bool,
    typer.Option(
        "--verbose", help="Show Prefect's log.", envvar=PREFIX + "VERBOSE", show_envvar=False
    ),
]
Inbox = Annotated[str, _option("inbox", "A path or URL with a folder of video for each series.")]
Port = Annotated[int, _option("port", "The UI's port, on 127.0.0.1.", min=1, max=65535)]
Every = Annotated[int, _option("every", "Seconds between scans of the inbox.", min=1)]
Settle = Annotated[
    int, _option("settle", "Seconds that a file must lie unchanged before it is taken.", min=0)
]
Home = Annotated[Path, _option("home", "Where the server keeps its history, password and logs.")]
Portraits = Annotated[bool, _option("portraits", "Show faces in the Prefect UI.")]
TrackOn = Annotated[Literal["cpu", "gpu"], _option("track_on", "The work pool that tracks.")]
ReviewHost = Annotated[str, _option("review_host", "The address to listen on.", "--host")]
ReviewPort = Annotated[int, _option("review_port", "The port.", "--port", min=1, max=65535)]
ServedReviewPort = Annotated[
    int | None,
    _option("review_port", "The review app's port. Default: 4300 if it is free.", min=1, max=65535),
]
OwnReviewUrl = Annotated[
    str | None, _option("review_url", "How operators reach it, if by a name or a proxy.", "--url")
]
ReviewUrl = Annotated[
    str | None, _option("review_url", "The review app's address, for the cast to link to.")
]
_SECRET = "Default: one is made. Other users can see a flag, so prefer FCLUSTER_REVIEW_SECRET."
ReviewSecret = Annotated[str | None, _option("review_secret", _SECRET, "--secret")]
ServedReviewSecret = Annotated[str | None, _option("review_secret", f"The review app's. {_SECRET}")]
Models = Annotated[str | None, _option("models", "A folder of published models.")]
Detector = Annotated[
    DetectorName | None, _option("detector", "The face detector. Default: that of the series.")
]
Episodes = Annotated[list[str] | None, typer.Option(help="Only this episode. May be repeated.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Overwrite = Annotated[
    bool, typer.Option("--overwrite", help=ExportOptions.model_fields["overwrite"].description)
]
Yes = Annotated[bool, typer.Option("--yes", help="Do not ask first.")]


def with_settings(command: Command) -> Command:
    """Give a command that takes `**settings` a flag for each field of `Choices`."""
    signature = inspect.signature(command)
    parameters = [p for p in signature.parameters.values() if p.kind is not p.VAR_KEYWORD]
    for key, field in Choices.model_fields.items():
        annotation: Any = Annotated[
            plain_type(key) | None,
            _option(key, field.description or "", rich_help_panel="Settings", show_default=False),
        ]
        parameters.append(
            inspect.Parameter(
                key, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
            )
        )
    command.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return command
