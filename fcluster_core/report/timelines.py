"""A cut as an OpenTimelineIO file, or as Final Cut Pro 7 XML."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import opentimelineio as otio
from opentimelineio.opentime import RationalTime, TimeRange

from fcluster_core.report.cut import Event, Source, leading_source, one_line

MARK = "fcluster cut"
"""Near the start of each file, to tell it from an editor's own work."""


def to_otio(title: str, events: Sequence[Event]) -> bytes:
    """Each clip counts in its source's own frames. One track has all the sound."""
    timeline = _timeline(title, events, leading_source(events), sound_tracks=1)
    timeline.metadata["generator"] = MARK
    return otio.adapters.write_to_string(timeline, "otio_json").encode()


def to_final_cut(title: str, events: Sequence[Event]) -> bytes:
    """The format has a track for each channel of sound, and knows only the standard rates."""
    events = [replace(event, source=_at_standard_rate(event.source)) for event in events]
    # A clip lasts whole frames of the sequence. At the highest rate, the nearest such length is
    # still nearest to the right number of the source's frames.
    lead = max((event.source for event in events), key=lambda source: source.rate)
    timeline = _timeline(title, events, lead, sound_tracks=2)
    for item in (item for track in timeline.tracks for item in track):
        start, length = item.source_range.start_time, item.source_range.duration
        whole = length.rescaled_to(lead.rate).round()
        item.source_range = TimeRange(start, whole.rescaled_to(length.rate))
    timeline.metadata["fcp_xml"] = {
        "comment": MARK,
        "timecode": _counting(lead),
        "media": {"video": {"format": _picture(lead)}},
    }
    # A clip's picture and sound are linked by their ids, which the adapter takes from metadata.
    for number, items in enumerate(zip(*timeline.tracks, strict=True)):
        clips = {n: item for n, item in enumerate(items) if isinstance(item, otio.schema.Clip)}
        ids = {track: f"clipitem-{len(items) * number + track + 1}" for track in clips}
        for track, clip in clips.items():
            own: dict[str, Any] = {
                "@id": ids[track],
                "link": [{"linkclipref": i} for i in ids.values()],
            }
            if track:
                own["sourcetrack"] = {"mediatype": "audio", "trackindex": str(track)}
            clip.metadata["fcp_xml"] = own
            clip.media_reference.metadata["fcp_xml"] = _file(events[number].source)
    return otio.adapters.write_to_string(timeline, "fcp_xml").encode()


def _timeline(title: str, events: Sequence[Event], lead: Source, sound_tracks: int) -> Any:
    """It counts as the source `lead` does."""
    start = RationalTime(lead.timecode.frame("01:00:00:00"), lead.rate)
    timeline = otio.schema.Timeline(one_line(title), global_start_time=start)
    for channel in range(min(sound_tracks, max(event.source.channels for event in events)) + 1):
        items = [
            _clip(event)
            if channel <= event.source.channels
            else otio.schema.Gap(duration=_range(event).duration)
            for event in events
        ]
        name, kind = (f"A{channel}", "Audio") if channel else ("V1", "Video")
        timeline.tracks.append(otio.schema.Track(name, items, kind=kind))
    return timeline


def _clip(event: Event) -> Any:
    source = event.source
    whole = Event(source, -source.video.timecode_time(0), source.video.duration_s)
    media = otio.schema.ExternalReference(source.url, _range(whole))
    media.name = one_line(source.clip_name)
    return otio.schema.Clip(media.name, media, _range(event), {"episode": one_line(source.episode)})


def _range(event: Event) -> Any:
    frames, rate = event.frames, event.source.rate
    return TimeRange(RationalTime(frames.start, rate), RationalTime(len(frames), rate))


def _at_standard_rate(source: Source) -> Source:
    if source.rate == source.standard_rate:
        return source
    return replace(source, video=replace(source.video, frame_rate=source.standard_rate))


def _file(source: Source) -> dict[str, Any]:
    sound = (
        {"audio": {"channelcount": str(source.video.sound_channels or 2)}}
        if source.channels
        else {}
    )
    return {
        "timecode": _counting(source) | {"reel": {"name": source.reel}},
        "media": {"video": _picture(source), **sound},
    }


def _counting(source: Source) -> dict[str, Any]:
    return {"displayformat": "DF" if source.timecode.drop else "NDF"}


def _picture(source: Source) -> dict[str, Any]:
    size = {"width": str(source.video.width), "height": str(source.video.height)}
    return {"samplecharacteristics": size | {"pixelaspectratio": "square"}}
