import io
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import torch

from fcluster_core.embedding import weights as module
from fcluster_core.embedding.models import build_embedder
from fcluster_core.embedding.weights import cache_folder, fetch_weights
from fcluster_core.errors import WeightsError


def saved(value):
    file = io.BytesIO()
    torch.save(value, file)
    return file.getvalue()


CHECKPOINT = saved({"w": torch.ones(1000)})


@pytest.fixture
def release(tmp_path, monkeypatch):
    """A server on loopback in place of the published release."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests += 1
            self.send_response(server.status)
            self.send_header("Content-Length", str(server.length or len(server.body)))
            self.end_headers()
            self.wfile.write(server.body)

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.requests, server.status, server.body, server.length = 0, 200, CHECKPOINT, None
    threading.Thread(target=server.serve_forever, daemon=True).start()
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    monkeypatch.setitem(module.PUBLISHED, "vggface2", f"http://127.0.0.1:{server.server_port}/v.pt")
    yield server
    server.shutdown()
    server.server_close()


def test_published_weights_are_downloaded_once(release):
    assert fetch_weights("vggface2") == fetch_weights("vggface2") == CHECKPOINT
    assert release.requests == 1


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"status": 404}, "404"),
        ({"length": 10**6}, "broke off"),
        ({"body": b"<html>Sign in</html>"}, "checkpoint"),
    ],
)
def test_a_failed_download_names_the_ways_out_and_is_not_cached(release, fault, cause):
    vars(release).update(fault)
    with pytest.raises(WeightsError, match=f"{cause}.*--weights.*--model lbp"):
        fetch_weights("vggface2")
    assert not list(cache_folder().glob("*"))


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
