"""One pass over a video: from its frames to its shots and tubes."""

from array import array
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from fcluster_core.errors import VideoError
from fcluster_core.runtime.cores import map_ahead
from fcluster_core.settings import TrackingSettings
from fcluster_core.tubes.detector import Detector
from fcluster_core.tubes.tracker import Sample, Track, Tracker
from fcluster_core.tubes.tube import Tube
from fcluster_core.video.alignment import HEIGHT, WIDTH, Miniatures, miniature
from fcluster_core.video.reader import Frame, Video
from fcluster_core.video.shots import Shot, ShotRecorder, mark_cuts

MAX_FACES = 300
"""In one frame. Every pair of them is a constraint."""
MIN_SIGHTINGS = 3
"""A face seen less often than this, and not for all of its shot, is a flicker of the detector."""
SURE_SCORE = 0.95
"""A real face reaches this score at some moment; ears, hands and lamps seldom do."""
LARGE_SHARE, LARGE_SURE_SCORE = 0.11, 0.85
"""A picture has few places for a face this tall, and so few chances of a false one."""
TIME_SLACK = 0.9
"""A frame this near to being due is due, so that rounding in timestamps skips none."""


@dataclass(frozen=True)
class _Choice:
    frame: Frame
    search: bool
    ends_shot: bool


class Tracking:
    """Iterate `tubes()`; after that, `shots` and `dropped` (counts by reason) are complete."""

    def __init__(
        self,
        video: Video,
        detector: Detector,
        settings: TrackingSettings,
        keep_miniatures: bool = False,
    ) -> None:
        self._recorder = ShotRecorder(video.display.upright)
        self._miniatures = bytearray() if keep_miniatures else None
        self.shots = self._recorder.shots
        self.dropped: Counter[str] = Counter()
        self._video = video
        self._detector = detector
        self._settings = settings
        self._scale = video.display.scale_for(settings.picture_px)
        self._times_s = array("d", [0.0])  # frame n is shown from item n until item n + 1

    def tubes(self, on_progress: Callable[[float], None] = lambda _: None) -> Iterator[Tube]:
        """Yield each tube as it ends, and report the seconds of video done."""
        tracker = Tracker(self._detector, self._settings)
        shot = first_frame = 0
        for sample, ends_shot in map_ahead(self._sample, self._choose()):
            ended = tracker.update(sample)
            if ends_shot:
                ended += tracker.finish()
            for track in ended:
                fills_shot = ends_shot and {first_frame, sample.frame} <= track.scores.keys()
                if reason := _why_false(track, fills_shot, min(sample.image.shape[:2])):
                    self.dropped[reason] += 1
                else:
                    yield self._fill(track, shot)
            if ends_shot:
                shot, first_frame = shot + 1, sample.frame + 1
            on_progress(sample.time_s)

    def frames_of(self, shot: Shot) -> Miniatures:
        """Every frame of a shot that has ended. This needs `keep_miniatures`."""
        assert self._miniatures is not None
        first, stop = (bisect_left(self._times_s, t) for t in (shot.start_s, shot.end_s))
        pixels = self._miniatures[first * WIDTH * HEIGHT : stop * WIDTH * HEIGHT]
        return Miniatures.from_bytes(self._times_s[first:stop], pixels)

    def _choose(self) -> Iterator[_Choice]:
        """Note every frame's time and shot, and pick the frames to detect faces in."""
        display, settings = self._video.display, self._settings
        starts_shot = True
        searched_s = followed_s = -np.inf
        frames = ((frame, display.thumbnail(frame.pixels)) for frame in self._video.frames())
        for (frame, thumbnail), ends_shot in mark_cuts(frames, lambda pair: pair[1]):
            self._times_s.append(frame.end_s)
            self._recorder.add(thumbnail, frame.time_s, frame.end_s, ends_shot)
            if self._miniatures is not None:
                self._miniatures += miniature(display.upright(thumbnail))
            follow = (frame.time_s - followed_s) * settings.follows_per_s >= TIME_SLACK
            due = (frame.time_s - searched_s) * settings.searches_per_s >= TIME_SLACK
            if starts_shot or ends_shot or follow or due:
                search = starts_shot or due
                followed_s = frame.time_s
                searched_s = frame.time_s if search else searched_s
                yield _Choice(frame, search, ends_shot)
            starts_shot = ends_shot

    def _sample(self, choice: _Choice) -> tuple[Sample, bool]:
        frame = choice.frame
        image = self._video.display.picture(frame.pixels, self._scale)
        faces = self._detector.detect(image) if choice.search else None
        if faces and len(faces) > MAX_FACES:
            raise VideoError(
                f"it shows {len(faces)} faces at {frame.time_s:.1f} s, and the limit is "
                f"{MAX_FACES} in a frame; a larger --min-face-px leaves the smallest out"
            )
        return Sample(frame.index, frame.time_s, image, faces), choice.ends_shot

    def _fill(self, track: Track, shot: int) -> Tube:
        """Interpolate a track by time onto every frame that it spans."""
        seen = np.array(sorted(track.boxes))
        frames = np.arange(seen[0], seen[-1] + 1)
        times_s = np.array(self._times_s[seen[0] : seen[-1] + 1])
        boxes = np.array([track.boxes[frame] for frame in seen])
        filled = np.stack([np.interp(times_s, times_s[seen - seen[0]], v) for v in boxes.T], axis=1)
        detected, scores = np.array(sorted(track.scores.items())).T
        display = self._video.display
        return Tube(
            shot=shot,
            frames=frames,
            times_s=times_s,
            end_s=self._times_s[seen[-1] + 1],
            boxes=np.clip(filled / self._scale, 0, [display.width, display.height] * 2),
            scores=np.interp(frames, detected, scores),
            detected=np.isin(frames, detected),
            crops=track.chooser.crops(),
        )


def _why_false(track: Track, fills_shot: bool, picture_px: int) -> str | None:
    if len(track.scores) < MIN_SIGHTINGS and not fills_shot:
        return "too brief"
    large = (
        np.median([y2 - y1 for _, y1, _, y2 in track.boxes.values()]) >= LARGE_SHARE * picture_px
    )
    if max(track.scores.values()) < (LARGE_SURE_SCORE if large else SURE_SCORE):
        return "never clearly a face"
    return None
