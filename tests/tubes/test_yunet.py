from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from scipy.special import expit

from fcluster_core.io.model_files import read_model
from fcluster_core.runtime.onnx import Session
from fcluster_core.settings import TrackingSettings
from fcluster_core.tubes.boxes import centre, iou, sides
from fcluster_core.tubes.crops import Crop
from fcluster_core.tubes.pyramid import Pyramid
from fcluster_core.tubes.tracking import Tracking
from fcluster_core.tubes.yunet import STRIDES
from fcluster_core.tubes.yunet_graph import with_merged_heads
from fcluster_core.video.reader import open_video
from tests.support.films import backdrop, scene, write_video
from tests.support.places import MODELS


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


def test_the_merged_heads_give_the_published_outputs(yunet, photographs):
    published = read_model("yunet", str(MODELS))
    image = scene((photographs["a"][0], 30, 40))[:256, :224]
    feed = {"input": image.transpose(2, 0, 1)[None].astype(np.float32)}
    theirs = Session(published).run(None, feed)
    for n, cells in enumerate(Session(with_merged_heads(published, STRIDES)).run(None, feed)):
        ours = cells.reshape(16, -1).T
        ours[:, :2] = expit(ours[:, :2])
        np.testing.assert_allclose(ours, np.concatenate(theirs[n::3], axis=2)[0], atol=1e-4)


def test_the_path_for_a_gpu_finds_the_same_faces_in_any_company(yunet, batched_yunet, photographs):
    images = [scene((photographs[who][0], 40 * n, 60), seed=n) for n, who in enumerate("abcde")]
    images += [np.rot90(images[0]).copy(), wide_shot((photographs["a"][0], 500, 300))]
    with ThreadPoolExecutor(len(images)) as threads:
        together = list(threads.map(batched_yunet.detect, map(Pyramid, images)))
    for image, (face,) in zip(images, together, strict=True):
        (default,) = yunet.detect(Pyramid(image))
        np.testing.assert_allclose(face.box, default.box, atol=0.5)
    assert batched_yunet.detect(Pyramid(images[2]))[0].box.tolist() == together[2][0].box.tolist()
