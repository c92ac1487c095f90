"""The commands that erase for good. Each shows what will go, and asks first."""

from typing import Annotated

import typer

from fcluster.cli.options import DEFAULT_STORE, Config, SeriesName, StoreUrl, Yes
from fcluster.cli.runtime import run_briefly
from fcluster.cli.summary import count
from fcluster.cli.terminal import say
from fcluster_core.cast.model import by_episode
from fcluster_core.errors import FclusterError, UsageError
from fcluster_core.series import load_series
from fcluster_core.series.erase import (
    parts_fingerprint,
    parts_of,
    person_fingerprint,
    person_to_forget,
)
from fcluster_core.series.opening import open_series
from fcluster_core.store.actors import read_actors
from fcluster_core.store.store import Store

SHOWN_MATCHES = 20


def remove(
    episode: Annotated[str, typer.Argument(metavar="EPISODE")],
    series: SeriesName = None,
    store: StoreUrl = DEFAULT_STORE,
    yes: Yes = False,
    config: Config = None,
) -> None:
    """Take an episode out of a series for good."""
    from fcluster_flows.corrections import remove_episode

    opened, head = open_series(store, series)
    record = load_series(opened, head).episode(episode)
    say(
        f"This removes episode {episode} of {head.series} ({record.source}), "
        f"with its {count(record.tubes, 'tube')}."
    )
    _ask_first("Remove it?", yes)
    say(run_briefly(remove_episode, opened.url, head.series, episode, record.sha256))


def forget(
    person: Annotated[str | None, typer.Argument(metavar="PERSON", help="An id or a name.")] = None,
    actor: Annotated[str | None, typer.Option(help="Erase this actor, in every series.")] = None,
    series: SeriesName = None,
    store: StoreUrl = DEFAULT_STORE,
    yes: Yes = False,
    config: Config = None,
) -> None:
    """Erase a person's face data, name and rows for good, or an actor's in every series."""
    if person is not None and actor is None:
        _forget_person(store, series, person, yes)
    elif actor is not None and person is None:
        _forget_actor(Store(store), actor, yes)
    else:
        raise UsageError("Give either PERSON or --actor.")


def _forget_actor(store: Store, text: str, yes: bool) -> None:
    actor = read_actors(store).actor(text)
    parts = parts_of(store, actor.actor_id)
    from fcluster_core.series.search import search_name
    from fcluster_flows.actors import forget_actor

    say(f"This erases the actor {actor.label}, their photographs, and each person whom they play:")
    for series, cast, person in parts:
        tubes = count(len(cast.where("person_id", [person])), "tube")
        say(f"  {cast.label(person)} of {series}, with {tubes} and the series' older revisions")
    if not parts:
        say("  nobody")
    found = search_name(store, list(map(store.require, store.series())), actor.actor_id)
    _say_near_matches(
        [
            f"person {m.person_id} of series {m.series} (similarity {m.similarity:.2f})"
            for m in found.matches
            if m.found_by == "face"
        ],
        "link",
    )
    if found.warning:
        say(found.warning, "yellow")
    _ask_first("Forget them?", yes)
    say(run_briefly(forget_actor, store.url, actor.actor_id, parts_fingerprint(parts)))


def _forget_person(store: str, series: str | None, person: str, yes: bool) -> None:
    opened, head = open_series(store, series)
    state = load_series(opened, head)
    person_id = person_to_forget(opened, head.series, state.cast, person)
    from fcluster_flows.corrections import forget_person

    say(f"This erases {state.cast.label(person_id)} from {head.series}:")
    if tubes := state.cast.where("person_id", [person_id]):
        say(
            f"  {count(len(tubes), 'tube')} in {', '.join(by_episode(tubes))}, "
            "with their boxes, crops and embeddings"
        )
    say("  their name, their corrections and their rows in every table")
    say("  the series' older revisions, its report and its learned metric")
    if actor := read_actors(opened).by_id.get(state.cast.links.get(person_id, "")):
        say(f"  their link to {actor.label}, and that actor if they play nobody else")
    if tubes:
        from fcluster_core.series.search import near_matches

        near = near_matches(opened, head.series, state, person_id)
        _say_near_matches(
            [f"{m.description} (similarity {m.similarity:.2f})" for m in near], "merge or move"
        )
    _ask_first("Forget them?", yes)
    shown = person_fingerprint(state.cast, person_id)
    say(run_briefly(forget_person, opened.url, head.series, person_id, shown))


def _say_near_matches(matches: list[str], remedy: str) -> None:
    say(
        f"It does not erase these near matches; {remedy} them first if they belong:"
        if matches
        else "There is no near match."
    )
    for match in matches[:SHOWN_MATCHES]:
        say(f"  {match}")
    if len(matches) > SHOWN_MATCHES:
        say(f"  and {len(matches) - SHOWN_MATCHES} less alike")


def _ask_first(question: str, yes: bool) -> None:
    try:
        agreed = yes or typer.confirm(f"{question} This cannot be undone.")
    except typer.Abort:
        agreed = False
    if not agreed:
        raise FclusterError("Nothing was changed. To go ahead without being asked, add --yes.")
