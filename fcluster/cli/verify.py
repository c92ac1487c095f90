"""The commands that compare faces, and score a series."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from fcluster.cli.options import (
    DEFAULT_STORE,
    Config,
    Device,
    Json,
    Overwrite,
    SeriesName,
    StoreUrl,
)
from fcluster.cli.runtime import run_briefly
from fcluster.cli.terminal import say, say_json, say_table, show_progress
from fcluster_core.series import Series, load_series
from fcluster_core.series.opening import open_series
from fcluster_core.series.outputs import Outputs

_SIDE = "A tube id, a person's id or name, or a photograph."


def verify(
    first: Annotated[str, typer.Argument(metavar="A", help=_SIDE)],
    second: Annotated[str, typer.Argument(metavar="B", help=_SIDE)],
    series: SeriesName = None,
    store: StoreUrl = DEFAULT_STORE,
    as_json: Json = False,
    config: Config = None,
) -> None:
    """Say whether two tubes, people or photographs are the same person, with a probability."""
    opened, head = open_series(store, series)
    from fcluster_flows.metric import verify as flow

    result = run_briefly(flow, opened.url, head.series, first, second)
    if as_json:
        say_json(asdict(result))
    else:
        say(result.sentence)


def train_metric(
    labels: Annotated[
        str,
        typer.Argument(
            metavar="CSV", help="With the columns tube_id,person or tube_a,tube_b,same."
        ),
    ],
    series: SeriesName = None,
    store: StoreUrl = DEFAULT_STORE,
    device: Device = "auto",
    config: Config = None,
) -> None:
    """Train the metric on your labels of a series' tubes, for use on other series."""
    opened, head = open_series(store, series)
    from fcluster_flows.metric import train_metric as flow

    say(run_briefly(flow, opened.url, head.series, labels, device))


def evaluate(
    truth: Annotated[str, typer.Option(help="A CSV of episode,track,frame,x1,y1,x2,y2,character.")],
    series: SeriesName = None,
    store: StoreUrl = DEFAULT_STORE,
    episode: Annotated[
        list[str] | None, typer.Option(help="Score only this episode. May be repeated.")
    ] = None,
    verification: Annotated[
        bool, typer.Option("--verification", help="Score the metric on pairs, and not the people.")
    ] = False,
    plots: Annotated[
        Path, typer.Option(help="With --verification: the folder for the plots.")
    ] = Path("fcluster-plots"),
    overwrite: Overwrite = False,
    device: Device = "auto",
    as_json: Json = False,
    config: Config = None,
) -> None:
    """Score a series against reference face tracks."""
    opened, head = open_series(store, series)
    from fcluster_core.series.evaluate import evaluate as score
    from fcluster_core.series.evaluate import tube_characters

    state = load_series(opened, head)
    if verification:
        _protocols(
            Outputs(opened, overwrite),
            state,
            tube_characters(opened, state, truth, episode or []),
            plots,
            device,
            as_json,
        )
    elif as_json:
        say_json(score(opened, state, truth, episode or []))
    else:
        scores = score(opened, state, truth, episode or []).items()
        say_table(
            ["Measure", ">Value"], ((k, v if isinstance(v, int) else f"{v:.3f}") for k, v in scores)
        )


def _protocols(
    outputs: Outputs,
    series: Series,
    characters: dict[str, str],
    folder: Path,
    device: Device,
    as_json: bool,
) -> None:
    from fcluster_core.evaluation.protocols import FOLDED, KNOWN, UNKNOWN, summarise
    from fcluster_core.report.curves import PLOTS, draw_curves
    from fcluster_core.runtime.device import choose_device
    from fcluster_core.series.protocols import run_protocols

    paths = [str(folder.absolute() / name) for name in PLOTS]
    for path in paths:
        outputs.check(path)
    show_progress()
    results = run_protocols(outputs.store, series, characters, choose_device(device))
    plots = outputs.write(dict(zip(paths, draw_curves(results), strict=True)))
    rows = [
        {
            "protocol": protocol,
            "measure": measure,
            "method": method,
            "mean": mean,
            "deviation": deviation,
            "runs": len(results[protocol]),
        }
        for protocol, measure in ((KNOWN, "ap"), (UNKNOWN, "ap"), (FOLDED, "auc"), (FOLDED, "eer"))
        for method, (mean, deviation) in summarise(results[protocol], measure).items()
    ]
    if as_json:
        say_json({"scores": rows, "plots": plots})
        return
    say_table(
        ["Protocol", "Measure", "Method", ">Mean", ">Deviation", ">Runs"],
        (
            [f"{value:.3f}" if isinstance(value, float) else value for value in row.values()]
            for row in rows
        ),
    )
    say(f"\nPlots: {', '.join(plots)}")
