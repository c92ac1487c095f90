"""A person's clips, one clip, and what is asked before a merge or an erasure."""

import pyarrow.compute as pc
from fastapi import APIRouter
from fastapi.responses import Response

from fcluster.review.faces import crop_count, faces_of
from fcluster.review.library import TheLibrary, TheSeries
from fcluster.review.rendering import Paging, render_series
from fcluster_core.series.erase import person_fingerprint
from fcluster_core.store.actors import read_actors

CLIPS_A_PAGE, NEAR_MATCHES = 96, 12
router = APIRouter()


@router.get("/person")
def person(series: TheSeries, id: str = "", episode: str = "", page: int = 1) -> Response:
    """A person's clips, the least sure first. With no `id`, those without a person."""
    view = series.view()
    who = view.person(id) if id else None
    clips = view.clips_of(who)
    actor_id = view.cast.links.get(who or "")
    episodes = sorted(clips["episode"].unique().to_pylist())
    if episode:
        clips = clips.filter(pc.field("episode") == episode)
    first = ("confidence", "ascending") if who else ("quality", "descending")
    paging = Paging(len(clips), CLIPS_A_PAGE, page)
    rows = clips.take(pc.sort_indices(clips, [first, ("tube_id", "ascending")])[paging.rows])
    return render_series(
        "person",
        series,
        view,
        card=view.cards([who])[0] if who else None,
        clips=zip(rows.to_pylist(), view.subjects(*rows["tube_id"].to_pylist()), strict=True),
        actor=read_actors(series.live.store).by_id.get(actor_id) if actor_id else None,
        episodes=episodes,
        episode=episode,
        paging=paging,
    )


@router.get("/clip")
def clip(series: TheSeries, id: str) -> Response:
    """One clip's larger pictures, and the ways to correct it."""
    view = series.view()
    row = view.clip(id)
    return render_series("clip", series, view, clip=row, crops=crop_count(series, row))


@router.get("/merge")
def merge(series: TheSeries, id: str, into: str, name: str = "") -> Response:
    """Two people side by side. `name` is the second's, which was just typed for the first."""
    view = series.view()
    people = view.person(into), view.person(id)
    sides = [(person, faces_of(view, person)) for person in people]
    return render_series("merge", series, view, sides=sides, name=name)


@router.get("/forget")
def forget(library: TheLibrary, series: TheSeries, id: str) -> Response:
    """What forgetting a person erases, and the near matches that it does not."""
    from fcluster_core.series.search import near_matches  # This loads torch.

    view = series.view()
    who = view.person(id)
    matches = near_matches(library.store, view.name, view.series, who)
    near = []
    for match in matches[:NEAR_MATCHES]:
        other = library.open(match.series).view()
        living = other.cast.current.get(match.subject)
        near.append((other, other.cards([living])[0] if living else None, match))
    return render_series(
        "forget",
        series,
        view,
        card=view.cards([who])[0],
        faces=faces_of(view, who),
        shown=person_fingerprint(view.cast, who),
        near=near,
        more=len(matches) - len(near),
    )
