"""The store's actors, a series' links and suggestions, and one actor's roles."""

from collections import defaultdict

from fastapi import APIRouter
from fastapi.responses import Response

from fcluster.review.library import PICTURE_AGE_S, TheLibrary, TheSeries
from fcluster.review.rendering import Paging, render, render_series
from fcluster.review.words import plain
from fcluster_core.errors import UnknownNameError
from fcluster_core.series.actors import roles_by_actor
from fcluster_core.series.erase import parts_fingerprint, parts_of
from fcluster_core.series.suggest import suggest_actors
from fcluster_core.store.actors import read_actors, read_photographs

ACTORS_A_PAGE, PEOPLE_A_PAGE = 50, 24
router = APIRouter()


@router.get("/actors")
def actors(library: TheLibrary, series: TheSeries, page: int = 1) -> Response:
    """A series' suggestions, and its people who are linked."""
    view, known = series.view(), read_actors(library.store)
    suggested, suggestions = (
        suggest_actors(library.store, view.name, view.series),
        defaultdict(list),
    )
    for suggestion in suggested.suggestions:
        suggestions[suggestion.person_id].append(suggestion)
    links = {p: known.by_id[a] for p, a in view.cast.links.items() if a in known.by_id}
    everyone = [*suggestions, *(p for p in (*view.people, *sorted(view.cast.hidden)) if p in links)]
    paging = Paging(len(everyone), PEOPLE_A_PAGE, page)
    cards = view.cards(everyone[paging.rows])
    return render_series(
        "actors",
        series,
        view,
        cards=cards,
        suggestions=suggestions,
        links=links,
        warning=suggested.warning,
        paging=paging,
    )


@router.get("/link")
def link(library: TheLibrary, series: TheSeries, id: str) -> Response:
    """The form that links a person."""
    view = series.view()
    return render_series(
        "link", series, view, person=view.person(id), actors=read_actors(library.store).rows()
    )


@router.get("/all-actors")
def all_actors(library: TheLibrary, q: str = "", page: int = 1) -> Response:
    """Every actor in the store, with the series that they are in."""
    library.publish_open()
    rows = read_actors(library.store).rows()
    rows = [
        row for row in rows if plain(q) in plain(f"{row['actor_name']} {row['external_id'] or ''}")
    ]
    paging = Paging(len(rows), ACTORS_A_PAGE, page)
    return render(
        "all_actors",
        rows=rows[paging.rows],
        roles=roles_by_actor(library.store),
        paging=paging,
        q=q,
    )


@router.get("/actor")
def actor(library: TheLibrary, id: str) -> Response:
    """One actor, and whom they play."""
    library.publish_open()
    chosen = read_actors(library.store).actor(id)
    return render(
        "actor", actor=chosen, roles=roles_by_actor(library.store).get(chosen.actor_id, [])
    )


@router.get("/forget-actor")
def forget_actor(library: TheLibrary, id: str) -> Response:
    """What forgetting an actor erases."""
    library.publish_open()
    chosen = read_actors(library.store).actor(id)
    parts = parts_of(library.store, chosen.actor_id)
    return render("forget_actor", actor=chosen, parts=parts, shown=parts_fingerprint(parts))


@router.get("/actor-face")
def actor_face(library: TheLibrary, id: str, series: str = "") -> Response:
    """An actor's face in a series or, without one, in a photograph."""
    if series:
        opened = library.open(series)
        view = opened.view(PICTURE_AGE_S)
        played = [person for person, actor in view.cast.links.items() if actor == id]
        jpegs = [
            jpeg
            for card in view.cards(played[:1])
            for jpeg in opened.portrait(view.clip(card["face"]))
        ]
    else:
        crops = read_photographs(library.store, read_actors(library.store)).get(id, [])
        jpegs = [crop.portrait() for crop in crops[:1]]
    if not jpegs:
        raise UnknownNameError("There is no such picture.")
    return Response(jpegs[0], media_type="image/jpeg")
