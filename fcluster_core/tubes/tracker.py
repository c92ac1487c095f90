"""Join the faces of one shot into tracks.

A search of the whole picture is slow, so it runs on few frames. Between searches, and backwards
from where a face is first found, the detector only refines each face's last box.
"""

from collections import deque
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import linear_sum_assignment

from fcluster_core.arrays import Floats, Image
from fcluster_core.settings import TrackingSettings
from fcluster_core.tubes.boxes import containment, iou, sides
from fcluster_core.tubes.detector import Detector, Face
from fcluster_core.tubes.sightings import CropChooser, Sighting, match_template

FOLLOW_SCORE = 0.5
"""The least score of a face at a place where one has just been."""
SETTLED_SCORE = 0.95
"""Below this a refined box may have slipped off the face, and its surroundings are tried."""
MIN_IOU = 0.2
SAME_PLACE = 0.6
"""Two boxes of which one holds this much of the other are on one face."""
TOUCHING = 0.05
MIN_CORRELATION = 0.3
"""The least correlation of a face's template from one sighting to the next."""
SUDDEN_CHANGE, SUDDEN_RATIO = 0.15, 8
CHANGE_DECAY = 0.4
"""`recent_change` is multiplied by this at each sighting."""
BACKTRACK_S = 1.0
TEMPLATE_ONLY_S, TEMPLATE_ONLY_CORRELATION = 1.5, 0.85
"""A head that turns away is followed by its template: this long, at this correlation."""
_SURROUNDINGS = np.array([[-0.3, 0], [0.3, 0], [0, -0.25], [0, 0.25]])


@dataclass(frozen=True)
class Sample:
    """A frame that the tracker processes. `faces` is None where the picture was not searched."""

    frame: int
    time_s: float
    image: Image
    faces: list[Face] | None


class Track:
    """A growing tube: its boxes by frame, the scores of those detected, and its best crops."""

    def __init__(self, first: Sighting, crop_limit: int) -> None:
        self.boxes: dict[int, Floats] = {}
        self.scores: dict[int, float] = {}
        self.chooser = CropChooser(crop_limit)
        self.note(first)
        self.state = _TrackState.at(first)

    def note(self, sighting: Sighting) -> None:
        """Add a face, earlier or later than the others."""
        self.boxes[sighting.frame] = sighting.face.box
        if sighting.detected:
            self.scores[sighting.frame] = sighting.face.score
            self.chooser.offer(sighting)


@dataclass(frozen=True)
class _TrackState:
    """Where a face was last seen, and its template there."""

    box: Floats
    template: Floats
    time_s: float
    detected_s: float
    recent_change: float = 1.0
    """How much its template has lately changed between sightings: 1 less the correlation."""

    @classmethod
    def at(cls, sighting: Sighting) -> "_TrackState":
        return cls(sighting.face.box, sighting.template, sighting.time_s, sighting.time_s)

    def moved_to(self, sighting: Sighting) -> "_TrackState":
        change = 1 - float(self.template @ sighting.template)
        detected_s = sighting.time_s if sighting.detected else self.detected_s
        recent_change = max(change, self.recent_change * CHANGE_DECAY)
        return _TrackState(
            sighting.face.box, sighting.template, sighting.time_s, detected_s, recent_change
        )

    def fit(self, sighting: Sighting) -> float:
        """How well a sighting continues this face; 0 if it cannot."""
        overlap = float(iou(self.box[None], sighting.face.box[None])[0, 0])
        if overlap < MIN_IOU:
            return 0.0
        correlation = float(self.template @ sighting.template)
        # If a still face changes suddenly, it is another face, after a cut that was missed.
        least = max(MIN_CORRELATION, 1 - max(SUDDEN_CHANGE, SUDDEN_RATIO * self.recent_change))
        return overlap + correlation if correlation >= least else 0.0


class Tracker:
    """Give `update` a shot's samples in order, then call `finish`. Both return ended tracks."""

    def __init__(self, detector: Detector, settings: TrackingSettings) -> None:
        self._detector = detector
        self._settings = settings
        self._live: list[Track] = []
        self._recent: deque[tuple[Sample, list[Floats]]] = deque()

    def update(self, sample: Sample) -> list[Track]:
        """Extend the live tracks into this sample, and start new ones."""
        searched = [_sighting(sample, face) for face in sample.faces or []]
        claims = self._match(searched)
        fresh = [s for s in searched if not any(s is claimed for claimed in claims.values())]
        for track in self._live:
            if track not in claims:
                followed, track.state = self._follow(track.state, sample)
                if followed:
                    claims[track] = followed

        taken: list[Floats] = []
        ended = []
        sure = [s.face.box for s in [*claims.values(), *fresh] if s.face.score >= SETTLED_SCORE]
        for track in sorted(
            claims, key=lambda t: (not claims[t].detected, -t.state.fit(claims[t]))
        ):
            sighting = claims[track]
            if _is_part(sighting.face, sure):
                continue
            if _is_taken(sighting.face.box, taken):
                ended.append(track)  # hidden behind a nearer face, which it must not follow
            else:
                taken.append(sighting.face.box)
                track.note(sighting)
                track.state = track.state.moved_to(sighting)

        for sighting in fresh:
            if not _is_taken(sighting.face.box, taken) and not _is_part(sighting.face, taken):
                taken.append(sighting.face.box)
                self._live.append(self._start(sighting))

        for track in self._live:
            gap_s = sample.time_s - track.state.time_s
            replaced = gap_s > 0 and _is_taken(track.state.box, taken)
            if track not in ended and (replaced or gap_s > self._settings.max_gap_s):
                ended.append(track)
        self._live = [track for track in self._live if track not in ended]

        self._recent.append((sample, taken))
        while sample.time_s - self._recent[0][0].time_s > BACKTRACK_S:
            self._recent.popleft()
        return ended

    def finish(self) -> list[Track]:
        """End every track, and forget the shot."""
        ended, self._live = self._live, []
        self._recent.clear()
        return ended

    def _match(self, sightings: list[Sighting]) -> dict[Track, Sighting]:
        if not sightings or not self._live:
            return {}
        last_boxes = np.array([track.state.box for track in self._live])
        fits = iou(last_boxes, np.array([sighting.face.box for sighting in sightings]))
        for i, j in zip(*np.nonzero(fits), strict=True):
            fits[i, j] = self._live[i].state.fit(sightings[j])
        pairs = zip(*linear_sum_assignment(-fits), strict=True)
        return {self._live[i]: sightings[j] for i, j in pairs if fits[i, j] > 0}

    def _follow(self, state: _TrackState, sample: Sample) -> tuple[Sighting | None, _TrackState]:
        """The face in this sample, if it is there, and the state to go on from."""
        faces = self._detector.refine(sample.image, state.box[None])
        if faces[0].score < SETTLED_SCORE:
            nearby = state.box + np.tile(_SURROUNDINGS * sides(state.box), 2)
            faces += self._detector.refine(sample.image, np.vstack([nearby, faces[0].box]))
        for face in sorted(faces, key=lambda face: -face.score):
            if face.score >= FOLLOW_SCORE and state.fit(sighting := _sighting(sample, face)):
                return sighting, state
        if (
            faces[0].score >= SETTLED_SCORE
        ):  # Someone else is here, so later matches must be strict.
            return None, replace(state, recent_change=0)
        if abs(sample.time_s - state.detected_s) <= TEMPLATE_ONLY_S:
            box, correlation = match_template(sample.image, state.box, state.template)
            if correlation >= TEMPLATE_ONLY_CORRELATION:
                face = replace(faces[0], box=box)
                sighting = Sighting(sample.frame, sample.time_s, face, sample.image, detected=False)
                return sighting if state.fit(sighting) else None, state
        return None, state

    def _start(self, first: Sighting) -> Track:
        """Begin a track, and trace it back to where the face appeared."""
        track = Track(first, self._settings.crops_per_tube)
        state = track.state
        for sample, taken in reversed(self._recent):
            earlier, state = self._follow(state, sample)
            if _is_taken(earlier.face.box if earlier else state.box, taken):
                break
            if earlier and not _is_part(earlier.face, taken):
                taken.append(earlier.face.box)
                track.note(earlier)
                state = state.moved_to(earlier)
            elif state.time_s - sample.time_s > self._settings.max_gap_s / 3:
                break
        return track


def _sighting(sample: Sample, face: Face) -> Sighting:
    return Sighting(sample.frame, sample.time_s, face, sample.image)


def _is_taken(box: Floats, taken: list[Floats], share: float = SAME_PLACE) -> bool:
    return bool(taken) and bool((containment(box[None], np.array(taken)) > share).any())


def _is_part(face: Face, others: list[Floats]) -> bool:
    """An unsure face that touches another is mostly that one's ear or hair."""
    return face.score < SETTLED_SCORE and _is_taken(face.box, others, TOUCHING)
