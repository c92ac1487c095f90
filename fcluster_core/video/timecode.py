"""Clock times for people, and SMPTE timecode for editors."""

import re
from dataclasses import dataclass

from fcluster_core.video.info import VideoInfo


def clock(seconds: float) -> str:
    """1:05, or 2:01:05."""
    minutes, second = divmod(round(seconds), 60)
    hours, minute = divmod(minutes, 60)
    return f"{hours}:{minute:02}:{second:02}" if hours else f"{minute}:{second:02}"


def moment(start_s: float, end_s: float, offset_s: float = 0) -> str:
    """A player's time near the middle of a stretch, with as few decimals as keep it inside."""
    start_s, end_s = start_s + offset_s, end_s + offset_s
    middle_s = (start_s + end_s) / 2
    digits = next((n for n in range(3) if start_s <= round(middle_s, n) < end_s), 3)
    whole, _, decimals = f"{middle_s:.{digits}f}".partition(".")
    return clock(int(whole)) + (f".{decimals}" if decimals else "")


@dataclass(frozen=True)
class Timecode:
    """Counts `base` frames a second. Drop-frame skips labels to keep up with 29.97 or 59.94."""

    base: int
    drop: bool

    @classmethod
    def of(cls, frame_rate: float, start: str | None) -> "Timecode":
        """The counting that a source uses: FFmpeg marks drop-frame with a semicolon."""
        base = max(1, round(frame_rate))
        return cls(base, base % 30 == 0 and ";" in (start or ""))

    @property
    def _skipped(self) -> int:
        """Labels left out at each minute, but for every tenth."""
        return self.base // 15 if self.drop else 0

    def frame(self, label: str | None) -> int:
        """The frame count of a label; 0 if there is none."""
        parts = re.fullmatch(r"(\d+):(\d+):(\d+)[:;.](\d+)", label or "")
        hours, minutes, seconds, frames = map(int, parts.groups()) if parts else (0, 0, 0, 0)
        minutes += 60 * hours
        return (
            (60 * minutes + seconds) * self.base
            + frames
            - self._skipped * (minutes - minutes // 10)
        )

    def label(self, frame: int) -> str:
        """The label of a frame count."""
        short_minute = 60 * self.base - self._skipped
        tens, rest = divmod(frame, 10 * short_minute + self._skipped)
        frame += self._skipped * (9 * tens + max(0, rest - self._skipped) // short_minute)
        seconds, frames = divmod(frame, self.base)
        mark = ";" if self.drop else ":"
        return (
            f"{seconds // 3600 % 24:02}:{seconds // 60 % 60:02}:{seconds % 60:02}{mark}{frames:02}"
        )


def source_frames(video: VideoInfo, start_s: float, end_s: float) -> range:
    """The frames of a stretch, at least one, as the source's timecode counts them."""
    zero = Timecode.of(video.frame_rate, video.start_timecode).frame(video.start_timecode)
    start, end = (zero + round(video.timecode_time(t) * video.frame_rate) for t in (start_s, end_s))
    return range(start, max(end, start + 1))
