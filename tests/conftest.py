import hashlib
import io
import json
import os
import shutil
import sys
import tempfile
import threading
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass, replace
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from unittest import mock

import pytest

from fcluster.cli import main
from fcluster.cli.runtime import configure_prefect
from tests.support.places import CACHE, MODELS, ROOT

# Prefect reads these when it is first imported. No test may reach the user's own server or cloud.
for name in [name for name in os.environ if name.startswith(("PREFECT_", "FCLUSTER_", "AWS_"))]:
    del os.environ[name]
_PREFECT_HOME = tempfile.TemporaryDirectory()
os.environ.update(
    PREFECT_HOME=_PREFECT_HOME.name,
    TORCH_HOME=str(CACHE),
    FCLUSTER_DETECTOR="mtcnn",  # It needs no download. Tests of YuNet ask for it.
    AWS_EC2_METADATA_DISABLED="true",
    AWS_CONFIG_FILE=os.devnull,
    AWS_SHARED_CREDENTIALS_FILE=os.devnull,
    PREFECT_API_TLS_INSECURE_SKIP_VERIFY="true",  # no test uses TLS; saves loading certificates
    OMP_NUM_THREADS="1",  # the cores go to tests that run side by side
    PYTHONPATH=str(ROOT / "tests/support/startup"),
)
configure_prefect()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """The longest files start first. Much of their time is waiting, while others use the cores."""
    for item in items:
        if "prefect_url" in item.fixturenames:  # The server alone takes a while to start.
            item.add_marker(pytest.mark.slow)
    names = "stops", "serve", "compose", "run", "browser", "faults", "growth", "install"
    places = {f"test_{name}.py": place for place, name in enumerate(names)}
    items.sort(key=lambda item: places.get(item.path.name, len(places)))


@pytest.fixture(scope="session")
def prefect_url():
    """A real Prefect server, which flows in this process use."""
    from prefect.settings import get_current_settings
    from prefect.testing.utilities import prefect_test_harness

    with prefect_test_harness(server_startup_timeout=120):
        yield get_current_settings().api.url


@pytest.fixture(autouse=True)
def unwatched(request, monkeypatch):
    """Tests of the pipeline treat the server as a temporary one, which saves seconds a run.

    What a lasting server shows is tested in the other folders, and on `first_run`.
    """
    of_pipeline = request.path.parent.name in ("flows", "report", "embedding", "scenes")
    if of_pipeline and "prefect_url" in request.fixturenames:
        for module in ("fcluster_flows.dispatch", "fcluster_tasks.context"):
            monkeypatch.setattr(f"{module}.has_lasting_server", lambda: False)


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    """An S3 server, which the AWS variables point to from now on."""
    from tests.support.s3 import S3Server

    server = S3Server(tmp_path_factory.mktemp("s3"))
    os.environ.update(server.variables)
    try:
        server.start()
        yield server
    finally:
        server.stop()


@pytest.fixture(params=["disk", pytest.param("s3", marks=pytest.mark.slow)])
def store_url(request, tmp_path):
    """Where there is no store yet."""
    if request.param == "disk":
        return str(tmp_path / "a [store]")
    return request.getfixturevalue("s3").folder()


@pytest.fixture(scope="session")
def weights():
    from tests.support.facenet_weights import casia_weights

    return casia_weights()


@pytest.fixture(scope="session")
def facenet(weights):
    import torch

    from fcluster_core.embedding.models import build_embedder

    return build_embedder("facenet", weights.read_bytes(), torch.device("cpu"))


@pytest.fixture(scope="session")
def detector():
    from fcluster_core.tubes.mtcnn import Mtcnn

    return Mtcnn()


@pytest.fixture(scope="session")
def yunet():
    from fcluster_core.io.model_files import read_model
    from fcluster_core.tubes.yunet import YuNet

    if not MODELS.exists():
        pytest.skip("needs YuNet in ../shared/models")
    return YuNet(read_model("yunet", str(MODELS)))


@pytest.fixture(scope="session")
def batched_yunet(yunet):
    """The GPU's path: on a GPU if there is one, and otherwise on torch's CPU."""
    from fcluster_core.io.model_files import read_model
    from fcluster_core.runtime.device import choose_device
    from fcluster_core.tubes.yunet import YuNet

    return YuNet(read_model("yunet", str(MODELS)), device=choose_device("auto").type)


@pytest.fixture(scope="session")
def photographs():
    """Ten ORL photographs of each of the characters a to m."""
    from fcluster_core.demo.photographs import load_photographs
    from fcluster_core.io.cache import cache_folder

    return dict(zip("abcdefghijklm", load_photographs(cache_folder()).values(), strict=False))


@dataclass
class Result:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture(scope="session")
def fcluster(prefect_url):
    """Run a command line in this process, and check its exit status."""

    def run(*words, status=0, stdin=""):
        out, err = io.StringIO(), io.StringIO()
        with (
            mock.patch.multiple(sys, argv=["fcluster", *map(str, words)], stdin=io.StringIO(stdin)),
            redirect_stdout(out),
            redirect_stderr(err),
            pytest.raises(SystemExit) as exit_,
        ):
            main()
        result = Result(exit_.value.code or 0, out.getvalue(), err.getvalue())
        assert result.status == status, result.out + result.err
        return result

    return run


@dataclass
class Show:
    """A staged series, `show`, in a store."""

    videos: Path
    truth: Path
    store: Path
    output: str

    @property
    def where(self):
        return "--series", "show", "--store", self.store

    @property
    def characters(self):
        """Each tube's character."""
        from fcluster_core.evaluation.tracks import cover
        from fcluster_core.evaluation.truth import parse_truth
        from fcluster_core.store import read_tables

        truth = parse_truth(self.truth.read_bytes(), "truth")
        faces = [
            (e, read_tables(self.store, "show", ["faces"], episodes=[e])["faces"])
            for e in ("e1", "e2")
        ]
        covering = cover(truth, faces)
        return {tube: row.character for row in truth for tube in covering[row.episode, row.track]}

    def tubes(self, character):
        return sorted(tube for tube, who in self.characters.items() if who == character)

    def person(self, character):
        from tests.support.checks import people_of

        (person,) = {people_of(self.store, "show")[tube] for tube in self.tubes(character)}
        return person


@pytest.fixture(scope="session")
def first_run(tmp_path_factory, photographs, fcluster, weights):
    """Two episodes with five characters, run once with FaceNet. Tests that write use `show`."""
    from fcluster_core.demo.staging import Stage

    folder = tmp_path_factory.mktemp("show")
    stage = Stage(photographs)
    stage.film(folder / "videos/e1.mp4", ["ab", "a", "abc", "cd", "b", "ad"], 15)
    stage.film(folder / "videos/e2.mp4", ["ae", "bc", "e", "ab", "de"], 15)
    result = fcluster(
        "run",
        folder / "videos",
        "--series",
        "show",
        "--store",
        folder / "store",
        "--weights",
        weights,
    )
    return Show(
        folder / "videos", stage.write_truth(folder / "truth.csv"), folder / "store", result.out
    )


@pytest.fixture
def show(first_run, tmp_path):
    """A copy of that store. Hard links are enough, since a store's files are only ever replaced."""
    store = shutil.copytree(first_run.store, tmp_path / "store", copy_function=os.link)
    return Show(first_run.videos, first_run.truth, store, first_run.output)


@pytest.fixture
def brief_metric(monkeypatch):
    """For tests that need the verification to run, and not to learn well."""
    from fcluster_core.verification import verifier

    monkeypatch.setattr(verifier, "Training", partial(verifier.Training, steps=30))


@pytest.fixture
def generate(tmp_path, weights, prefect_url):
    """A generated series, `made`, with a function `add` that clusters new episodes into it."""
    from tests.support.generated import Generator

    generator = Generator(tmp_path / "store", "made", weights, rounds=1, steps=3)

    def add(recluster=False, people=None, **scripts):
        records = {name: generator.episode(name, script) for name, script in scripts.items()}
        return generator.cluster(records, people=people, recluster=recluster)

    generator.add = add
    return generator


@pytest.fixture
def release(tmp_path, monkeypatch):
    """A server on loopback that publishes every model, with `body` as its file."""
    from fcluster_core.io.model_files import PUBLISHED

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests += 1
            self.send_response(server.status)
            self.send_header("Content-Length", str(server.length or len(server.body)))
            self.end_headers()
            self.wfile.write(server.body)

        def log_message(self, *_):
            pass

    def publish(body):
        server.body, sha256 = body, hashlib.sha256(body).hexdigest()
        for name, model in PUBLISHED.items():
            url = f"http://127.0.0.1:{server.server_port}/{model.file}"
            monkeypatch.setitem(PUBLISHED, name, replace(model, url=url, sha256=sha256))

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.requests, server.status, server.length, server.publish = 0, 200, None, publish
    publish(b"a model")
    threading.Thread(target=server.serve_forever, daemon=True).start()
    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "cache"))
    yield server
    server.shutdown()
    server.server_close()
