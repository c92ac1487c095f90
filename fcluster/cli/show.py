"""The commands that show a series and change nothing in it."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from fcluster.cli.options import (
    DEFAULT_STORE,
    Config,
    Episodes,
    Json,
    Overwrite,
    SeriesName,
    StoreUrl,
)
from fcluster.cli.summary import count, say_people, when
from fcluster.cli.terminal import complain, say, say_json, say_table
from fcluster_core.errors import UsageError
from fcluster_core.series import load_series
from fcluster_core.series.opening import open_series
from fcluster_core.series.status import series_status
from fcluster_core.store.manifest import Manifest
from fcluster_core.store.reader import read_public
from fcluster_core.store.store import Store
from fcluster_core.video.timecode import clock

SHOWN_APPEARANCES, SHOWN_CORRECTIONS = 6, 5


def _some_or_all(store: str, series: str | None) -> list[str]:
    """The series asked for, or else every one. An empty store is an error."""
    return (None if series else Store(store).series()) or [open_series(store, series)[1].series]


def status(
    series: SeriesName = None,
    store: StoreUrl = DEFAULT_STORE,
    as_json: Json = False,
    config: Config = None,
) -> None:
    """List the episodes, settings and corrections of a series, or of every series."""
    states = [series_status(*open_series(store, name)) for name in _some_or_all(store, series)]
    if as_json:
        say_json(states)
        return
    for state in states:
        model = " ".join(filter(None, (state["model"], state["weights_name"])))
        say(f"{state['series']}: revision {state['revision']}, {model}", "bold")
        say(
            f"{count(state['people'], 'person', 'people')}, {state['hidden_people']} more hidden; "
            f"{count(state['tubes'], 'tube')}\n"
        )
        say_table(
            ["Episode", "Status", ">Length", "Source", "Reason"],
            (
                (
                    e["episode"],
                    e["status"],
                    e["duration_s"] and clock(e["duration_s"]),
                    e["source"],
                    e["reason"],
                )
                for e in state["episodes"]
            ),
        )
        if state["removed"]:
            say(f"\nRemoved: {', '.join(state['removed'])}")
        if log := state["corrections"]:
            say(f"\n{count(len(log), 'correction')}; `undo` takes the last:")
            say_table(
                ["Time (UTC)", "Kind", "Person", "Name"],
                (
                    (f"{c['time']:%Y-%m-%d %H:%M}", c["kind"], c["person_id"], c["name"])
                    for c in log[-SHOWN_CORRECTIONS:]
                ),
            )
        if undone := state["undone"]:
            say(f"\n`redo` brings back the {undone[-1]['kind']} on {undone[-1]['person_id']}.")
        say()


def people(
    episode: Episodes = None,
    series: SeriesName = None,
    store: StoreUrl = DEFAULT_STORE,
    as_json: Json = False,
    config: Config = None,
) -> None:
    """List a series' people by screen time, in all of it or in each of some episodes."""
    opened, head = open_series(store, series)
    state = load_series(opened, head)
    table, episodes = ("screen_time", state.chosen(episode)) if episode else ("people", None)
    rows = read_public(opened, head, table, episodes).drop_columns("series").to_pylist()
    if as_json:
        say_json(rows)
        return
    if episode:
        _say_screen_time(rows, head)
    else:
        say_people(rows)
    if (cast := state.cast).hidden:
        say(f"\nHidden: {', '.join(map(cast.label, sorted(cast.hidden)))}")


def _say_screen_time(rows: list[dict[str, Any]], head: Manifest) -> None:
    say_table(
        ["Episode", "Person", "Name", ">Screen time", ">Share", ">First", ">Last"],
        (
            (
                *(r["episode"], r["person_id"], r["person_name"], clock(r["screen_time_s"])),
                *(f"{r['share']:.1%}", when(head, r, "first_s"), when(head, r, "last_s")),
            )
            for r in rows
        ),
    )


def search(
    query: Annotated[
        str,
        typer.Argument(
            metavar="PHOTO|NAME",
            help="A photograph's path or URL, or a person's or an actor's name or id.",
        ),
    ],
    series: SeriesName = None,
    store: StoreUrl = DEFAULT_STORE,
    as_json: Json = False,
    config: Config = None,
) -> None:
    """Find whom a photograph shows, or where a person or an actor is, in one series or all."""
    names = _some_or_all(store, series)
    from fcluster_core.series.search import search as find

    opened = Store(store)
    heads = {name: opened.require(name) for name in names}
    found = find(opened, list(heads.values()), query)
    if as_json:
        say_json(list(map(asdict, found.matches)))
    elif not found.matches:
        say(f"Nobody in {', '.join(names)} matches.")
    else:
        say_table(
            [">Face", "Series", "Person", "Name", "Actor", ">Similarity", "Appears"],
            (
                (
                    *(m.face, m.series, m.person_id, m.person_name, m.actor_name),
                    f"by {m.found_by}" if m.similarity is None else f"{m.similarity:.2f}",
                    "hidden" if m.hidden else _where(heads[m.series], m.appearances),
                )
                for m in found.matches
            ),
        )
    if found.warning:
        complain(found.warning)


def _where(head: Manifest, appearances: list[dict[str, Any]]) -> str:
    shown = ", ".join(
        f"{a['episode']} {when(head, a, 'start_s')}" for a in appearances[:SHOWN_APPEARANCES]
    )
    more = len(appearances) - SHOWN_APPEARANCES
    return f"{shown} and {more} more" if more > 0 else shown


def report(
    series: SeriesName = None,
    store: StoreUrl = DEFAULT_STORE,
    output: Annotated[
        Path | None, typer.Option(help="Write the page here, and not into the store.")
    ] = None,
    person: Annotated[
        list[str] | None,
        typer.Option(help="Show only this person, with more tubes. May be repeated."),
    ] = None,
    overwrite: Overwrite = False,
    config: Config = None,
) -> None:
    """Write a page on the series: its cast, doubtful tubes, timelines and open questions."""
    if person and not output:
        raise UsageError("--person makes a page of its own. Say where with --output.")
    opened, head = open_series(store, series)
    from fcluster_core.series.outputs import Outputs
    from fcluster_core.series.report import save_report, write_report

    if output:
        save_report(Outputs(opened, overwrite), head, output, person or [])
    say(str(output.absolute()) if output else write_report(opened, head.series))
