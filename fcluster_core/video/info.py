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
    """When its chapters start. This and the rest are None for an episode of format 1."""
    sound_channels: int | None = None
    offset_s: float | None = None
    """When a player shows its first frame, as after sound that starts earlier."""

    def player_time(self, time_s: float) -> float:
        """What a player's clock shows, at a time that counts from the first frame."""
        return time_s + (self.offset_s or 0)

    def timecode_time(self, time_s: float) -> float:
        """The seconds since its timecode's start. Without a timecode, editors count as players."""
        return time_s if self.start_timecode else self.player_time(time_s)
