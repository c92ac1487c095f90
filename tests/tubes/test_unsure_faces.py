"""Faces that the detector loses or doubts, with a detector whose scores the test sets."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from fcluster_core.settings import TrackingSettings
from fcluster_core.tubes.tracker import TEMPLATE_ONLY_S
from fcluster_core.tubes.tracking import Tracking
from fcluster_core.video.reader import open_video
from tests.support.films import scene, write_video


class Doubting:
    """Caps the real detector's scores, and sees nothing right of `blind_from_px`."""

    def __init__(self, detector, most=1.0, blind_from_px=np.inf):
        self._detector, self._most, self._blind_from_px = detector, most, blind_from_px
        self.thresholds = detector.thresholds

    def detect(self, picture, thorough=True):
        return [face for face in self._capped(self._detector.detect(picture)) if face.score]

    def follow(self, picture, expected):
        return self._capped(self._detector.follow(picture, expected))

    def _capped(self, faces):
        return [
            replace(face, score=min(face.score, self._most) * (face.box[0] < self._blind_from_px))
            for face in faces
        ]


def tubes_of(path, detector):
    with open(path, "rb") as file, open_video(file) as video:
        return list(Tracking(video, detector, TrackingSettings()).tubes())


def test_a_face_that_the_detector_loses_is_followed_by_its_look_for_a_while(
    detector, photographs, tmp_path
):
    frames = [scene((photographs["a"][0], 20 + 2 * n, 40)) for n in range(100)]
    video = write_video(tmp_path / "v.mp4", frames)
    (whole,) = tubes_of(video, detector)
    (tube,) = tubes_of(video, Doubting(detector, blind_from_px=whole.boxes[25, 0]))
    last_detected_s = tube.times_s[tube.detected][-1]
    assert last_detected_s == pytest.approx(1, abs=0.25)
    assert tube.times_s[-1] - last_detected_s == pytest.approx(TEMPLATE_ONLY_S, abs=0.15)
    assert abs(tube.boxes - whole.boxes[: len(tube.boxes)]).max() < 12
    assert max(crop.frame for crop in tube.crops) <= tube.frames[tube.detected][-1]


@pytest.mark.parametrize(("rows", "kept"), [(270, 1), (720, 0)])
def test_an_unsure_face_is_kept_only_if_it_is_large_in_the_picture(
    detector, photographs, tmp_path, rows, kept
):
    small = cv2.resize(photographs["a"][0], (69, 84))
    picture = np.pad(scene((small, 40, 40)), [(0, rows - 270), (0, 250), (0, 0)])
    video = write_video(tmp_path / "v.mp4", [picture] * 12)
    assert len(tubes_of(video, detector)) == 1
    assert len(tubes_of(video, Doubting(detector, most=0.9))) == kept
