"""Faces and video."""

import re
import threading
from typing import Annotated

import pyarrow.compute as pc
from fastapi import APIRouter, Header
from fastapi.responses import JSONResponse, Response, StreamingResponse

from fcluster.review.library import PICTURE_AGE_S, TheSeries
from fcluster_core.cast.succession import times_and_boxes
from fcluster_core.errors import UnknownNameError
from fcluster_core.video.segments import segment_count

_decoders = threading.Semaphore(2)
"""More at once would only slow each other and the pages down."""
router = APIRouter()


@router.get("/face")
def face(series: TheSeries, clip: str, crop: int | None = None) -> Response:
    """A clip's portrait, or one of its larger crops."""
    row = series.view(PICTURE_AGE_S).clip(clip)
    jpegs = series.portrait(row) if crop is None else series.crops(row)
    if not 0 <= (crop or 0) < len(jpegs):
        raise UnknownNameError("There is no such picture.")
    return Response(jpegs[crop or 0], media_type="image/jpeg")


@router.get("/still")
def still(series: TheSeries, clip: str) -> Response:
    """The frame in the middle of a clip, with its face marked."""
    row = series.view(PICTURE_AGE_S).clip(clip)
    playback = series.playback(row["episode"])
    faces = series.boxes(row["episode"]).filter(pc.field("tube_id") == clip)
    (time_s,), (box,) = times_and_boxes(faces.slice(len(faces) // 2, 1))
    with _decoders:
        return Response(playback.still(time_s, box), media_type="image/jpeg")


@router.get("/source")
def source(series: TheSeries, episode: str) -> Response:
    """How an episode can be played. The error says why if it cannot."""
    playback = series.playback(episode)
    return JSONResponse({"playsAsItIs": playback.plays_as_it_is, "originS": playback.origin_s})


@router.get("/video")
def video(
    series: TheSeries, episode: str, wanted: Annotated[str, Header(alias="range")] = ""
) -> Response:
    """An episode's source, or one range of it."""
    playback = series.playback(episode)
    size, status, headers = playback.size, 200, {"Accept-Ranges": "bytes"}
    start, stop = 0, size
    if match := re.fullmatch(r"bytes=(?:(\d{1,18})-(\d{0,18})|-(\d{1,18}))", wanted):
        first, last, tail = match.groups()
        start = max(0, size - int(tail)) if tail else int(first)
        stop, status = min(size, int(last) + 1) if last else size, 206
        if start >= stop:
            return Response(status_code=416, headers={"Content-Range": f"bytes */{size}"})
        headers["Content-Range"] = f"bytes {start}-{stop - 1}/{size}"
    headers["Content-Length"] = str(stop - start)
    return StreamingResponse(playback.chunks(start, stop), status, headers, "video/mp4")


@router.get("/segment")
def segment(series: TheSeries, episode: str, number: int) -> Response:
    """A few seconds of an episode, transcoded."""
    playback = series.playback(episode)
    if not 0 <= number < segment_count(playback.info):
        raise UnknownNameError("The episode has no such part.")
    with _decoders:
        return Response(playback.segment(number), media_type="video/mp4")
