"""ONNX face models, on a small network of random weights."""

import cv2
import numpy as np
import pytest
import torch
from onnx import TensorProto, helper, numpy_helper

from fcluster_core.arrays import unit
from fcluster_core.embedding import arcface
from fcluster_core.embedding.alignment import five_point_face
from fcluster_core.embedding.models import build_embedder
from fcluster_core.errors import WeightsError
from fcluster_core.store import read_tables
from fcluster_core.tubes.crops import to_jpeg
from fcluster_core.tubes.photograph import photograph_faces
from tests.support.checks import assert_tables_agree, rows
from tests.support.places import MODELS, needs_shared

CPU = torch.device("cpu")


def network(side=112, scales_its_input=False):
    """One convolution with a bias, so that the input's scale and order of colours both matter."""
    random = np.random.default_rng(0)
    constants = {
        "kernels": random.normal(0, 0.05, (8, 3, 28, 28)),
        "bias": random.normal(0, 5, 8),
        "half": np.array(127.5),
    }
    scaling = [
        helper.make_node("Sub", ["data", "half"], ["centred"]),
        helper.make_node("Div", ["centred", "half"], ["scaled"]),
    ]
    nodes = scaling * scales_its_input + [
        helper.make_node(
            "Conv",
            ["scaled" if scales_its_input else "data", "kernels", "bias"],
            ["maps"],
            strides=[28, 28],
        ),
        helper.make_node("Flatten", ["maps"], ["output"]),
    ]
    graph = helper.make_graph(
        nodes,
        "network",
        [helper.make_tensor_value_info("data", TensorProto.FLOAT, [1, 3, side, side])],
        [helper.make_tensor_value_info("output", TensorProto.FLOAT, [1, 128])],
        [numpy_helper.from_array(v.astype(np.float32), name) for name, v in constants.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
    return model.SerializeToString()


@pytest.fixture(scope="module")
def crop(photographs, detector):
    tinted = cv2.multiply(photographs["a"][0], (1.3, 1.1, 0.8))
    return photograph_faces(to_jpeg(tinted), detector)[0]


def test_sface_gets_the_input_that_opencv_gives_it(crop, tmp_path, monkeypatch):
    monkeypatch.setattr(arcface, "is_mirrored", lambda _: False)
    (tmp_path / "model.onnx").write_bytes(network())
    theirs = cv2.FaceRecognizerSF.create(str(tmp_path / "model.onnx"), "")
    detection = np.float32([[*crop.box, *crop.landmarks.ravel(), 1]])
    aligned = theirs.alignCrop(crop.image()[..., ::-1].copy(), detection)
    assert abs(aligned[..., ::-1].astype(int) - five_point_face(crop, 112)).max() <= 2
    expected = unit(theirs.feature(aligned))[0]
    assert build_embedder("sface", network(), CPU).embed([crop]).embeddings[0] @ expected > 0.9999
    assert build_embedder("onnx", network(), CPU).embed([crop]).embeddings[0] @ expected < 0.9


def test_a_network_that_scales_its_own_input_gives_the_same_embedding(crop):
    plain, scaling = (
        build_embedder("onnx", network(scales_its_input=own), CPU).embed([crop]).embeddings
        for own in (False, True)
    )
    assert plain == pytest.approx(scaling, abs=1e-4)


@pytest.mark.parametrize(
    ("data", "cause"), [(b"<html>", "not a whole ONNX model"), (network(140), "3, 112, 112")]
)
def test_another_kind_of_file_is_refused(data, cause):
    with pytest.raises(WeightsError, match=cause):
        build_embedder("onnx", data, CPU)


def test_sface_is_fetched_by_name_and_then_read_from_the_store(
    release, fcluster, first_run, tmp_path
):
    release.publish(network())
    where = "--series", "s", "--store", tmp_path / "store"
    fcluster("run", first_run.videos / "e1.mp4", *where, "--model", "sface", "--no-verify")
    release.status = 404
    fcluster("run", first_run.videos, *where)
    assert release.requests == 1
    assert (
        read_tables(tmp_path / "store", "s", ["embeddings"])["embeddings"][
            "embedding"
        ].type.list_size
        == 128
    )


def test_onnx_needs_weights_and_has_only_a_head_to_train(fcluster, first_run, tmp_path):
    run = "run", first_run.videos, "--store", tmp_path / "store"
    assert "needs --weights" in fcluster(*run, "--model", "onnx", status=2).err
    (tmp_path / "w.onnx").write_bytes(network())
    deep = "--weights", tmp_path / "w.onnx", "--depth", "all"
    assert "only a last layer" in fcluster(*run, *deep, status=2).err


@needs_shared
def test_a_real_network_finds_the_cast(fcluster, show):
    fcluster("run", *show.where, "--recluster", "--weights", MODELS / "mobilefacenet.onnx")
    assert len({show.person(character) for character in "abcde"}) == 5
    assert len(rows(show.store, "show", "people")) == 5
    assert_tables_agree(show.store, "show")
