from functools import partial

import numpy as np
import pytest
import torch
from facenet_pytorch.models.mtcnn import MTCNN, ONet, PNet, RNet
from scipy.special import expit

from fcluster_core.tubes.boxes import iou
from fcluster_core.tubes.mtcnn_graphs import load_network
from fcluster_core.tubes.pyramid import Pyramid
from tests.support.films import backdrop, scene


@pytest.fixture(autouse=True)
def trusted_weights(monkeypatch):
    """facenet-pytorch's own files are in a format that torch 2.16 loads only if it is trusted."""
    monkeypatch.setattr(torch, "load", partial(torch.load, weights_only=False))


@pytest.mark.parametrize(
    ("name", "stock", "shape"),
    [("pnet", PNet, (37, 50)), ("rnet", RNet, (24, 24)), ("onet", ONet, (48, 48))],
)
def test_each_graph_computes_what_the_published_network_does(name, stock, shape):
    images = np.random.default_rng(0).integers(0, 256, (3, *shape, 3), np.uint8)
    with torch.no_grad():
        *regressions, probabilities = stock()(
            (torch.tensor(images).permute(0, 3, 1, 2) - 127.5) / 128
        )
    odds, *ours = load_network(name).run(None, {"images": images})
    np.testing.assert_allclose(expit(odds[:, 0]), probabilities[:, 1], atol=1e-4)
    for got, expected in zip(ours, regressions, strict=True):
        np.testing.assert_allclose(got, expected, atol=1e-4)


def test_the_cascade_finds_the_faces_that_the_stock_one_does(detector, photographs):
    image = scene((photographs["a"][0], 30, 40), (photographs["b"][0], 300, 120))
    stock = MTCNN(keep_all=True, min_face_size=40).detect(image)[0].astype(float)
    ours = np.array([face.box for face in detector.detect(Pyramid(image))])
    assert len(ours) == len(stock) == 2
    assert (iou(ours, stock).max(axis=1) > 0.8).all()


@pytest.mark.parametrize("size", [(480, 270), (16, 16), (2, 900)])
def test_a_picture_without_faces_has_none(detector, size):
    assert detector.detect(Pyramid(backdrop(0, size))) == []
