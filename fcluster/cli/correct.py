"""The commands that correct a series."""

from typing import Annotated

import typer

from fcluster.cli.options import DEFAULT_STORE, Config, SeriesName, StoreUrl
from fcluster.cli.runtime import run_briefly
from fcluster.cli.summary import say_outcome
from fcluster.cli.terminal import say
from fcluster_core.errors import UsageError
from fcluster_core.io.sources import is_folder
from fcluster_core.series.opening import open_series

Person = Annotated[str, typer.Argument(metavar="PERSON", help="An id or a name.")]
Tubes = Annotated[
    list[str], typer.Argument(metavar="TUBE...", help="Tube ids, as in the table `clusters`.")
]


def target_of(store: str, series: str | None) -> tuple[str, str]:
    """The store's URL and the series' name, as a flow takes them."""
    opened, head = open_series(store, series)
    return opened.url, head.series


def name(
    person: Annotated[str | None, typer.Argument(metavar="PERSON", help="An id or a name.")] = None,
    new_name: Annotated[str | None, typer.Argument(metavar="NAME")] = None,
    source: Annotated[
        str | None,
        typer.Option(
            "--from",
            help="A folder of photographs named after whom they show, or a CSV of names.",
        ),
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="With --from: only say what would be done.")
    ] = False,
    series: SeriesName = None,
    store: StoreUrl = DEFAULT_STORE,
    config: Config = None,
) -> None:
    """Name a person, or the cast from photographs or a CSV."""
    from fcluster_flows.corrections import name_from_csv, name_from_photographs, name_person

    if source is None and person is not None and new_name is not None and not dry_run:
        say(run_briefly(name_person, *target_of(store, series), person, new_name))
    elif source is not None and person is None:
        given = *target_of(store, series), source, dry_run
        if is_folder(source):
            say_outcome(*run_briefly(name_from_photographs, *given))
        else:
            say_outcome(*run_briefly(name_from_csv, *given))
    else:
        raise UsageError("Give either PERSON and NAME, or --from with a folder or a CSV.")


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
    say(run_briefly(merge_people, *target_of(store, series), persons))


def move(
    tubes: Tubes,
    to: Annotated[str, typer.Option(metavar="PERSON|new", help="An id, a name, or new to split.")],
    series: SeriesName = None,
    store: StoreUrl = DEFAULT_STORE,
    config: Config = None,
) -> None:
    """Give tubes to another person, or split them off as a new one."""
    from fcluster_flows.corrections import move_tubes

    say(run_briefly(move_tubes, *target_of(store, series), tubes, to))


def confirm(
    tubes: Tubes, series: SeriesName = None, store: StoreUrl = DEFAULT_STORE, config: Config = None
) -> None:
    """Say that tubes have the right person."""
    from fcluster_flows.corrections import confirm_tubes

    say(run_briefly(confirm_tubes, *target_of(store, series), tubes))


def apart(
    first: Annotated[str, typer.Argument(metavar="PERSON|TUBE", help="An id or a name.")],
    second: Person,
    series: SeriesName = None,
    store: StoreUrl = DEFAULT_STORE,
    config: Config = None,
) -> None:
    """Say that two people are not one, or that a tube is not a person's."""
    from fcluster_flows.corrections import tell_apart

    say(run_briefly(tell_apart, *target_of(store, series), first, second))


def hide(
    person: Person,
    show: Annotated[bool, typer.Option("--show", help="Bring a hidden person back.")] = False,
    series: SeriesName = None,
    store: StoreUrl = DEFAULT_STORE,
    config: Config = None,
) -> None:
    """Leave a poster or an extra out of the people and their appearances."""
    from fcluster_flows.corrections import hide_person

    say(run_briefly(hide_person, *target_of(store, series), person, not show))


def undo(series: SeriesName = None, store: StoreUrl = DEFAULT_STORE, config: Config = None) -> None:
    """Take back the latest correction."""
    from fcluster_flows.corrections import undo_correction

    say(run_briefly(undo_correction, *target_of(store, series)))


def redo(series: SeriesName = None, store: StoreUrl = DEFAULT_STORE, config: Config = None) -> None:
    """Make the correction that was last undone again."""
    from fcluster_flows.corrections import redo_correction

    say(run_briefly(redo_correction, *target_of(store, series)))
