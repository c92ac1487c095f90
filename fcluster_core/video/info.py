"""Facts about a video, for code that never decodes one."""

from dataclasses import dataclass


@dataclass(frozen=True)
class VideoInfo:
    """What a full pass over a video showed. `damage` is None for a healthy file."""

    frames: int
    duration_s: float
    frame_rate: float
    start_timecode: str | None
    width: int
    height: int
    damage: str | None
    chapters_s: tuple[float, ...] | None = None
    """When its chapters start. This and the next are None for an episode of format 1."""
    sound_channels: int | None = None
