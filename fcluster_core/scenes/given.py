"""Scene boundaries that a user gives, in a CSV file or as a video's chapters."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from fcluster_core.io.spreadsheet import as_typed, faults_of, read_rows
from fcluster_core.video.info import VideoInfo
from fcluster_core.video.timecode import Timecode, clock

SNAP_S = 0.5
"""A boundary this near a cut is moved onto it, since people round times to whole seconds."""
MIN_GAP_S = 1.0
"""A scene that ends no earlier than this before the next one leaves no gap."""
MAX_CHAPTER_S = 150.0
"""Chapters that are longer on average are acts, or a disc's marks every few minutes."""
_STARTS = ("start_s", "start", "start_time", "start_timecode")
_ENDS = tuple(column.replace("start", "end") for column in _STARTS)


def chapters_are_scenes(video: VideoInfo) -> bool:
    """Whether a video's chapters are short enough to be taken for its scenes unasked."""
    count = len(video.chapters_s or ())
    return count > 1 and video.duration_s / count <= MAX_CHAPTER_S


def snapped(times_s: Iterable[float], cuts_s: Sequence[float]) -> tuple[float, ...]:
    """The bounds of scenes that start at these times. `cuts_s` include the start and the end."""
    cuts, bounds_s = np.array(cuts_s), {cuts_s[0], cuts_s[-1]}
    for time_s in times_s:
        nearest_s = float(cuts[abs(cuts - time_s).argmin()])
        if abs(nearest_s - time_s) <= SNAP_S:
            bounds_s.add(nearest_s)
        elif cuts_s[0] < time_s < cuts_s[-1]:
            bounds_s.add(time_s)
    return tuple(sorted(bounds_s))


def parse_boundaries(
    data: bytes, name: str, videos: Mapping[str, VideoInfo], episode: str | None
) -> dict[str, list[float]]:
    """The times at which scenes start, by episode. A row that names none is of `episode`."""
    spans: dict[str, list[tuple[float, float]]] = defaultdict(list)
    with faults_of(name):
        for line, cells in read_rows(data, [_STARTS], optional=["episode", _ENDS]):
            own = as_typed(cells["episode"]) or episode
            if own is None:
                raise ValueError(f"line {line} has no episode; add that column, or choose one")
            if own not in videos:
                raise ValueError(f"line {line}: there is no episode {own!r} in this series")
            start, end, video = cells["start_s"], cells["end_s"], videos[own]
            start_s = _seconds(line, start, video)
            end_s = _seconds(line, end, video) if end else np.inf
            if not -video.player_time(SNAP_S) <= start_s < video.duration_s:
                span = _describe_span(video)
                raise ValueError(f"line {line}: {start} is outside {own}, which {span}")
            if end_s < start_s:
                raise ValueError(f"line {line}: the scene ends at {end}, before it starts")
            spans[own].append((start_s, end_s))
        if not spans:
            raise ValueError("it has no scene")
    return {own: _starts(sorted(some), videos[own].duration_s) for own, some in spans.items()}


def _starts(spans: list[tuple[float, float]], duration_s: float) -> list[float]:
    """What lies between two given scenes is a scene of its own."""
    starts_s = [start_s for start_s, _ in spans]
    following = zip(spans, [*starts_s[1:], duration_s], strict=True)
    return starts_s + [end_s for (_, end_s), next_s in following if end_s < next_s - MIN_GAP_S]


def _seconds(line: int, text: str, video: VideoInfo) -> float:
    """From the first frame, given a player's seconds or time, or the source's timecode."""
    if re.fullmatch(r"\d+:\d\d:\d\d[:;]\d+", text):
        timecode = Timecode.of(video.frame_rate, video.start_timecode or text)
        frames = timecode.frame(text) - timecode.frame(video.start_timecode)
        return frames / video.frame_rate - video.timecode_time(0)
    if not re.fullmatch(r"(\d+(:[0-5]?\d){1,2}|\d+)([.,]\d+)?", text):
        raise ValueError(f"line {line}: {text!r} is no time like 65.5, 0:01:05 or 10:01:05:12")
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", text) and int(text.replace(",", "")) < video.duration_s:
        raise ValueError(f"line {line}: {text!r} is ambiguous; write seconds with a decimal point")
    parts = reversed(text.replace(",", ".").split(":"))
    return sum(float(part) * 60**place for place, part in enumerate(parts)) - video.player_time(0)


def _describe_span(video: VideoInfo) -> str:
    start = f" from timecode {video.start_timecode}" if video.start_timecode else ""
    return f"lasts {clock(video.player_time(video.duration_s))}{start}"
