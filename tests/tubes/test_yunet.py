import cv2
import numpy as np
import pytest

from fcluster_core.settings import TrackingSettings
from fcluster_core.tubes.boxes import centre, iou, sides
from fcluster_core.tubes.crops import Crop
from fcluster_core.tubes.pyramid import Pyramid
from fcluster_core.tubes.tracking import Tracking
from fcluster_core.video.reader import open_video
from tests.support.films import backdrop, scene, write_video


def wide_shot(*faces):
    """720 lines, with photographs shrunk so that each face is about 20 pixels tall."""
    image = backdrop(0, (1280, 720))
    for photograph, x, y in faces:
        image[y : y + 26, x : x + 21] = cv2.resize(
            photograph, (21, 26), interpolation=cv2.INTER_AREA
        )
    return image


def test_it_finds_the_faces_and_landmarks_that_mtcnn_does(yunet, detector, photographs):
    picture = Pyramid(scene((photographs["a"][0], 30, 40), (photographs["b"][0], 300, 120)))
    ours, theirs = (sorted(d.detect(picture), key=lambda f: f.box[0]) for d in (yunet, detector))
    assert len(ours) == 2
    for a, b in zip(ours, theirs, strict=True):
        assert iou(a.box[None], b.box[None]) > 0.7
        assert abs(a.landmarks - b.landmarks).max() < 8


@pytest.mark.parametrize("size", [(480, 270), (16, 16), (2, 900)])
def test_a_picture_without_faces_has_none(yunet, size):
    assert yunet.detect(Pyramid(backdrop(0, size))) == []


def test_faces_of_20_pixels_are_found(yunet, photographs):
    faces = [(photographs[who][0], 100 + 131 * n, 300) for n, who in enumerate("abcdefgh")]
    found = yunet.detect(Pyramid(wide_shot(*faces)))
    assert sorted(centre(face.box)[0] // 131 for face in found) == list(range(8))
    assert max(sides(face.box).max() for face in found) < 26


@pytest.mark.parametrize("degrees", [-90, -60, -30, 30, 60, 90])
def test_a_tilted_head_is_found_and_recognised(yunet, facenet, photographs, degrees):
    def embedding(angle):
        turn = cv2.getRotationMatrix2D((240, 135), angle, 1)
        picture = Pyramid(cv2.warpAffine(scene((photographs["a"][0], 194, 79)), turn, (480, 270)))
        (face,) = yunet.detect(picture)
        return facenet.comparable(facenet.embed([Crop.cut(picture, 0, face)]).embeddings)[0]

    assert 1 - embedding(degrees) @ embedding(0) < facenet.prior.same_distance


def test_small_faces_that_move_by_their_own_height_each_sample_keep_their_tubes(
    yunet, photographs, tmp_path
):
    shifts = [7 * n for n in range(60)]
    a, b = photographs["a"][0], photographs["c"][0]
    write_video(
        tmp_path / "v.mp4", [wide_shot((a, 100 + x, 300), (b, 1100 - x, 320)) for x in shifts]
    )
    with open(tmp_path / "v.mp4", "rb") as file, open_video(file) as video:
        tubes = list(Tracking(video, yunet, TrackingSettings()).tubes())
    assert [len(tube.frames) for tube in tubes] == [60, 60]
    left = min(tubes, key=lambda tube: tube.boxes[0, 0])
    assert centre(left.boxes)[:, 0] == pytest.approx(110 + np.array(shifts), abs=5)
