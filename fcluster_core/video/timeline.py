"""When each frame and each shot of a video is shown."""

from array import array
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import replace

from fcluster_core.arrays import Image
from fcluster_core.video.alignment import HEIGHT, WIDTH, Miniatures, miniature
from fcluster_core.video.shots import Shot, ShotRecorder


class Timeline:
    """It grows as frames are added in order. Frames and shots are numbered from its own start."""

    def __init__(self, upright: Callable[[Image], Image], keep_miniatures: bool) -> None:
        self._upright, self._recorder = upright, ShotRecorder(upright)
        self._miniatures = bytearray() if keep_miniatures else None
        self.shots = self._recorder.shots
        self.times_s = array("d")
        """Frame n is shown from item n until item n + 1."""

    @property
    def frame_count(self) -> int:
        """How many frames it has."""
        return max(len(self.times_s) - 1, 0)

    def add(self, thumbnail: Image, time_s: float, end_s: float, ends_shot: bool) -> None:
        """Note a frame that is shown from `time_s` until `end_s`."""
        self.times_s.extend([end_s] if self.times_s else [time_s, end_s])
        self._recorder.add(thumbnail, time_s, end_s, ends_shot)
        if self._miniatures is not None:
            self._miniatures += miniature(self._upright(thumbnail))

    def extend(self, later: "Timeline") -> None:
        """Add the whole shots that come next."""
        self.times_s[self.frame_count :] = later.times_s
        self.shots += [replace(shot, shot=len(self.shots) + shot.shot) for shot in later.shots]
        if self._miniatures is not None:
            self._miniatures += later._miniatures or b""

    def frames_of(self, shot: Shot) -> Miniatures:
        """Every frame of a shot that has ended. This needs `keep_miniatures`."""
        assert self._miniatures is not None
        first, stop = (bisect_left(self.times_s, t) for t in (shot.start_s, shot.end_s))
        pixels = self._miniatures[first * WIDTH * HEIGHT : stop * WIDTH * HEIGHT]
        return Miniatures.from_bytes(self.times_s[first:stop], pixels)
