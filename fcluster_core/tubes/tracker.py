"""Join the faces of one shot into tracks.

A search of the whole picture is slow, so it runs on few frames. Between searches, and backwards
from where a face is first found, the detector looks only where each face is expected.
"""

from collections import deque
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import linear_sum_assignment

from fcluster_core.arrays import Floats
from fcluster_core.settings import TrackingSettings
from fcluster_core.tubes.boxes import is_contained
from fcluster_core.tubes.detector import Detector, Face
from fcluster_core.tubes.motion import Motion
from fcluster_core.tubes.pyramid import Pyramid
from fcluster_core.tubes.sightings import CropChooser, Sighting, match_template

SAME_PLACE = 0.6
"""Two boxes of which one holds this much of the other are on one face."""
TOUCHING = 0.05
BACKTRACK_S = 1.0
TEMPLATE_ONLY_S, TEMPLATE_ONLY_CORRELATION = 1.5, 0.85
"""A head that turns away is followed by its template: this long, at this correlation."""


@dataclass(frozen=True)
class Sample:
    """A frame that the tracker processes. `faces` is None where the picture was not searched."""

    frame: int
    time_s: float
    picture: Pyramid
    faces: list[Face] | None

    def sighting(self, face: Face, detected: bool = True) -> Sighting:
        """A face in this sample."""
        return Sighting(self.frame, self.time_s, face, self.picture, detected)


class Track:
    """A growing tube: its boxes by frame, the scores of those detected, and its best crops."""

    def __init__(self, first: Sighting, crop_limit: int) -> None:
        self.boxes: dict[int, Floats] = {}
        self.scores: dict[int, float] = {}
        self.chooser = CropChooser(crop_limit)
        self.note(first)
        self.motion = Motion.at(first)

    def note(self, sighting: Sighting) -> None:
        """Add a face, earlier or later than the others."""
        self.boxes[sighting.frame] = sighting.face.box
        if sighting.detected:
            self.scores[sighting.frame] = sighting.face.score
            self.chooser.offer(sighting)


class Tracker:
    """Give `update` a shot's samples in order, then call `finish`. Both return ended tracks."""

    def __init__(self, detector: Detector, settings: TrackingSettings) -> None:
        self._detector = detector
        self._settings = settings
        self._live: list[Track] = []
        self._recent: deque[tuple[Sample, list[Floats]]] = deque()

    def update(self, sample: Sample, ends_shot: bool = False) -> list[Track]:
        """Extend the live tracks into this sample, and start new ones."""
        may_rest = sample.faces is None and not ends_shot
        awake = [track for track in self._live if not (may_rest and self._can_rest(track))]
        resting = [track.motion.face.box for track in self._live if track not in awake]
        searched = [sample.sighting(face) for face in sample.faces or []]
        claims = _match(awake, searched)
        lost = [track.motion for track in awake if track not in claims]
        seen = searched + self._followed(lost, sample, resting + [s.face.box for s in searched])
        if len(seen) > len(searched):
            claims = _match(awake, seen)
        if sample.faces is None and self._loses_a_face([t for t in awake if t not in claims], seen):
            # Faces are moving fast or turning, so others may have come into view too.
            return self.update(
                replace(sample, faces=self._detector.detect(sample.picture, thorough=False))
            )
        taken = resting + [sighting.face.box for sighting in claims.values()]
        ended = []
        for track in awake:
            motion = track.motion
            if track not in claims and _is_taken(motion.expected(sample.time_s).box, taken):
                ended.append(track)  # It is hidden behind a nearer face, which it must not follow.
            elif sighting := claims.get(track) or self._by_template(motion, sample, seen):
                track.note(sighting)
                track.motion = motion.moved_to(sighting)
                taken.append(sighting.face.box)
            elif self._is_replaced(motion, seen):
                track.motion = replace(motion, recent_change=0)  # Later matches must be strict.

        for sighting in searched:
            if not _is_taken(sighting.face.box, taken) and not self._is_part(sighting.face, taken):
                taken.append(sighting.face.box)
                self._live.append(self._start(sighting))

        for track in awake:
            gap_s = sample.time_s - track.motion.time_s
            replaced = gap_s > 0 and _is_taken(track.motion.face.box, taken)
            if track not in ended and (replaced or gap_s > self._settings.max_gap_s):
                ended.append(track)
        self._live = [track for track in self._live if track not in ended]
        self._remember(sample, taken)
        return ended

    def finish(self) -> list[Track]:
        """End every track, and forget the shot."""
        ended, self._live = self._live, []
        self._recent.clear()
        return ended

    @property
    def _last_frame(self) -> int:
        return self._recent[-1][0].frame if self._recent else -1

    def _remember(self, sample: Sample, taken: list[Floats]) -> None:
        self._recent.append((sample, taken))
        while sample.time_s - self._recent[0][0].time_s > BACKTRACK_S:
            self._recent.popleft()

    def _can_rest(self, track: Track) -> bool:
        """A calm face is passed over in every other sample, which saves much time."""
        return self._last_frame in track.boxes and track.motion.is_calm

    def _loses_a_face(self, lost: list[Track], seen: list[Sighting]) -> bool:
        """Whether a face that was clear in the last sample has gone from its place."""
        last, least = self._last_frame, self._detector.thresholds.settled
        clear = (track for track in lost if track.scores.get(last, 0) >= least)
        return any(not self._is_replaced(track.motion, seen) for track in clear)

    def _followed(self, lost: list[Motion], sample: Sample, taken: list[Floats]) -> list[Sighting]:
        """The faces that lie where one is expected and outside the `taken` boxes, once each."""
        seen, boxes = [], list(taken)
        followed = [sighting for motion in lost for sighting in self._near(motion, sample)]
        for sighting in sorted(followed, key=lambda sighting: -sighting.face.score):
            if not _is_taken(sighting.face.box, boxes) and not self._is_part(sighting.face, boxes):
                seen.append(sighting)
                boxes.append(sighting.face.box)
        return seen

    def _near(self, motion: Motion, sample: Sample) -> list[Sighting]:
        faces = self._detector.follow(sample.picture, motion.expected(sample.time_s))
        return [sample.sighting(f) for f in faces if f.score >= self._detector.thresholds.follow]

    def _by_template(self, motion: Motion, sample: Sample, seen: list[Sighting]) -> Sighting | None:
        """Find a face that the detector has lost, unless it sees someone else in that place."""
        if abs(sample.time_s - motion.detected_s) > TEMPLATE_ONLY_S or self._is_replaced(
            motion, seen
        ):
            return None
        box, correlation = match_template(sample.picture.image, motion.face.box, motion.template)
        sighting = sample.sighting(motion.face.moved(box[:2] - motion.face.box[:2]), detected=False)
        found = correlation >= TEMPLATE_ONLY_CORRELATION and motion.fit(sighting)
        return sighting if found else None

    def _start(self, first: Sighting) -> Track:
        """Begin a track, and trace it back to where the face appeared."""
        track = Track(first, self._settings.crops_per_tube)
        motion = track.motion
        for sample, taken in reversed(self._recent):
            seen = self._near(motion, sample)
            best = max(seen, key=motion.fit, default=None)
            earlier = best if best and motion.fit(best) else self._by_template(motion, sample, seen)
            if _is_taken((earlier or motion).face.box, taken):
                break
            if earlier and not self._is_part(earlier.face, taken):
                taken.append(earlier.face.box)
                track.note(earlier)
                motion = motion.moved_to(earlier)
            elif motion.time_s - sample.time_s > self._settings.max_gap_s / 3:
                break
            elif self._is_replaced(motion, seen):
                motion = replace(motion, recent_change=0)
        return track

    def _is_replaced(self, motion: Motion, seen: list[Sighting]) -> bool:
        """Whether a clear face, which did not continue this one, is in its place."""
        sure = self._detector.thresholds.sure
        return _is_taken(motion.face.box, [s.face.box for s in seen if s.face.score >= sure])

    def _is_part(self, face: Face, others: list[Floats]) -> bool:
        """An unsure face that touches another is mostly that one's ear or hair."""
        unsure = face.score < self._detector.thresholds.settled
        return unsure and _is_taken(face.box, others, TOUCHING)


def _match(tracks: list[Track], sightings: list[Sighting]) -> dict[Track, Sighting]:
    if not (tracks and sightings):
        return {}
    boxes = np.array([sighting.face.box for sighting in sightings])
    fits = np.array([track.motion.nearness(boxes, sightings[0].time_s) for track in tracks])
    for i, j in zip(*np.nonzero(fits), strict=True):
        fits[i, j] = tracks[i].motion.fit(sightings[j])
    pairs = zip(*linear_sum_assignment(-fits), strict=True)
    return {tracks[i]: sightings[j] for i, j in pairs if fits[i, j] > 0}


def _is_taken(box: Floats, taken: list[Floats], share: float = SAME_PLACE) -> bool:
    return is_contained(box, taken, share)
