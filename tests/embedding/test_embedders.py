import cv2
import numpy as np
import pytest
import torch
from facenet_pytorch import InceptionResnetV1

from fcluster_core.clustering.evidence import GOOD_SHARE
from fcluster_core.embedding import lbp
from fcluster_core.embedding.alignment import upright_face
from fcluster_core.embedding.facenet import FaceNet, network_input
from fcluster_core.embedding.models import build_embedder
from fcluster_core.errors import FclusterError
from fcluster_core.runtime.device import choose_device
from fcluster_core.tubes.crops import Crop, to_jpeg
from fcluster_core.tubes.photograph import photograph_faces

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


@pytest.fixture(scope="module")
def crops(photographs, detector):
    return [
        photograph_faces(to_jpeg(image), detector)[0]
        for name in "abc"
        for image in photographs[name][:3]
    ]


def cosines(a, b):
    return (a * b).sum(axis=1)


@torch.no_grad()
def stock_embeddings(state, crops):
    stock = InceptionResnetV1().eval()
    stock.load_state_dict(state)
    return stock((torch.tensor(network_input(crops)).permute(0, 3, 1, 2) - 127.5) / 128).numpy()


def test_facenet_in_integers_agrees_with_the_stock_network(facenet, crops, weights):
    expected = stock_embeddings(torch.load(weights, weights_only=True), crops)
    assert facenet._integers is not None
    assert cosines(facenet.embed(crops).embeddings, expected).min() > 0.995


def test_weights_that_8_bits_cannot_hold_stay_in_floats(crops, weights):
    state = torch.load(weights, weights_only=True)
    for name in ("weight", "bias"):  # the same function, with one channel far above the rest
        state[f"conv2d_4a.bn.{name}"][0] *= 1000
    state["conv2d_4b.conv.weight"][:, 0] /= 1000
    embedded = FaceNet(state, torch.device("cpu")).embed(crops)
    assert cosines(embedded.embeddings, stock_embeddings(state, crops)).min() > 0.9999


def test_an_embedding_does_not_depend_on_its_batch(facenet, crops):
    assert np.array_equal(facenet.embed(crops).features[7:], facenet.embed(crops[7:]).features)


@needs_cuda
def test_cuda_agrees_with_the_cpu(facenet, crops, weights):
    on_cuda = build_embedder("facenet", weights.read_bytes(), choose_device("cuda"))
    assert cosines(on_cuda.embed(crops).embeddings, facenet.embed(crops).embeddings).min() > 0.995


def test_cuda_that_is_not_there_is_refused(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert choose_device("auto").type == "cpu"
    with pytest.raises(FclusterError, match="--device cpu"):
        choose_device("cuda")


def test_a_blurred_face_has_poor_quality(facenet, crops):
    blurred = [
        Crop(0, to_jpeg(cv2.GaussianBlur(c.image(), (0, 0), 7)), c.box, c.landmarks, 1)
        for c in crops
    ]
    assert facenet.embed(blurred).quality.max() < GOOD_SHARE < facenet.embed(crops).quality.min()


@pytest.mark.parametrize("depth", ["last-layer", "last-block", "last-stage", "all"])
def test_every_depth_starts_from_the_unadapted_embeddings(facenet, crops, depth):
    stored = facenet.embed(crops)
    trainable = facenet.trainable(depth, stored, lambda: [crops])
    with torch.no_grad():
        start = torch.nn.functional.normalize(trainable.network(trainable.inputs.float())).numpy()
    assert cosines(start, facenet.comparable(stored.embeddings)).min() > 0.995


def test_a_tilted_face_is_turned_upright(crops):
    crop = crops[0]
    side = len(crop.image())
    turn = cv2.getRotationMatrix2D((side / 2, side / 2), 25, 1)
    image = cv2.warpAffine(crop.image(), turn, (side, side))
    tilted = Crop(0, to_jpeg(image), crop.box, crop.landmarks @ turn[:, :2].T + turn[:, 2], 1)
    assert np.abs(upright_face(tilted, 64, 1).astype(int) - upright_face(crop, 64, 1)).mean() < 5


def test_lbp_has_the_papers_size_and_hellinger_cells(photographs):
    descriptor = lbp.describe(photographs["a"][0])
    assert descriptor.shape == (14_396,)
    np.testing.assert_allclose((descriptor.reshape(-1, 59) ** 2).sum(axis=1), 1 / 244, rtol=1e-4)


def test_lbp_patterns_match_a_plain_loop():
    grey = np.random.default_rng(0).integers(0, 256, (9, 9), np.uint8)

    def rings(bits):
        return sum(bits[n] != bits[n - 1] for n in range(8))

    uniform = [code for code in range(256) if rings([code >> n & 1 for n in range(8)]) <= 2]
    for y, x in np.ndindex(7, 7):
        points = [(x + 1 + np.cos(n * np.pi / 4), y + 1 + np.sin(n * np.pi / 4)) for n in range(8)]
        values = [
            cv2.getRectSubPix(grey.astype(np.float32), (1, 1), point).item() for point in points
        ]
        code = sum((value >= grey[y + 1, x + 1] - 1e-3) << n for n, value in enumerate(values))
        assert lbp.patterns(grey)[y + 1, x + 1] == (uniform.index(code) if code in uniform else 58)


def test_lbp_mirror_order_describes_the_mirror_image(photographs):
    face = cv2.resize(photographs["a"][0], (120, 120))
    assert lbp.describe(face)[lbp.mirror_order()] @ lbp.describe(face[:, ::-1].copy()) > 0.999
