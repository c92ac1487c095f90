"""The page of exports, and the files that it gives."""

from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Literal

from fastapi import APIRouter, Query
from fastapi.responses import FileResponse, Response
from starlette.background import BackgroundTask

from fcluster.review.library import TheSeries
from fcluster.review.rendering import render_series
from fcluster_core.cast.highlights import CutRules
from fcluster_core.report.exports import Unit
from fcluster_core.report.portraits import safe_stem, to_zip
from fcluster_core.series.export import export
from fcluster_core.series.export_options import ExportOptions

_TITLES = {"scene": "scenes", "episode": "screen time", "appearance": "appearances"}
router = APIRouter()


@router.get("/export")
def export_page(series: TheSeries, person: str = "", episode: str = "") -> Response:
    """The form, with a person or an episode chosen already."""
    return render_series(
        "export", series, series.view(), person=person, episode=episode, rules=CutRules()
    )


@router.get("/download")
def download(
    series: TheSeries,
    format: Literal["csv", "json", "vtt", "otio", "xml", "edl", "mp4", "zip"],
    episode: Annotated[list[str] | None, Query()] = None,
    person: Annotated[list[str] | None, Query()] = None,
    named_only: bool = False,
    by: Unit | None = None,
    gap: float | None = None,
    min_length: float | None = None,
    handles: float | None = None,
    min_confidence: float | None = None,
) -> Response:
    """An export. An .mp4 is a reel, and edit lists that are several come in an archive."""
    view = series.view()
    options = ExportOptions.of(
        episodes=episode,
        people=person,
        named_only=named_only,
        by=by,
        reel=format == "mp4",
        gap=gap,
        min_length=min_length,
        handles=handles,
        min_confidence=min_confidence,
    )
    title = _TITLES[by] if by else "portraits" if format == "zip" else "cut"
    stem = safe_stem(
        " ".join([view.name, *(episode if episode and not episode[1:] else ()), title])
    )
    with ExitStack() as stack:
        folder = stack.enter_context(TemporaryDirectory())
        output = Path(folder, f"{stem}.{format}")
        files = export(series.live.store, view.name, view.series, str(output), options)
        if len(files) > 1:
            output = output.with_suffix(".zip")
            output.write_bytes(to_zip({file.name: file.read_bytes() for file in map(Path, files)}))
        cleanup = BackgroundTask(stack.pop_all().close)
    return FileResponse(output, filename=output.name, background=cleanup)
