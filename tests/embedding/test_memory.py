"""Running out of GPU memory, staged on the CPU by a hook that raises torch's own error."""

import numpy as np
import pytest
import torch

from fcluster_core.clustering.adaptation import Adapter
from fcluster_core.clustering.constraints import NO_PAIRS
from fcluster_core.clustering.evidence import Evidence
from fcluster_core.embedding.embedder import Trainable
from fcluster_core.embedding.facenet import FaceNet
from fcluster_core.embedding.scale import Scale
from fcluster_core.embedding.weights import read_state
from fcluster_core.errors import FclusterError
from fcluster_core.settings import ClusteringSettings
from fcluster_core.tubes.crops import to_jpeg
from fcluster_core.tubes.photograph import photograph_faces
from tests.support.films import scene


def limit(network, most):
    sizes = []

    def check(_, inputs):
        sizes.append(len(inputs[0]))
        if sizes[-1] > most:
            raise torch.OutOfMemoryError("CUDA out of memory")

    network.register_forward_pre_hook(check)
    return sizes


def test_embedding_halves_its_batch_and_goes_on(weights, detector, photographs):
    image = scene((photographs["a"][0], 20, 20), (photographs["b"][0], 200, 20))
    crops = photograph_faces(to_jpeg(image), detector) * 3
    cramped = FaceNet(read_state(weights.read_bytes()), torch.device("cpu"))
    cramped._integers = None  # as on a GPU
    roomy = cramped.embed(crops).embeddings
    sizes = limit(cramped._layers[0], 4)
    assert cramped.embed(crops).embeddings == pytest.approx(roomy, abs=1e-5)
    assert sizes == [8, 8, 4, 4]
    limit(cramped._layers[0], 0)
    with pytest.raises(FclusterError, match="even for one face"):
        cramped.embed(crops)


def test_training_in_halved_batches_learns_the_same():
    def trained(most):
        torch.manual_seed(0)
        network, inputs = torch.nn.Linear(8, 4), torch.randn(40, 8)
        sizes = limit(network, most)
        tube_of_crop, prior = np.repeat(np.arange(20), 2), Scale(0.3, 1)
        apart = np.array([[0, 1], [2, 3]])
        evidence = Evidence(tube_of_crop, np.ones(40), apart, np.full(20, -1), NO_PAIRS, prior)
        adapter = Adapter(Trainable(network, inputs), evidence, ClusteringSettings(steps=3))
        adapter.fine_tune(NO_PAIRS, None, np.random.default_rng(0), lambda _: None)
        return network.weight.detach().numpy(), sizes

    (roomy, _), (cramped, sizes) = trained(1000), trained(12)
    assert max(sizes) > 12 >= sizes[-1]
    assert cramped == pytest.approx(roomy, abs=1e-6)
