"""The commands that process video."""

import atexit
import gc
import shlex
import time
from pathlib import Path
from typing import Annotated, Any

import typer

from fcluster.cli.first_look import parse_length, say_first_look
from fcluster.cli.options import (
    DEFAULT_STORE,
    Config,
    Device,
    Models,
    NewSeriesName,
    People,
    SeriesName,
    StoreUrl,
    Verbose,
    with_settings,
)
from fcluster.cli.runtime import has_server, run_briefly, show_prefect_log
from fcluster.cli.summary import say_findings, say_run
from fcluster.cli.temporary import start_temporary_server
from fcluster.cli.terminal import say, show_progress
from fcluster_core.errors import FclusterError, UsageError
from fcluster_core.io.inputs import default_series
from fcluster_core.runtime.memory import require_memory
from fcluster_core.series import load_series
from fcluster_core.series.choices import Choices, to_choices
from fcluster_core.series.ingest import Ingested, ingest
from fcluster_core.series.opening import choose_series
from fcluster_core.series.publish import RunOptions
from fcluster_core.series.stages import Stages
from fcluster_core.settings import DeviceName
from fcluster_core.store.store import Store

DEMO_PEOPLE, DEMO_SHOTS = 8, 14
DEMO_MARKER = ".fcluster-demo"
GC_THRESHOLD = 200_000
"""Imports make millions of objects. At its usual 700, the collector walks them again and again."""


@with_settings
def run(
    videos: Annotated[
        list[str] | None, typer.Argument(metavar="VIDEO_OR_FOLDER...", help="Paths or URLs.")
    ] = None,
    series: NewSeriesName = None,
    store: StoreUrl = DEFAULT_STORE,
    episode: Annotated[
        str | None, typer.Option(help="A single video's id. Default: its file's name.")
    ] = None,
    people: People = None,
    device: Device = "auto",
    replace: Annotated[
        bool, typer.Option("--replace", help="Replace an episode that came from another source.")
    ] = False,
    recluster: Annotated[
        bool, typer.Option("--recluster", help="Redo the whole series from its stored crops.")
    ] = False,
    retrack: Annotated[
        bool, typer.Option("--retrack", help="Track the series again with other tracking settings.")
    ] = False,
    first: Annotated[
        str | None,
        typer.Option(
            metavar="LENGTH",
            help="Only show the cast of each video's start, such as 3m. Nothing is published.",
        ),
    ] = None,
    verbose: Verbose = False,
    config: Config = None,
    **settings: Any,
) -> None:
    """Find who is on screen in new episodes, and publish the series' tables."""
    started, choices = time.monotonic(), to_choices(settings)
    first_s = None if first is None else parse_length(first)
    if first_s and (replace or recluster or retrack):
        raise UsageError(
            "--first publishes nothing, so leave out --replace, --recluster and --retrack."
        )
    if not (videos or recluster or retrack):
        raise UsageError("Give at least one video or folder, or --recluster or --retrack.")
    if series is None:
        series = default_series(videos[0]) if videos else choose_series(Store(store), None)
    opened = Store(store)
    if first_s:
        _set_up()
        from fcluster_core.series.first_look import first_look

        look = first_look(opened, series, videos or [], first_s, choices, device, episode, people)
        say_first_look(look, time.monotonic() - started)
        return
    options = RunOptions(people, replace, recluster, retrack)
    result = _ingest(videos or [], series, opened, episode, device, options, choices, verbose)
    say_run(opened, result, time.monotonic() - started)
    _finish(opened, result)


def _set_up() -> None:
    require_memory()
    show_progress()
    gc.set_threshold(GC_THRESHOLD)
    atexit.register(gc.freeze)  # Otherwise it walks them all once more as Python ends.


def _ingest(
    videos: list[str],
    series: str,
    store: Store,
    episode: str | None,
    device: DeviceName,
    options: RunOptions,
    choices: Choices,
    verbose: bool,
) -> Ingested:
    """As a flow run, if there is a server to see it on or Prefect's log is wanted.

    Otherwise a temporary server would cost ten seconds of a core, and show the run to nobody.
    """
    _set_up()
    if verbose:
        show_prefect_log()
    if not has_server():
        if not verbose:
            return ingest(Stages(store, series, device), videos, choices, options, episode)
        start_temporary_server(meanwhile=["fcluster_flows.ingest", "fcluster_core.series.cluster"])
    from fcluster_flows.ingest import ingest as flow

    flags = options.replace, options.recluster, options.retrack
    return flow(videos, series, store.url, episode, options.people, device, *flags, choices=choices)


def _finish(store: Store, result: Ingested) -> None:
    if result.report and not result.all_failed:
        say(f"Review:   fcluster review --store {shlex.quote(store.location())}")
        say(f"Report:   {result.report}")
    if result.problems:
        raise typer.Exit(1)


def repair(
    series: SeriesName = None,
    store: StoreUrl = DEFAULT_STORE,
    weights: Annotated[
        str | None, typer.Option(help="The series' weights, if the store's copy is damaged.")
    ] = None,
    models: Models = None,
    config: Config = None,
) -> None:
    """Read a series' files through, and rebuild those that are missing or corrupt."""
    opened = Store(store)
    series = choose_series(opened, series)
    from fcluster_flows.repair import repair_series

    show_progress()
    result = run_briefly(repair_series, opened.url, series, weights, None, models)
    say_findings(result.findings)
    if result.lost:
        raise typer.Exit(1)
    say(f"{series} is whole.")


def demo(
    folder: Annotated[Path, typer.Option(help="Where the episodes and their store go.")] = Path(
        "fcluster-demo"
    ),
    weights: Annotated[
        str | None, typer.Option(help="Use FaceNet: vggface2, casia-webface, a path or a URL.")
    ] = None,
    models: Models = None,
    device: Device = "auto",
    verbose: Verbose = False,
) -> None:
    """Stage two short episodes from photographs, and run the real pipeline on them."""
    from fcluster_core.demo.photographs import load_photographs
    from fcluster_core.demo.staging import Stage, random_script
    from fcluster_core.io.cache import cache_folder
    from fcluster_core.series.evaluate import evaluate

    _claim_demo_folder(folder)
    say(
        f"Staging two episodes with {DEMO_PEOPLE} people from the ORL Database of Faces "
        "(AT&T Laboratories Cambridge)."
    )
    if weights is None:
        say(
            "Using --detector mtcnn and --model lbp, which need no download and are much weaker "
            "than the defaults. For FaceNet, add --weights vggface2."
        )
    say()
    photographs = load_photographs(cache_folder())
    stage = Stage(photographs)
    for number in (1, 2):
        script = random_script(list(photographs)[:DEMO_PEOPLE], DEMO_SHOTS, seed=number)
        stage.film(folder / "episodes" / f"e{number:02}.mp4", script)
    truth = stage.write_truth(folder / "truth.csv")

    store, model = Store(str(folder / "store")), "facenet" if weights else "lbp"
    started = time.monotonic()
    choices = to_choices(
        {"detector": "mtcnn", "model": model, "weights": weights, "models": models}
    )
    videos, options = [str(folder / "episodes")], RunOptions(recluster=bool(weights))
    result = _ingest(videos, f"demo-{model}", store, None, device, options, choices, verbose)
    say_run(store, result, time.monotonic() - started)
    if result.report:
        scores = evaluate(store, load_series(store, store.require(result.series)), str(truth), [])
        say(
            f"Score:    B-cubed F {scores['bcubed_f']:.2f} against the script, "
            f"which has {scores['people_true']} people"
        )
    _finish(store, result)


def _claim_demo_folder(folder: Path) -> None:
    """The demo overwrites its episodes and labels, so it keeps out of a folder with the user's."""
    marker = folder / DEMO_MARKER
    ours = marker.exists() or any(folder.glob("store/_series/series=demo-*"))
    for name in ("episodes", "truth.csv"):
        if not ours and (folder / name).exists():
            raise FclusterError(f"{folder / name} is not the demo's. Choose another --folder.")
    folder.mkdir(parents=True, exist_ok=True)
    marker.touch()
