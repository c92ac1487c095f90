import io
import os

import pytest
import torch

from fcluster_core.embedding.models import build_embedder
from fcluster_core.embedding.weights import fetch_weights
from fcluster_core.errors import WeightsError


def saved(value):
    file = io.BytesIO()
    torch.save(value, file)
    return file.getvalue()


CHECKPOINT = saved({"w": torch.ones(1000)})


def test_a_message_shows_no_credentials(release):
    release.status = 403
    with pytest.raises(WeightsError) as error:
        fetch_weights(f"http://me:secret@127.0.0.1:{release.server_port}/w.pt?token=secret")
    assert "secret" not in str(error.value)


def test_the_published_files_classifier_is_ignored(weights):
    state = torch.load(weights, weights_only=True) | {"logits.weight": torch.ones(8631, 512)}
    assert build_embedder("facenet", saved(state), torch.device("cpu")).embedding_size == 512


def test_a_checkpoint_runs_no_code(tmp_path):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    with pytest.raises(WeightsError):
        build_embedder("facenet", saved(Payload()), torch.device("cpu"))
    assert not (tmp_path / "ran").exists()


def test_another_networks_weights_are_refused():
    with pytest.raises(WeightsError, match="not weights of FaceNet"):
        build_embedder("facenet", CHECKPOINT, torch.device("cpu"))
