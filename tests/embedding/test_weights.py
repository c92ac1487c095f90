import io
import os

import pytest
import torch

from fcluster_core.embedding.models import build_embedder
from fcluster_core.embedding.weights import fetch_weights, read_state
from fcluster_core.errors import WeightsError


def saved(value, as_zip=True):
    file = io.BytesIO()
    torch.save(value, file, _use_new_zipfile_serialization=as_zip)
    return file.getvalue()


CHECKPOINT = saved({"w": torch.ones(1000)})


def test_a_message_shows_no_credentials(release):
    release.status = 403
    with pytest.raises(WeightsError) as error:
        fetch_weights(f"http://me:secret@127.0.0.1:{release.server_port}/w.pt?token=secret")
    assert "secret" not in str(error.value)


def test_the_published_files_old_format_is_read_and_their_classifier_ignored(weights):
    state = torch.load(weights, weights_only=True) | {"logits.weight": torch.ones(8631, 512)}
    published = saved(state, as_zip=False)
    torch.testing.assert_close(dict(read_state(published)), dict(state), rtol=0, atol=0)
    assert build_embedder("facenet", published, torch.device("cpu")).embedding_size == 512


def test_the_old_format_keeps_views_and_types_and_is_refused_if_cut_short():
    shared = torch.arange(24.0).reshape(2, 3, 4)
    state = {"all": shared, "part": shared[1, :, 1::2].T, "none": torch.ones(0)}
    state |= {"count": torch.tensor(7), "half": torch.nn.Parameter(shared.bfloat16())}
    data = saved(state, as_zip=False)
    torch.testing.assert_close(read_state(data), state, rtol=0, atol=0)
    ends_in_a_length = saved({"none": torch.ones(0)}, as_zip=False)
    for cut in (ends_in_a_length[:-1], *(data[:length] for length in range(0, len(data), 7))):
        with pytest.raises(WeightsError):
            read_state(cut)


@pytest.mark.parametrize("as_zip", [True, False])
def test_a_checkpoint_runs_no_code(tmp_path, as_zip):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    with pytest.raises(WeightsError):
        build_embedder("facenet", saved({"w": Payload()}, as_zip), torch.device("cpu"))
    assert not (tmp_path / "ran").exists()


def test_another_networks_weights_are_refused():
    with pytest.raises(WeightsError, match="not weights of FaceNet"):
        build_embedder("facenet", CHECKPOINT, torch.device("cpu"))
