"""The commands on actors."""

from dataclasses import asdict
from typing import Annotated

import typer

from fcluster.cli.correct import Person, target_of
from fcluster.cli.options import DEFAULT_STORE, Config, Detector, Json, Models, SeriesName, StoreUrl
from fcluster.cli.runtime import run_briefly
from fcluster.cli.summary import say_outcome
from fcluster.cli.terminal import complain, say, say_json, say_table
from fcluster_core.errors import StoreError, UsageError
from fcluster_core.series import load_series
from fcluster_core.series.actors import roles_by_actor
from fcluster_core.series.opening import open_series
from fcluster_core.store.actors import read_actors
from fcluster_core.store.store import Store
from fcluster_core.video.timecode import clock

ExternalId = Annotated[
    str | None, typer.Option(help="The actor's id elsewhere, such as IMDb's or EIDR's.")
]


def link(
    person: Person,
    actor: Annotated[str, typer.Option(help="An actor's name, id or external id.")],
    external_id: ExternalId = None,
    series: SeriesName = None,
    store: StoreUrl = DEFAULT_STORE,
    config: Config = None,
) -> None:
    """Say which actor plays a person. An actor who is not in the store yet is added."""
    from fcluster_flows.actors import link_actor

    say(run_briefly(link_actor, *target_of(store, series), person, actor, external_id))


def unlink(
    person: Person,
    actor: Annotated[
        str | None, typer.Option(help="Turn down the suggestion of this actor.")
    ] = None,
    series: SeriesName = None,
    store: StoreUrl = DEFAULT_STORE,
    config: Config = None,
) -> None:
    """Take a person's link to an actor away."""
    from fcluster_flows.actors import unlink_actor

    say(run_briefly(unlink_actor, *target_of(store, series), person, actor))


def actors(
    actor: Annotated[
        str | None,
        typer.Argument(metavar="ACTOR", help="Only this one: a name, id or external id."),
    ] = None,
    suggest: Annotated[
        bool, typer.Option("--suggest", help="Suggest actors for a series' people.")
    ] = False,
    folder: Annotated[
        str | None,
        typer.Option("--from", help="Keep the photographs in a folder, named after their actors."),
    ] = None,
    rename: Annotated[str | None, typer.Option(help="Give ACTOR this name.")] = None,
    external_id: ExternalId = None,
    series: SeriesName = None,
    store: StoreUrl = DEFAULT_STORE,
    detector: Detector = None,
    models: Models = None,
    as_json: Json = False,
    config: Config = None,
) -> None:
    """List the store's actors with their roles, suggest some, or change them."""
    edits = rename is not None or external_id is not None
    if suggest + (folder is not None) + (actor is not None) > 1 or (edits and actor is None):
        raise UsageError(
            "Give one of --suggest, --from and ACTOR. --rename and --external-id need ACTOR."
        )
    if suggest:
        _say_suggestions(store, series, as_json)
    elif folder is not None:
        from fcluster_flows.actors import add_actor_photographs

        say_outcome(*run_briefly(add_actor_photographs, Store(store).url, folder, detector, models))
    elif edits and actor:
        from fcluster_flows.actors import edit_actor

        say(run_briefly(edit_actor, Store(store).url, actor, rename, external_id))
    else:
        _say_actors(Store(store), actor, as_json)


def _say_actors(store: Store, only: str | None, as_json: bool) -> None:
    if store.format() is None:
        raise StoreError(f"There is no store at {store.location()}; check --store.")
    known, roles = read_actors(store), roles_by_actor(store)
    rows = known.rows() if only is None else [known.actor(only).model_dump()]
    if as_json:
        say_json(
            [row | {"roles": list(map(asdict, roles.get(row["actor_id"], [])))} for row in rows]
        )
    elif not rows:
        say("There is no actor yet. `fcluster link PERSON --actor NAME` adds one.")
    else:
        lines: list[tuple[object, ...]] = []
        for row in rows:
            own = [
                (r.series, r.person_id, r.person_name, r.episodes, clock(r.screen_time_s))
                for r in roles.get(row["actor_id"], [])
            ]
            lines += [(*row.values(), *role) for role in own] or [(*row.values(),)]
        say_table(
            [
                "Actor",
                "Name",
                "External id",
                "Series",
                "Person",
                "Character",
                ">Episodes",
                ">Screen time",
            ],
            lines,
        )


def _say_suggestions(store: str, series: str | None, as_json: bool) -> None:
    opened, head = open_series(store, series)
    from fcluster_core.series.suggest import suggest_actors

    suggested = suggest_actors(opened, head.series, load_series(opened, head))
    if as_json:
        say_json(list(map(asdict, suggested.suggestions)))
    elif suggested.suggestions:
        say_table(
            ["Person", "Name", "May be", ">Similarity", "Known from"],
            (
                (
                    s.person_id,
                    s.person_name,
                    s.actor_name,
                    f"{'weak, ' * s.is_weak}{s.similarity:.2f}",
                    s.known_from or "a photograph",
                )
                for s in suggested.suggestions
            ),
        )
        say("\n`link PERSON --actor NAME` accepts one, and `unlink` with the same turns it down.")
    else:
        say(f"No known actor looks like anyone in {head.series} who has no link.")
    if suggested.warning:
        complain(suggested.warning)
