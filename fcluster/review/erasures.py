"""Forgetting a person or an actor."""

from fastapi import APIRouter

from fcluster.review.actions import Order, Reply
from fcluster.review.library import Library, TheLibrary, TheSeries
from fcluster_core.series import erase

router = APIRouter(prefix="/do")


@router.post("/forget")
def forget(library: TheLibrary, series: TheSeries, order: Order) -> Reply:
    """Erase a person. Here `shown` is their `person_fingerprint`."""
    live, person = series.live, order.subjects[0]
    live.publish()
    erase.forget_person(live.store, live.name, person.id, person.shown)
    series.view()  # This drops their faces from memory.
    library.announcer.add(live.store.require(live.name))
    return _forgotten(library)


@router.post("/forget-actor")
def forget_actor(library: TheLibrary, order: Order) -> Reply:
    """Erase an actor in every series. Here `shown` is their `parts_fingerprint`."""
    store, actor = library.store, order.subjects[0]
    library.publish_open()
    names = {series for series, *_ in erase.parts_of(store, actor.id)}
    erase.forget_actor(store, actor.id, actor.shown)
    for series in library.opened():
        series.view()  # This drops their faces from memory.
    for name in names:
        library.announcer.add(store.require(name))
    return _forgotten(library)


def _forgotten(library: Library) -> Reply:
    is_announced = library.announcer.flush()
    return Reply(said="Forgotten." if is_announced else f"Forgotten. {erase.PORTRAIT_STAYS}")
