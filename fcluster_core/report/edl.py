"""A cut as CMX 3600 edit decision lists."""

from collections import defaultdict
from collections.abc import Sequence

from fcluster_core.report.cut import FIRST_TIMECODE, Event, one_line
from fcluster_core.video.timecode import Timecode

MAX_EVENTS = 998
"""Events are numbered with three digits, and some programs keep the last number for themselves."""
_TRACKS = ("V", "B", "AA/V")
"""By the number of channels of sound."""


def to_edls(title: str, events: Sequence[Event]) -> list[bytes]:
    """A list has one frame rate and a limited length, so a cut may need several."""
    by_counting: dict[tuple[float, Timecode], list[Event]] = defaultdict(list)
    for event in events:
        by_counting[event.source.rate, event.source.timecode].append(event)
    parts = [
        some[first : first + MAX_EVENTS]
        for some in by_counting.values()
        for first in range(0, len(some), MAX_EVENTS)
    ]
    if len(parts) == 1:
        return [_edl(title, events)]
    # The format has no place for the rate, and whoever imports a part must know it.
    return [
        _edl(f"{title} (part {number} of {len(parts)}, {part[0].source.rate:.5g} fps)", part)
        for number, part in enumerate(parts, start=1)
    ]


def _edl(title: str, events: Sequence[Event]) -> bytes:
    timecode = events[0].source.timecode
    lines = [f"TITLE: {one_line(title)}", f"FCM: {'' if timecode.drop else 'NON-'}DROP FRAME", ""]
    position = timecode.frame(FIRST_TIMECODE)
    for number, event in enumerate(events, start=1):
        source, frames = event.source, event.frames
        points = frames.start, frames.stop, position, position + len(frames)
        lines += [
            f"{number:03}  {source.reel:8} {_TRACKS[source.channels]:5} C        "
            + " ".join(map(timecode.label, points)),
            f"* FROM CLIP NAME: {one_line(source.clip_name)}",
            f"* FROM CLIP: {one_line(source.location)}",
            "",
        ]
        position += len(frames)
    return "\r\n".join(lines).encode()
