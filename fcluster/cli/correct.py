"""The commands that correct a series."""

from typing import Annotated

import typer

from fcluster.cli.options import DEFAULT_STORE, Config, SeriesName, StoreUrl, Yes
from fcluster.cli.runtime import run_briefly
from fcluster.cli.summary import count
from fcluster.cli.terminal import say
from fcluster_core.cast.model import by_episode
from fcluster_core.errors import FclusterError, UsageError
from fcluster_core.series import load_series
from fcluster_core.series.erase import person_fingerprint, person_to_forget
from fcluster_core.series.opening import open_series

Person = Annotated[str, typer.Argument(metavar="PERSON", help="An id or a name.")]
Tubes = Annotated[
    list[str], typer.Argument(metavar="TUBE...", help="Tube ids, as in the table `clusters`.")
]
SHOWN_MATCHES = 20


def _target(store: str, series: str | None) -> tuple[str, str]:
    opened, head = open_series(store, series)
    return opened.url, head.series


def _ask_first(question: str, yes: bool) -> None:
    try:
        agreed = yes or typer.confirm(f"{question} This cannot be undone.")
    except typer.Abort:
        agreed = False
    if not agreed:
        raise FclusterError("Nothing was changed. To go ahead without being asked, add --yes.")


def name(
    person: Annotated[str | None, typer.Argument(metavar="PERSON", help="An id or a name.")] = None,
    new_name: Annotated[str | None, typer.Argument(metavar="NAME")] = None,
    folder: Annotated[
        str | None,
        typer.Option("--from", help="A folder of photographs, named after whom they show."),
    ] = None,
    series: SeriesName = None,
    store: StoreUrl = DEFAULT_STORE,
    config: Config = None,
) -> None:
    """Name a person, or the cast from photographs."""
    from fcluster_flows.corrections import name_from_photographs, name_person

    if folder is None and person is not None and new_name is not None:
        say(run_briefly(name_person, *_target(store, series), person, new_name))
    elif folder is not None and person is None:
        done, problems = run_briefly(name_from_photographs, *_target(store, series), folder)
        for line in done:
            say(line)
        if problems:
            raise FclusterError("\n".join(problems))
    else:
        raise UsageError("Give either PERSON and NAME, or --from FOLDER.")


def merge(
    persons: Annotated[list[str], typer.Argument(metavar="PERSON PERSON...", help="Ids or names.")],
    series: SeriesName = None,
    store: StoreUrl = DEFAULT_STORE,
    config: Config = None,
) -> None:
    """Make several people one. The oldest id lives on, with the first name among those given."""
    from fcluster_flows.corrections import merge_people

    if len(persons) < 2:
        raise UsageError("Give at least two people to merge.")
    say(run_briefly(merge_people, *_target(store, series), persons))


def move(
    tubes: Tubes,
    to: Annotated[str, typer.Option(metavar="PERSON|new", help="An id, a name, or new to split.")],
    series: SeriesName = None,
    store: StoreUrl = DEFAULT_STORE,
    config: Config = None,
) -> None:
    """Give tubes to another person, or split them off as a new one."""
    from fcluster_flows.corrections import move_tubes

    say(run_briefly(move_tubes, *_target(store, series), tubes, to))


def confirm(
    tubes: Tubes, series: SeriesName = None, store: StoreUrl = DEFAULT_STORE, config: Config = None
) -> None:
    """Say that tubes have the right person."""
    from fcluster_flows.corrections import confirm_tubes

    say(run_briefly(confirm_tubes, *_target(store, series), tubes))


def apart(
    first: Annotated[str, typer.Argument(metavar="PERSON|TUBE", help="An id or a name.")],
    second: Person,
    series: SeriesName = None,
    store: StoreUrl = DEFAULT_STORE,
    config: Config = None,
) -> None:
    """Say that two people are not one, or that a tube is not a person's."""
    from fcluster_flows.corrections import tell_apart

    say(run_briefly(tell_apart, *_target(store, series), first, second))


def hide(
    person: Person,
    show: Annotated[bool, typer.Option("--show", help="Bring a hidden person back.")] = False,
    series: SeriesName = None,
    store: StoreUrl = DEFAULT_STORE,
    config: Config = None,
) -> None:
    """Leave a poster or an extra out of the people and their appearances."""
    from fcluster_flows.corrections import hide_person

    say(run_briefly(hide_person, *_target(store, series), person, not show))


def undo(series: SeriesName = None, store: StoreUrl = DEFAULT_STORE, config: Config = None) -> None:
    """Take back the latest correction."""
    from fcluster_flows.corrections import undo_correction

    say(run_briefly(undo_correction, *_target(store, series)))


def redo(series: SeriesName = None, store: StoreUrl = DEFAULT_STORE, config: Config = None) -> None:
    """Make the correction that was last undone again."""
    from fcluster_flows.corrections import redo_correction

    say(run_briefly(redo_correction, *_target(store, series)))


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
    person: Person,
    series: SeriesName = None,
    store: StoreUrl = DEFAULT_STORE,
    yes: Yes = False,
    config: Config = None,
) -> None:
    """Erase a person's face data, name and rows for good."""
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
    if tubes:
        from fcluster_core.series.search import near_matches

        near = near_matches(opened, head.series, state, person_id)
        _say_near_matches([f"{m.description} (similarity {m.similarity:.2f})" for m in near])
    _ask_first("Forget them?", yes)
    shown = person_fingerprint(state.cast, person_id)
    say(run_briefly(forget_person, opened.url, head.series, person_id, shown))


def _say_near_matches(matches: list[str]) -> None:
    say(
        "It does not erase these near matches; merge or move them first if they belong:"
        if matches
        else "There is no near match."
    )
    for match in matches[:SHOWN_MATCHES]:
        say(f"  {match}")
    if len(matches) > SHOWN_MATCHES:
        say(f"  and {len(matches) - SHOWN_MATCHES} less alike")
