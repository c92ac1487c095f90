import numpy as np

from fcluster_core.tubes.crops import Crop
from fcluster_core.tubes.detector import Face
from fcluster_core.tubes.outfit import COLUMNS, OUTSIDE, ROWS, read_outfit
from fcluster_core.tubes.pyramid import Pyramid

OWN = np.array([100.0, 100, 160, 180])


def crop_of(image):
    return Crop.cut(Pyramid(image), 0, Face(OWN, 1.0, np.full((5, 2), 130.0)))


def test_blacking_out_a_close_neighbour_spares_the_crops_own_face():
    crop = crop_of(np.full((300, 300, 3), 200, np.uint8))
    image = crop.without(OWN, np.array([[162.0, 100, 222, 180]])).image()
    x1, y1, x2, y2 = crop.box.astype(int)
    assert image[y1:y2, x1:x2].min() > 180
    assert image[y1:y2, x2:].max() < 20


def test_an_outfit_has_the_colours_below_the_face_as_far_as_the_picture_goes():
    image = np.full((400, 300, 3), 200, np.uint8)
    image[200:] = 255, 0, 0
    redness = read_outfit(crop_of(image).outfit).reshape(ROWS, COLUMNS, 3)[..., 1]
    assert (redness[:6] == 128).all()
    assert (redness[6:16] == 208).all()
    assert (redness[16:] == OUTSIDE).all()


def test_an_erased_face_below_the_jpeg_leaves_no_trace_in_the_outfit():
    plain = np.full((600, 300, 3), 200, np.uint8)
    with_child, child = plain.copy(), np.array([[110.0, 330, 150, 380]])
    with_child[330:380, 110:150] = 255, 0, 0
    assert crop_of(with_child).outfit != crop_of(plain).outfit
    assert (
        crop_of(with_child).without(OWN, child).outfit == crop_of(plain).without(OWN, child).outfit
    )
