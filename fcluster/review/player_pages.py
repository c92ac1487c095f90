"""The episodes, the player, and the boxes that it draws."""

import pyarrow as pa
import pyarrow.compute as pc
from fastapi import APIRouter
from fastapi.responses import JSONResponse, Response

from fcluster.review.library import TheSeries
from fcluster.review.rendering import Paging, render_series
from fcluster_core.cast.succession import times_and_boxes
from fcluster_core.cast.tables import visible_tubes
from fcluster_core.report.charts import timeline
from fcluster_core.series.scenes import list_scenes
from fcluster_core.video.segments import MEDIA_TYPE, SEGMENT_S, segment_count

EPISODES_A_PAGE, LANE_STEPS, WINDOW_S = 100, 2000, 10
router = APIRouter()


@router.get("/episodes")
def episodes(series: TheSeries, page: int = 1) -> Response:
    """Every episode, with the cause if it was refused or is damaged."""
    view = series.view()
    counts = (
        visible_tubes(view.cast, ["episode", "person_id"])
        .group_by("episode")
        .aggregate([("person_id", "count_distinct")])
    )
    people = dict(zip(*counts.to_pydict().values(), strict=True))
    paging = Paging(len(view.series.episodes), EPISODES_A_PAGE, page)
    listed = list(view.series.episodes.items())[paging.rows]
    return render_series("episodes", series, view, listed=listed, people=people, paging=paging)


@router.get("/player")
def player(series: TheSeries, episode: str = "", clip: str = "") -> Response:
    """An episode from its start, or from the middle of a clip."""
    view = series.view()
    marked = view.clip(clip) if clip else None
    episode = marked["episode"] if marked else episode
    info = view.episode(episode).video
    assert info
    clips = view.clips.filter(pc.field("episode") == episode)
    clips = clips.filter(~pc.field("person_id").isin(pa.array(view.cast.hidden, pa.string())))
    stretches = clips.select(["start_s", "end_s"])
    stretches = stretches.append_column("person_id", clips["person_id"].fill_null(""))
    lanes = timeline(stretches, info.duration_s, LANE_STEPS)
    # A lane leads from the middle of one clip to that of the next, where the face is on screen.
    middles: dict[str, list[float]] = {lane.person_id: [] for lane in lanes}
    for start_s, end_s, person in zip(*stretches.to_pydict().values(), strict=True):
        middles[person].append(round((start_s + end_s) / 2, 3))
    settings = {
        "episode": episode,
        "clip": clip,
        "startS": (marked["start_s"] + marked["end_s"]) / 2 if marked else 0,
        "durationS": info.duration_s,
        "offsetS": info.player_time(0),
        "rate": info.frame_rate,
        "size": [info.width, info.height],
        "windowS": WINDOW_S,
        "segmentS": SEGMENT_S,
        "segments": segment_count(info),
        "mediaType": MEDIA_TYPE,
    }
    return render_series(
        "player",
        series,
        view,
        settings=settings,
        marked=marked,
        lanes=sorted(lanes, key=lambda lane: not lane.person_id),
        middles=middles,
        scenes=list_scenes(series.live.store, view.series, [episode]),
        steps=LANE_STEPS,
    )


@router.get("/boxes")
def boxes(series: TheSeries, episode: str, window: int) -> Response:
    """The clips in one window of an episode, each with its box on every frame."""
    view = series.view()
    view.episode(episode)
    start_s, end_s = window * WINDOW_S, (window + 1) * WINDOW_S
    during = (pc.field("start_s") < end_s) & (pc.field("end_s") > start_s)
    clips = view.clips.filter((pc.field("episode") == episode) & during)
    faces = series.boxes(episode)
    faces = faces.filter(pc.is_in(faces["tube_id"], clips["tube_id"]))
    # A frame may be held, so the box that is showing can be from before the window.
    faces = faces.filter(pc.field("time_s") < end_s)
    found = []
    for clip in clips.to_pylist():
        own = faces.filter(pc.field("tube_id") == clip["tube_id"])
        own = own.slice(max(0, int(own["time_s"].to_numpy().searchsorted(start_s)) - 1))
        person = clip["person_id"]
        is_hidden = person in view.cast.hidden
        found.append(
            {
                "id": clip["tube_id"],
                "label": view.label(person) + " (hidden)" * is_hidden if person else "Who is this?",
                "colour": view.colour(person),
                "endS": clip["end_s"],
                "timesS": own["time_s"].to_pylist(),
                "boxes": times_and_boxes(own)[1].astype(int).tolist(),
            }
        )
    return JSONResponse(found)
