"""The commands on scenes and exports."""

from typing import Annotated, Any

import typer

from fcluster.cli.correct import target_of
from fcluster.cli.options import (
    DEFAULT_STORE,
    Config,
    Episodes,
    Json,
    Overwrite,
    SeriesName,
    StoreUrl,
)
from fcluster.cli.runtime import run_briefly
from fcluster.cli.summary import when
from fcluster.cli.terminal import say, say_json, say_table, show_progress
from fcluster_core.errors import UsageError
from fcluster_core.report.exports import Unit
from fcluster_core.series import load_series
from fcluster_core.series.export_options import ExportOptions
from fcluster_core.series.opening import open_series
from fcluster_core.series.scenes import list_scenes


def scenes(
    csv: Annotated[
        str | None, typer.Option("--from", help="Take them from a CSV of episode,start_s.")
    ] = None,
    chapters: Annotated[
        bool, typer.Option("--chapters", help="Take the videos' chapters.")
    ] = False,
    find: Annotated[
        bool, typer.Option("--find", help="Find them again, in place of any that were given.")
    ] = False,
    episode: Episodes = None,
    series: SeriesName = None,
    store: StoreUrl = DEFAULT_STORE,
    as_json: Json = False,
    config: Config = None,
) -> None:
    """List the scenes and who is in each, or give your own boundaries."""
    if (ways := (csv is not None) + chapters + find) > 1:
        raise UsageError("Give one of --from, --chapters and --find.")
    if ways:
        from fcluster_flows.corrections import set_scenes

        say(run_briefly(set_scenes, *target_of(store, series), csv, chapters, episode))
        return
    opened, head = open_series(store, series)
    rows = list_scenes(opened, load_series(opened, head), episode or ())
    if as_json:
        say_json(rows)
        return
    say_table(
        ["Episode", ">Scene", ">Start", ">End", "From", "People"],
        (
            (
                *(
                    row["episode"],
                    row["scene"],
                    when(head, row, "start_s"),
                    when(head, row, "end_s"),
                ),
                row["origin"],
                ", ".join(p["person_name"] or p["person_id"] for p in row["people"]),
            )
            for row in rows
        ),
    )


def _option(name: str, panel: str | None = None) -> Any:
    flag, text = f"--{name.replace('_', '-')}", ExportOptions.model_fields[name].description
    return typer.Option(flag, help=text, rich_help_panel=panel)


def export(
    output: Annotated[
        str,
        typer.Argument(
            metavar="FILE",
            help="Its extension chooses: .csv, .json or .vtt for who is on screen; .otio, .xml or "
            ".edl for a cut; .mp4 for a preview or a reel; .zip for portraits.",
        ),
    ],
    series: SeriesName = None,
    store: StoreUrl = DEFAULT_STORE,
    episode: Episodes = None,
    person: Annotated[
        list[str] | None, typer.Option(help="Only this person. May be repeated.")
    ] = None,
    named_only: Annotated[bool, _option("named_only")] = False,
    by: Annotated[Unit | None, _option("by")] = None,
    portraits: Annotated[bool, _option("portraits")] = False,
    source: Annotated[str | None, _option("source")] = None,
    overwrite: Overwrite = False,
    reel: Annotated[bool, _option("reel", "A cut")] = False,
    gap: Annotated[float | None, _option("gap", "A cut")] = None,
    min_length: Annotated[float | None, _option("min_length", "A cut")] = None,
    handles: Annotated[float | None, _option("handles", "A cut")] = None,
    min_confidence: Annotated[float | None, _option("min_confidence", "A cut")] = None,
    config: Config = None,
) -> None:
    """Export scenes, screen time, appearances, portraits, a cut for an editor, or a preview."""
    options = ExportOptions.of(
        episodes=episode,
        people=person,
        named_only=named_only,
        by=by,
        portraits=portraits,
        source=source,
        overwrite=overwrite,
        reel=reel,
        gap=gap,
        min_length=min_length,
        handles=handles,
        min_confidence=min_confidence,
    )
    opened, head = open_series(store, series)
    from fcluster_core.series.export import export as write

    show_progress()
    for path in write(opened, head.series, load_series(opened, head), output, options):
        say(path)
