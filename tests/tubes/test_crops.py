import numpy as np

from fcluster_core.tubes.crops import Crop


def test_blacking_out_a_close_neighbour_spares_the_crops_own_face():
    own, neighbour = np.array([100.0, 100, 160, 180]), np.array([[162.0, 100, 222, 180]])
    crop = Crop.cut(np.full((300, 300, 3), 200, np.uint8), 0, own, np.full((5, 2), 130.0), 1.0)
    image, (x1, y1, x2, y2) = crop.without(own, neighbour).image(), crop.box.astype(int)
    assert image[y1:y2, x1:x2].min() > 180
    assert image[y1:y2, x2:].max() < 20
