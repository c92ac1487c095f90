"""One pass over a video: from its frames to its shots and tubes."""

from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import cache

import numpy as np
from av import VideoFrame

from fcluster_core.advice import option
from fcluster_core.errors import VideoError
from fcluster_core.runtime.cores import map_ahead, read_ahead, thread_count
from fcluster_core.runtime.progress import Advance
from fcluster_core.settings import TrackingSettings
from fcluster_core.tubes.boxes import sides
from fcluster_core.tubes.detector import Detector
from fcluster_core.tubes.pyramid import Pyramid
from fcluster_core.tubes.tracker import Sample, Track, Tracker
from fcluster_core.tubes.tube import Tube
from fcluster_core.video.cuts import Marked, mark_cuts
from fcluster_core.video.reader import Frame, Video
from fcluster_core.video.timeline import Timeline
from fcluster_core.video.transitions import mark_transitions

MAX_FACES = 300
"""In one frame. Every pair of them is a constraint."""
MIN_SIGHTINGS = 3
"""A face seen less often than this, and not for all of its shot, is a flicker of the detector."""
LARGE_SHARE = 0.11
"""A picture has few places for a face this tall, and so few chances of a false one."""
THOROUGH_EVERY = 4
"""A shot's first search is thorough, and then one in this many."""
READ_AHEAD = 24
"""The search for transitions passes frames on in bursts of about this many."""
TIME_SLACK = 0.9
"""A frame this near to being due is due, so that rounding in timestamps skips none."""


@dataclass(frozen=True)
class _Choice:
    """What is done with a frame. `pixels` is None if no face is looked for in it."""

    index: int
    time_s: float
    end_s: float
    pixels: VideoFrame | None
    search: bool
    thorough: bool


class Tracking:
    """Iterate `tubes()`; after that, `timeline` and `dropped` (counts by reason) are complete."""

    def __init__(
        self,
        video: Video,
        detector: Detector,
        settings: TrackingSettings,
        keep_miniatures: bool = False,
    ) -> None:
        self.timeline = Timeline(video.display.upright, keep_miniatures)
        self.dropped: Counter[str] = Counter()
        self._video = video
        self._detector = detector
        self._settings = settings
        self._scale = video.display.scale_for(settings.picture_px)

    def tubes(self, on_progress: Advance = lambda _: None) -> Generator[Tube, None, None]:
        """Yield each tube as it ends, and report the seconds of video done.

        Another thread decodes, so exhaust or close this before closing the video.
        """
        return self.tubes_in(self.with_cuts(self._video.frames()), on_progress)

    def with_cuts(self, frames: Iterable[Frame]) -> Iterator[Marked[Frame]]:
        """Mark the cuts among frames of this video."""
        return mark_cuts(frames, lambda frame: self._video.display.thumbnail(frame.pixels))

    def tubes_in(
        self,
        frames: Iterable[Marked[Frame]],
        on_progress: Advance,
        cores: Callable[[], int] | None = None,
    ) -> Generator[Tube, None, None]:
        """As `tubes`, for the whole shots that come next on the timeline.

        `cores` says how many are free for this work. That may rise on the way. Left out, all are.
        """
        with closing(self._samples(self._record(frames), cores or cache(thread_count))) as samples:
            yield from self._track(samples, len(self.timeline.shots), on_progress)

    def _samples(
        self, chosen: Iterator[Marked[_Choice]], cores: Callable[[], int]
    ) -> Generator[tuple[Sample | None, bool], None, None]:
        """On one core, threads would only cost time."""
        while cores() == 1 and (marked := next(chosen, None)):
            yield self._sample(marked)
        with closing(read_ahead(chosen, READ_AHEAD)) as rest:
            yield from map_ahead(self._sample, rest, threads=cores())

    def _track(
        self, samples: Iterator[tuple[Sample | None, bool]], shot: int, on_progress: Advance
    ) -> Iterator[Tube]:
        tracker = Tracker(self._detector, self._settings)
        sampled: list[int] = []
        for sample, ends_shot in samples:
            ended = []
            if sample:
                ended = tracker.update(sample, ends_shot)
                sampled[1:] = [sample.frame]  # the first and the latest
                on_progress(sample.time_s)
            if ends_shot:
                ended += tracker.finish()
            for track in ended:
                if reason := self._why_false(track, ends_shot and {*sampled} <= {*track.scores}):
                    self.dropped[reason] += 1
                else:
                    yield self._fill(track, shot)
            if ends_shot:
                shot, sampled = shot + 1, []

    def _record(self, frames: Iterable[Marked[Frame]]) -> Iterator[Marked[_Choice]]:
        """Note every frame's time and shot, and pass on the frames that the tracker needs."""
        for marked in mark_transitions(self._choose(frames), lambda choice: choice.time_s):
            choice = marked.frame
            self.timeline.add(marked.thumbnail, choice.time_s, choice.end_s, marked.ends_shot)
            if choice.pixels or marked.ends_shot:
                yield marked

    def _choose(self, frames: Iterable[Marked[Frame]]) -> Iterator[Marked[_Choice]]:
        """Pick the frames to detect faces in, and let go of the others' pixels."""
        settings = self._settings
        searched_s = followed_s = -np.inf
        searches = 0  # in this shot
        for index, marked in enumerate(frames, self.timeline.frame_count):
            frame = marked.frame
            search = (frame.time_s - searched_s) * settings.searches_per_s >= TIME_SLACK
            follow = (frame.time_s - followed_s) * settings.follows_per_s >= TIME_SLACK
            if chosen := marked.is_clear and (search or follow or marked.ends_shot):
                followed_s = frame.time_s
                searched_s = frame.time_s if search else searched_s
            thorough = searches % THOROUGH_EVERY == 0
            searches += chosen and search
            if marked.ends_shot:
                searched_s, searches = -np.inf, 0
            pixels = frame.pixels if chosen else None
            choice = _Choice(index, frame.time_s, frame.end_s, pixels, search, thorough)
            yield Marked(choice, marked.thumbnail, marked.ends_shot, marked.is_clear)

    def _sample(self, marked: Marked[_Choice]) -> tuple[Sample | None, bool]:
        choice = marked.frame
        if not (choice.pixels and marked.is_clear):
            return None, marked.ends_shot
        picture = Pyramid(self._video.display.picture(choice.pixels, self._scale))
        faces = self._detector.detect(picture, choice.thorough) if choice.search else None
        if faces and len(faces) > MAX_FACES:
            raise VideoError(
                f"it shows {len(faces)} faces at {choice.time_s:.1f} s, and the limit is "
                f"{MAX_FACES} in a frame; raise {option('min_face_px')} to leave the smallest out"
            )
        return Sample(choice.index, choice.time_s, picture, faces), marked.ends_shot

    def _why_false(self, track: Track, fills_shot: bool) -> str | None:
        if len(track.scores) < MIN_SIGHTINGS and not fills_shot:
            return "too brief"
        display, thresholds = self._video.display, self._detector.thresholds
        size = np.median(sides(np.array([*track.boxes.values()])).max(axis=1))
        large = size >= LARGE_SHARE * self._scale * min(display.width, display.height)
        if max(track.scores.values()) < (thresholds.sure_if_large if large else thresholds.sure):
            return "never clearly a face"
        return None

    def _fill(self, track: Track, shot: int) -> Tube:
        """Interpolate a track by time onto every frame that it spans."""
        seen = np.array(sorted(track.boxes))
        frames = np.arange(seen[0], seen[-1] + 1)
        times_s = np.array(self.timeline.times_s[seen[0] : seen[-1] + 1])
        boxes = np.array([track.boxes[frame] for frame in seen])
        filled = np.stack([np.interp(times_s, times_s[seen - seen[0]], v) for v in boxes.T], axis=1)
        detected, scores = np.array(sorted(track.scores.items())).T
        display = self._video.display
        return Tube(
            shot=shot,
            frames=frames,
            times_s=times_s,
            end_s=self.timeline.times_s[seen[-1] + 1],
            boxes=np.clip(filled / self._scale, 0, [display.width, display.height] * 2),
            scores=np.interp(frames, detected, scores),
            detected=np.isin(frames, detected),
            crops=track.chooser.crops(),
        )
