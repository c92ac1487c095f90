"""Taking names and scenes from a CSV file."""

from typing import Annotated

from fastapi import APIRouter, Body

from fcluster.review.actions import Reply
from fcluster.review.library import TheLibrary, TheSeries
from fcluster.review.words import amount
from fcluster_core.series import correct, naming, scenes

router = APIRouter(prefix="/do")


@router.post("/names")
def names(library: TheLibrary, series: TheSeries, csv: Annotated[bytes, Body()] = b"") -> Reply:
    """Name people from a CSV. They are committed at once, as they may be hundreds."""
    live = series.live
    given, problems = naming.parse_names(series.view().cast, csv, "The file")
    live.publish()
    naming.name_all(correct.StoredSeries(live.store, live.name), given)
    library.announcer.add(live.store.require(live.name))
    done = f"Named {amount(len(given), 'person', 'people')}."
    if problems:
        more = f" And {len(problems) - 1} more." if problems[1:] else ""
        return Reply(said=f"{done} {problems[0]}{more}", is_bad=True)
    return Reply(said=done)


@router.post("/scenes")
def set_scenes(
    library: TheLibrary, series: TheSeries, csv: Annotated[bytes, Body()] = b""
) -> Reply:
    """Take scenes from a CSV."""
    live = series.live
    live.publish()
    said = scenes.set_scenes_from_csv(live.store, live.name, csv, "The file")
    library.announcer.add(live.store.require(live.name))
    return Reply(said=said)
