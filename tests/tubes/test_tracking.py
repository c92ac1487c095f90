import cv2
import numpy as np
import pytest

from fcluster_core.runtime import cores
from fcluster_core.settings import TrackingSettings
from fcluster_core.tubes.boxes import iou
from fcluster_core.tubes.tracking import Tracking
from fcluster_core.video.reader import open_video
from tests.support.films import scene, write_video


@pytest.fixture(params=["detector", "yunet"], ids=["mtcnn", "yunet"])
def track(tmp_path, request):
    detector = request.getfixturevalue(request.param)

    def run(images, **settings):
        if images:
            write_video(tmp_path / "v.mp4", images)
        with (tmp_path / "v.mp4").open("rb") as file, open_video(file) as video:
            tracking = Tracking(video, detector, TrackingSettings(**settings))
            return sorted(tracking.tubes(), key=lambda tube: tube.frames[0]), tracking

    return run


def spans(tubes):
    return [(tube.frames[0], tube.frames[-1]) for tube in tubes]


def test_a_moving_face_is_one_tube_with_a_box_on_every_frame(track, photographs):
    (tube,), _ = track([scene((photographs["a"][0], 20 + 4 * n, 80)) for n in range(60)])
    assert tube.frames.tolist() == list(range(60))
    assert tube.end_s == pytest.approx(2.4)
    assert 10 < tube.detected.sum() < 30
    truth = np.array([[30 + 4 * n, 100, 102 + 4 * n, 190] for n in range(60)], float)
    assert np.diag(iou(tube.boxes, truth)).min() > 0.6


def test_a_cut_ends_every_tube(track, photographs):
    tubes, tracking = track(
        [scene((photographs["a"][0], 100, 80), seed=n // 17) for n in range(34)]
    )
    assert spans(tubes) == [(0, 16), (17, 33)]
    np.testing.assert_allclose(
        [(shot.start_s, shot.end_s) for shot in tracking.timeline.shots], [(0, 0.68), (0.68, 1.36)]
    )


@pytest.mark.parametrize(
    ("first", "second"), ["ab", "cd", "ef", "gh", "ij", "kl", "ma", "ce", "gk", "bh"]
)
def test_a_cut_that_changes_only_the_face_ends_its_tube(track, photographs, first, second):
    tubes, _ = track(
        [scene((photographs[first if n < 17 else second][0], 100, 80)) for n in range(34)]
    )
    (_, last_before), (first_after, _) = spans(tubes)
    assert 12 <= last_before < 17 <= first_after <= 19


def faded(photograph, strength):
    return cv2.addWeighted(scene((photograph, 100, 80)), strength, scene(), 1 - strength, 0)


def test_a_short_miss_is_bridged_and_a_long_one_is_not(track, photographs):
    def vanishing(frames):
        strengths = (
            [1] * 15
            + list(np.linspace(1, 0, 8))
            + [0] * frames
            + list(np.linspace(0, 1, 8))
            + [1] * 15
        )
        return [faded(photographs["a"][0], strength) for strength in strengths]

    (tube,), _ = track(vanishing(8))
    assert not tube.detected[23:31].any()
    assert len(track(vanishing(40))[0]) == 2


def test_a_face_is_traced_back_to_before_the_search_that_found_it(track, photographs):
    images = [faded(photographs["a"][0], np.clip((n - 3) / 8, 0, 1)) for n in range(50)]
    (tube,), _ = track(images, searches_per_s=1)
    assert 3 < tube.frames[0] <= 12


def test_faces_that_cross_never_share_a_box(track, photographs):
    a, b = photographs["a"][0], photographs["c"][0]
    tubes, _ = track([scene((a, 20 + 5 * n, 80), (b, 360 - 5 * n, 90)) for n in range(68)])
    for tube in tubes:
        steps = np.diff(tube.boxes[tube.detected, 0])
        assert abs(steps.sum()) > 0.7 * abs(steps).sum(), "a tube turned round, onto the other face"
    for frame in range(68):
        boxes = np.array(
            [tube.boxes[frame - tube.frames[0]] for tube in tubes if frame in tube.frames]
        )
        assert np.triu(iou(boxes, boxes), 1).max() < 0.5


def test_crops_are_few_and_generous_and_boxes_are_in_the_players_pixels(track, photographs):
    large = [
        cv2.resize(scene((photographs["a"][0], 100 + n, 80)), None, fx=2, fy=2) for n in range(40)
    ]
    (tube,), _ = track(large, picture_px=270, crops_per_tube=3)
    assert iou(tube.boxes[:1], np.array([[220.0, 200, 364, 380]])) > 0.6
    assert len({crop.frame for crop in tube.crops}) == 3
    for crop in tube.crops:
        assert len(crop.image()) == pytest.approx(2 * (crop.box[3] - crop.box[1]), abs=2)
        assert ((crop.landmarks > crop.box[:2]) & (crop.landmarks < crop.box[2:])).all()


def test_the_number_of_cores_changes_nothing(track, photographs, monkeypatch):
    images = [scene((photographs["a"][0], 20 + 4 * n, 80)) for n in range(40)]
    results = []
    for count in (1, 5):
        monkeypatch.setattr(cores, "usable_cores", lambda count=count: count)
        (tube,), _ = track(None if results else images)
        results.append((tube.boxes.tolist(), [crop.jpeg for crop in tube.crops]))
    assert results[0] == results[1]


@pytest.mark.parametrize("seconds", [0.4, 1.2])
def test_no_tube_crosses_a_dissolve(track, photographs, seconds):
    first, second = (scene((photographs[who][0], 100, 80), seed=n) for n, who in enumerate("ac"))
    blends = np.linspace(0, 1, round(25 * seconds))
    shares = [*[0] * 20, *blends, *[1] * 20]
    tubes, tracking = track([cv2.addWeighted(first, 1 - s, second, s, 0) for s in shares])
    (_, last_before), (first_after, _) = spans(tubes)
    assert shares[last_before] < 0.4 < 0.6 < shares[first_after]
    assert len(tracking.timeline.shots) == 2


def test_camera_flashes_end_neither_a_shot_nor_a_tube(track, photographs):
    images = [scene((photographs["a"][0], 100 + n, 80)) for n in range(60)]
    lit = [
        cv2.add(image, 130) if n % 15 in (6, 7, 8, 9) else image for n, image in enumerate(images)
    ]
    tubes, tracking = track(lit)
    assert (spans(tubes), len(tracking.timeline.shots)) == ([(0, 59)], 1)
    assert all(crop.frame % 15 not in (6, 7, 8, 9) for crop in tubes[0].crops)
