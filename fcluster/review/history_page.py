"""The log of corrections."""

from fastapi import APIRouter
from fastapi.responses import Response

from fcluster.review.library import TheSeries
from fcluster.review.rendering import Paging, render_series
from fcluster.review.words import sentences
from fcluster_core.cast.shown import log_fingerprint

ENTRIES_A_PAGE = 50
router = APIRouter()


@router.get("/history")
def history(series: TheSeries, page: int = 1) -> Response:
    """The newest first, below those that were undone."""
    view = series.view()
    log = [*view.cast.corrections, *reversed(view.cast.undone)]
    entries = list(zip(log, sentences(view.cast, log, series.actor_names(log)), strict=True))[::-1]
    paging = Paging(len(entries), ENTRIES_A_PAGE, page)
    return render_series(
        "history",
        series,
        view,
        entries=entries[paging.rows],
        paging=paging,
        shown=log_fingerprint(view.cast),
    )
