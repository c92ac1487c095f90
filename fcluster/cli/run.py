"""The commands that process video."""

import gc
import shlex
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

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
from fcluster_core.series.choices import to_choices
from fcluster_core.series.opening import choose_series
from fcluster_core.store.store import Store

if TYPE_CHECKING:
    from fcluster_core.series.ingest import Ingested

DEMO_PEOPLE, DEMO_SHOTS = 8, 14
DEMO_MARKER = ".fcluster-demo"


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
    verbose: Verbose = False,
    config: Config = None,
    **settings: Any,
) -> None:
    """Find who is on screen in new episodes, and publish the series' tables."""
    started, choices = time.monotonic(), to_choices(settings)
    if not (videos or recluster or retrack):
        raise UsageError("Give at least one video or folder, or --recluster or --retrack.")
    if series is None:
        series = default_series(videos[0]) if videos else choose_series(Store(store), None)
    opened = Store(store)
    result = _main_flow(verbose)(
        videos or [],
        series,
        opened.url,
        episode,
        people,
        device,
        replace,
        recluster,
        retrack,
        choices=choices,
    )
    say_run(opened, result, time.monotonic() - started)
    _finish(opened, result)


def _main_flow(verbose: bool) -> Callable[..., "Ingested"]:
    """The main flow, with a server to run on and its progress on show."""
    require_memory()
    if verbose:
        show_prefect_log()
    show_progress()
    gc.disable()  # the imports make millions of objects, which it would walk again and again
    if not has_server():
        start_temporary_server(
            meanwhile=[
                "fcluster_flows.ingest",
                "fcluster_core.series.track",
                "fcluster_core.series.cluster",
            ]
        )
    from fcluster_flows.ingest import ingest

    gc.freeze()
    gc.enable()
    return ingest


def _finish(store: Store, result: "Ingested") -> None:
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
    from fcluster_core.io.model_files import cache_folder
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
    result = _main_flow(verbose)(
        [str(folder / "episodes")],
        f"demo-{model}",
        store.url,
        choices=choices,
        device=device,
        recluster=bool(weights),
    )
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
