"""The flows on actors. Each returns a sentence that says what it did, or a list of them."""

from contextlib import ExitStack
from typing import Annotated

from fcluster_core.series import actors, erase, load_series
from fcluster_core.settings import DetectorName
from fcluster_core.store.store import Store
from fcluster_flows.base import Confirm, Person, SeriesName, StoreUrl, described, flow
from fcluster_flows.corrections import Shown, all_logged, announced
from fcluster_flows.forms import require_confirmation
from fcluster_tasks.context import is_watched, logged

Actor = Annotated[str, described("An actor's name, id or external id.", min_length=1)]
ExternalId = Annotated[str | None, described("The actor's id elsewhere, such as IMDb's or EIDR's.")]


@flow("link-actor", "link an actor in {series}")
def link_actor(
    store: StoreUrl,
    series: SeriesName,
    person: Person,
    actor: Actor,
    external_id: ExternalId = None,
    shown: Shown = None,
) -> str:
    """Say which actor plays a person. An actor who is not in the store yet is added."""
    with announced(store, series) as opened:
        return logged(actors.link_actor(opened, person, actor, external_id, shown))


@flow("unlink-actor", "unlink an actor in {series}")
def unlink_actor(
    store: StoreUrl,
    series: SeriesName,
    person: Person,
    actor: Annotated[str | None, described("To turn a suggestion down: that actor.")] = None,
    shown: Shown = None,
) -> str:
    """Take a person's link away, or turn a suggested actor down."""
    with announced(store, series) as opened:
        return logged(actors.unlink_actor(opened, person, actor, shown))


@flow("suggest-actors", "suggest actors for {series}")
def suggest_actors(store: StoreUrl, series: SeriesName) -> list[str]:
    """Say which known actors look like a series' people. This links nobody."""
    from fcluster_core.series import suggest

    opened = Store(store)
    result = suggest.suggest_actors(opened, series, load_series(opened, opened.require(series)))
    lines = [suggestion.sentence for suggestion in result.suggestions] or ["No actor is suggested."]
    return [logged(line) for line in (*lines, result.warning) if line]


@flow("edit-actor", "edit an actor")
def edit_actor(
    store: StoreUrl,
    actor: Actor,
    name: Annotated[str | None, described("Their name from now on.")] = None,
    external_id: ExternalId = None,
) -> str:
    """Change an actor's name or external id, in every series."""
    return logged(actors.edit_actor(Store(store), actor, name, external_id))


@flow("add-actor-photographs", "add photographs of actors")
def add_actor_photographs(
    store: StoreUrl,
    folder: Annotated[str, described("Photographs, named after the actors whom they show.")],
    detector: Annotated[DetectorName | None, described("Left out, it is as in the series.")] = None,
    models: Annotated[str | None, described("A folder of published models.")] = None,
) -> tuple[list[str], list[str]]:
    """Keep faces by which actors are suggested. Returns what was done, and what could not be."""
    return all_logged(*actors.add_actor_photographs(Store(store), folder, detector, models))


@flow("forget-actor", "forget an actor")
def forget_actor(store: StoreUrl, actor: Actor, shown: Shown = None, confirm: Confirm = "") -> str:
    """Erase an actor, their photographs, and each person they play in any series.

    This cannot be undone.
    """
    require_confirmation("actor", actor, confirm)
    opened = Store(store)
    with ExitStack() as stack:
        for series in opened.series():
            stack.enter_context(announced(store, series))
        answer = logged(erase.forget_actor(opened, actor, shown))
    return answer if is_watched() else f"{answer} {erase.PORTRAIT_STAYS}"
