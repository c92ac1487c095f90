"""A cut as an OpenTimelineIO file, which is JSON."""

import json
from collections.abc import Sequence
from typing import Any

from fcluster_core.report.cut import FIRST_TIMECODE, Event, leading_source, one_line

_Object = dict[str, Any]


def to_otio(title: str, events: Sequence[Event]) -> bytes:
    """Each clip counts in its source's own frames. One track has all the sound."""
    tracks = [_object("Track.1", name="V1", kind="Video", children=[*map(_clip, events)])]
    if any(event.source.channels for event in events):
        heard = [_clip(event) if event.source.channels else _gap(event) for event in events]
        tracks.append(_object("Track.1", name="A1", kind="Audio", children=heard))
    lead = leading_source(events)
    timeline = _object(
        "Timeline.1",
        name=one_line(title),
        global_start_time=_time(lead.timecode.frame(FIRST_TIMECODE), lead.rate),
        tracks=_object("Stack.1", name="tracks", children=tracks),
    )
    return json.dumps(timeline, indent=1, ensure_ascii=False).encode()


def _clip(event: Event) -> _Object:
    source, name = event.source, one_line(event.source.clip_name)
    media = _object(
        "ExternalReference.1",
        name=name,
        target_url=source.url,
        available_range=_range(source.frames, source.rate),
    )
    return _object(
        "Clip.2",
        name=name,
        metadata={"episode": one_line(source.episode)},
        source_range=_range(event.frames, source.rate),
        media_references={"DEFAULT_MEDIA": media},
        active_media_reference_key="DEFAULT_MEDIA",
    )


def _gap(event: Event) -> _Object:
    length = _range(range(len(event.frames)), event.source.rate)
    return _object("Gap.1", name="", source_range=length)


def _range(frames: range, rate: float) -> _Object:
    start, duration = _time(frames.start, rate), _time(len(frames), rate)
    return {"OTIO_SCHEMA": "TimeRange.1", "start_time": start, "duration": duration}


def _time(frames: int, rate: float) -> _Object:
    return {"OTIO_SCHEMA": "RationalTime.1", "rate": float(rate), "value": float(frames)}


def _object(schema: str, **fields: object) -> _Object:
    return {"OTIO_SCHEMA": schema, "metadata": {}, **fields}
