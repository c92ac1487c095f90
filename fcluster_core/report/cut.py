"""A cut as editors' formats need it: events, each a stretch of a source that has its own names."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from unicodedata import normalize
from urllib.parse import quote

from fcluster_core.fingerprint import fingerprint
from fcluster_core.io.sources import is_web
from fcluster_core.video.info import VideoInfo
from fcluster_core.video.timecode import Timecode, source_frames

REEL_LENGTH = 8
"""The most that CMX 3600 allows."""
FIRST_TIMECODE = "01:00:00:00"
"""Editors start a sequence at one hour."""
STANDARD_RATES = (24, 25, 30, 48, 50, 60, *(n * 1000 / 1001 for n in (24, 30, 48, 60)))
SAME_RATE = 3e-4
"""A file may state 29.97 for 30000/1001, which differs from 30 by three times this share."""


@dataclass(frozen=True)
class Source:
    """An episode's video. No other in its series has the same `reel` or `clip_name`."""

    episode: str
    location: str
    reel: str
    clip_name: str
    video: VideoInfo

    @property
    def url(self) -> str:
        """Its full path, as a URL."""
        if is_web(self.location):
            return self.location
        return (
            quote(self.location, "/:") if "://" in self.location else Path(self.location).as_uri()
        )

    @property
    def standard_rate(self) -> float:
        """The nearest of the rates that timecode knows."""
        return min(STANDARD_RATES, key=lambda rate: abs(rate - self.video.frame_rate))

    @property
    def rate(self) -> float:
        """Its frame rate, exact if it is a standard one."""
        stated = self.video.frame_rate
        return self.standard_rate if abs(self.standard_rate / stated - 1) < SAME_RATE else stated

    @property
    def timecode(self) -> Timecode:
        """How it counts frames."""
        return Timecode.of(self.video.frame_rate, self.video.start_timecode)

    @property
    def frames(self) -> range:
        """All of it, as its timecode counts."""
        return source_frames(self.video, -self.video.timecode_time(0), self.video.duration_s)

    @property
    def channels(self) -> int:
        """How many channels of sound a cut takes. If they were never counted, it assumes two."""
        counted = self.video.sound_channels
        return 2 if counted is None else min(counted, 2)


@dataclass(frozen=True)
class Event:
    """A stretch of a source."""

    source: Source
    start_s: float
    end_s: float

    @property
    def frames(self) -> range:
        """As the source's timecode counts them."""
        return source_frames(self.source.video, self.start_s, self.end_s)


def name_sources(episodes: Mapping[str, tuple[str, VideoInfo]]) -> dict[str, Source]:
    """From the location and the facts of all a series' episodes, so that every cut agrees."""
    reels = {name: re.sub("[^A-Z0-9]", "", normalize("NFKD", name).upper()) for name in episodes}
    files = {name: location.rpartition("/")[2] for name, (location, _) in episodes.items()}
    reel_counts, file_counts = Counter(reels.values()), Counter(map(str.casefold, files.values()))
    sources = {}
    for name, (location, video) in episodes.items():
        reel, file = reels[name], files[name]
        if (
            not 0 < len(reel) <= REEL_LENGTH
            or reel_counts[reel] > 1
            or reel in ("AX", "BL", "BLACK", "BARS")
        ):
            reel = fingerprint(name, length=REEL_LENGTH).upper()
        if file_counts[file.casefold()] > 1:
            file = name + Path(file).suffix
        sources[name] = Source(name, location, reel, file, video)
    return sources


def leading_source(events: Sequence[Event]) -> Source:
    """The first source of the frame rate that most of a cut has."""
    seconds: dict[float, float] = {}
    for event in events:
        seconds[event.source.rate] = seconds.get(event.source.rate, 0) + event.end_s - event.start_s
    return max((event.source for event in events), key=lambda source: seconds[source.rate])


def one_line(text: str) -> str:
    """Without the line breaks and control characters that a file's name may have."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]", " ", text)
