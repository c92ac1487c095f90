"""The `fcluster` command. Each command imports what it needs: torch and Prefect take seconds."""

import sys
from collections.abc import Callable
from importlib.metadata import version
from io import TextIOWrapper
from typing import Annotated

import typer

from fcluster.cli import actors, correct, deliver, erase, models, operate, review, run, show, verify
from fcluster.cli.options import check_environment
from fcluster.cli.runtime import configure_prefect
from fcluster.cli.terminal import complain, say
from fcluster_core.errors import FclusterError, UsageError
from fcluster_core.runtime.interruptions import never_losing
from fcluster_core.runtime.memory import TOO_LITTLE, is_lack_of_memory
from fcluster_core.runtime.progress import notice

app = typer.Typer(
    help="Episodes of a series go in; out comes who is on screen, when and where, as Parquet.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode="markdown",
)
_PANELS: dict[str, list[Callable[..., None]]] = {
    "Process": [run.run, run.repair, run.demo, models.models],
    "Operate": [operate.serve, operate.deploy, operate.worker],
    "Show": [
        show.status,
        show.people,
        show.search,
        show.report,
    ],
    "Deliver": [deliver.scenes, deliver.export],
    "Actors": [actors.actors, actors.link, actors.unlink],
    "Verify": [verify.verify, verify.train_metric, verify.evaluate],
    "Correct": [
        review.review,
        correct.name,
        correct.merge,
        correct.move,
        correct.confirm,
        correct.apart,
        correct.hide,
        correct.undo,
        correct.redo,
        erase.remove,
        erase.forget,
    ],
}
for panel, commands in _PANELS.items():
    for command in commands:
        app.command(rich_help_panel=panel)(command)


def _show_version(wanted: bool) -> None:
    if wanted:
        say(f"fcluster {version('fcluster')}")
        raise typer.Exit


@app.callback()
def _start(
    _version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    check_environment()
    configure_prefect()
    notice.set(complain)


def main() -> None:
    """Exit with 0 when done, 1 if something was refused or failed, and 2 on wrong usage."""
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # The locale may lack a name's letters.
    try:
        with never_losing(KeyboardInterrupt):
            app(prog_name="fcluster")
    except UnicodeEncodeError as error:
        if error.encoding == "utf-8":
            raise
        complain(f"This locale cannot name the file {error.object}. Set PYTHONUTF8=1.")
        sys.exit(1)
    except Exception as error:
        lacks_memory = is_lack_of_memory(error)
        if not (lacks_memory or isinstance(error, FclusterError | OSError)):
            raise
        complain(TOO_LITTLE if lacks_memory else str(error))
        sys.exit(2 if isinstance(error, UsageError) else 1)
