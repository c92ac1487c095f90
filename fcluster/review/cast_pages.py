"""The list of series, a series' cast, and finding someone in it."""

from typing import TYPE_CHECKING, Annotated

import pyarrow.compute as pc
from fastapi import APIRouter, Body
from fastapi.responses import RedirectResponse, Response

from fcluster.review.library import Library, TheLibrary, TheSeries
from fcluster.review.rendering import Paging, link, render, render_series
from fcluster.review.view import Row, View
from fcluster.review.words import plain
from fcluster_core.cast.model import NEW
from fcluster_core.errors import FclusterError
from fcluster_core.runtime.cores import map_ahead
from fcluster_core.store.kinds import SeriesFile
from fcluster_core.store.parquet import read_table
from fcluster_core.store.store import Store

if TYPE_CHECKING:
    from fcluster_core.series.search import Match

SERIES_A_PAGE, PEOPLE_A_PAGE, CHOICES, NAMES_OF_A_SERIES = 24, 60, 24, 4
LEAD_SHARE = 0.05
"""A lead has at least this share of the screen time of the first."""
router = APIRouter()


@router.get("/")
def home(library: TheLibrary, q: str = "", page: int = 1) -> Response:
    """Every series, or the cast of the only one."""
    names = library.store.series()
    if len(names) == 1:
        return RedirectResponse(link("/cast", series=names[0]))
    names = [name for name in names if plain(q) in plain(name)]
    paging = Paging(len(names), SERIES_A_PAGE, page)
    listed = list(map_ahead(lambda name: _summary(library.store, name), names[paging.rows]))
    return render("home", listed=listed, paging=paging, q=q, store=library.store.location())


@router.get("/cast")
def cast(series: TheSeries, q: str = "", episode: str = "", page: int = 1) -> Response:
    """The people by screen time, and then those who are hidden."""
    view = series.view()
    everyone, rows = _matching(view, q), view.people
    if episode:
        present = set(view.cast.where("episode", [episode])["person_id"].unique().to_pylist())
        rows, matching = view.screen_time(episode), set(everyone)
        everyone = [p for p in (*rows, *sorted(present & view.cast.hidden)) if p in matching]
    paging = Paging(len(everyone), PEOPLE_A_PAGE, page)
    longest_s = max((row["screen_time_s"] for row in rows.values()), default=0)
    groups: dict[str, list[Row]] = {"Main cast": [], "Guests and passers-by": [], "Hidden": []}
    leads, guests, hidden = groups.values()
    for card in view.cards(everyone[paging.rows], episode):
        row = rows.get(card["id"])
        is_lead = row and row["screen_time_s"] >= LEAD_SHARE * longest_s
        (leads if is_lead else guests if row else hidden).append(card)
    return render_series(
        "cast",
        series,
        view,
        groups=groups,
        rows=rows,
        longest_s=longest_s,
        paging=paging,
        q=q,
        episode=episode,
    )


@router.get("/choose")
def choose(series: TheSeries, q: str = "", besides: str = "", about: str = "") -> Response:
    """People to choose from. `about` is the clip in question, whose candidates come first."""
    view = series.view()
    candidates = view.cast.candidates.filter(pc.field("tube_id") == about)
    likely = view.cast.living(candidates.sort_by([("odds", "descending")])["person_id"])
    matching = [person for person in _matching(view, q) if person not in (besides, about)]
    ids = list(dict.fromkeys([*(p for p in likely.to_pylist() if p in matching), *matching]))
    # Enter takes the first, and whoever types "Ann" or "3" does not mean Anna or Person 31.
    ids.sort(key=lambda person: plain(q).strip() not in _words_for(view, person))
    cards, is_clip = view.cards(ids[:CHOICES]), about and about not in view.cast.current
    new = view.subjects(NEW)[0] if is_clip and not q else None
    return render_series("choose", series, view, cards=cards, total=len(ids), new=new)


@router.post("/search")
def search(
    library: TheLibrary, photograph: Annotated[bytes, Body()] = b"", series: str = ""
) -> Response:
    """Whom a photograph shows, in one series or in all. It is not kept."""
    from fcluster_core.series.search import search_bytes  # This loads torch.

    store = library.store
    heads = [store.require(name) for name in ([series] if series else store.series())]
    matches = search_bytes(store, heads, photograph, "This file cannot be used")
    return _matches(library, matches, "This photograph may show", "Nobody matches this photograph")


@router.get("/find")
def find(library: TheLibrary, q: str) -> Response:
    """Where a person or an actor is, in every series."""
    from fcluster_core.series.search import search_name  # This loads torch.

    store = library.store
    library.publish_open()
    found = search_name(store, list(map(store.require, store.series())), q)
    return _matches(library, found.matches, "In all series", "They are in no series", found.warning)


def _matches(
    library: Library, matches: "list[Match]", title: str, if_none: str, warning: str | None = None
) -> Response:
    found = []
    for match in matches:
        view = library.open(match.series).view()
        if person := view.cast.current.get(match.person_id):
            found.append((view, view.cards([person])[0], match))
    return render("matches", found=found, title=title if found else if_none, warning=warning)


def _matching(view: View, text: str) -> list[str]:
    """The living people whose name, number or id has all these words."""
    words = plain(text).split()
    return [
        person
        for person in (*view.people, *sorted(view.cast.hidden))
        if words == [person] or all(word in plain(view.label(person)) for word in words)
    ]


def _words_for(view: View, person: str) -> list[str]:
    """A person's whole label, and each word of it."""
    label = plain(view.label(person))
    return [label, *label.split()]


def _summary(store: Store, name: str) -> Row:
    """One series that cannot be read must not hide the others."""
    try:
        head = store.require(name)
        names = read_table(store, head.files[SeriesFile.PEOPLE], ["person_name"])["person_name"]
    except (FclusterError, FileNotFoundError) as error:
        return {"name": name, "fault": str(error)}
    leads = names.drop_null()[:NAMES_OF_A_SERIES].to_pylist()
    return {"name": name, "fault": None, "head": head, "people": len(names), "leads": leads}
