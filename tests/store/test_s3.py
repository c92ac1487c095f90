"""Inputs, weights and the store in object storage, and what goes wrong there."""

import socket
import threading
import tomllib
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest
from packaging.requirements import Requirement

from fcluster_core.demo.staging import Stage
from fcluster_core.errors import StoreError
from fcluster_core.io import s3 as patient
from fcluster_core.store.files import Files
from fcluster_core.store.store import Store
from tests.support.checks import assert_tables_agree, rows
from tests.support.places import ROOT
from tests.support.processes import free_port, until
from tests.support.s3 import KEY, SECRET
from tests.support.server import Api

pytestmark = pytest.mark.slow


@pytest.fixture
def aws(s3, monkeypatch):
    """Change AWS variables for one test."""

    def change(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(f"AWS_{name}", value) if value else monkeypatch.delenv(f"AWS_{name}")
        patient.S3.clear_instance_cache()

    yield change
    patient.S3.clear_instance_cache()


@pytest.fixture(scope="module")
def video(photographs, tmp_path_factory):
    return Stage(photographs).film(tmp_path_factory.mktemp("v") / "v.mp4", ["ab"], 10).read_bytes()


def test_video_weights_and_store_can_all_be_on_s3(fcluster, s3, video, weights):
    root = s3.folder()
    s3.put(f"{root}/in/É [1] 50%#?.mp4", video)
    s3.put(f"{root}/w.pt", weights.read_bytes())
    fcluster("run", f"{root}/in/", "--store", f"{root}/out", "--weights", f"{root}/w.pt")
    (episode,) = rows(f"{root}/out", "in", "episodes")
    assert (
        episode["source"] == f"{root}/in/{episode['episode']}.mp4" == f"{root}/in/É [1] 50%#?.mp4"
    )
    assert len(rows(f"{root}/out", "in", "people")) == 2
    assert_tables_agree(f"{root}/out", "in")


@pytest.mark.parametrize(
    ("url", "variables", "cause"),
    [
        ("s3://absent/x", {}, "There is no bucket 'absent' at http://127.0.0.1"),
        ("s3://bucket/x", {"SECRET_ACCESS_KEY": "wrong-secret"}, "refuses access to the bucket"),
        ("s3://bucket/x", {"ACCESS_KEY_ID": "", "SECRET_ACCESS_KEY": ""}, "Set AWS_ACCESS_KEY_ID"),
        ("s3://bucket/x", {"ENDPOINT_URL": "closed"}, "Check AWS_ENDPOINT_URL"),
        (f"s3://{KEY}:{SECRET}@bucket/x", {}, "not in the URL"),
    ],
    ids=["no bucket", "wrong key", "no key", "no server", "key in the URL"],
)
def test_a_lasting_fault_is_one_plain_message(
    fcluster, s3, aws, tmp_path, monkeypatch, url, variables, cause
):
    if "refuses" in cause and not s3.weed:
        pytest.skip("moto takes any key")
    if "ENDPOINT_URL" in variables:
        variables = {"ENDPOINT_URL": f"http://127.0.0.1:{free_port()}"}
    monkeypatch.setattr(patient, "FIRST_PATIENCE_S", 0)
    aws(**variables)
    (tmp_path / "v.mp4").touch()
    for words in (
        [tmp_path / "v.mp4", "--store", url],
        [url, "--store", tmp_path / "out"],
        [tmp_path / "v.mp4", "--store", tmp_path / "out", "--weights", url],
    ):
        message = fcluster("run", *words, "--series", "s", status=1).err
        assert (cause in message, message.count("\n")) == (True, 1), message
        assert not any(secret in message for secret in ("s3cret", "wrong-secret"))


@pytest.mark.parametrize("refuses_reads", [True, False])
@pytest.mark.parametrize(
    ("status", "code", "cause"),
    [
        (400, "ExpiredToken", "token has expired"),
        (403, "RequestTimeTooSkewed", "clock is too far"),
        (403, "SignatureDoesNotMatch", "signature is wrong"),
    ],
)
def test_a_refusal_that_no_permission_would_lift_names_its_cause(
    aws, refuses_reads, status, code, cause
):
    class Refusing(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def answer(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            refuses = refuses_reads or self.command == "PUT"
            body = f"<Error><Code>{code if refuses else 'NoSuchKey'}</Code></Error>".encode()
            self.send_response(status if refuses else 404)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(b"" if self.command == "HEAD" else body)

        do_GET = do_PUT = do_HEAD = answer

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Refusing) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        aws(ENDPOINT_URL=f"http://127.0.0.1:{server.server_port}")
        with pytest.raises(StoreError, match=cause):
            Store("s3://bucket/x").initialise()
        server.shutdown()


def test_a_signed_url_works_and_its_signature_is_kept_nowhere(
    fcluster, s3, video, prefect_url, tmp_path
):
    key = s3.put(f"{s3.folder()}/signed.mp4", video).split("/", 3)[3]
    good, gone = (
        s3.client.generate_presigned_url("get_object", {"Bucket": "bucket", "Key": name})
        for name in (key, "gone.mp4")
    )
    where = "--series", "signed", "--store", tmp_path, "--model", "lbp"
    result = fcluster("run", good, gone, *where, status=1)
    assert [row["source"] for row in rows(tmp_path, "signed", "episodes")] == [good.split("?")[0]]
    api = Api(prefect_url)
    runs = api.runs("ingest signed") + api.runs("track signed signed")
    assert len(runs) == 2
    of_runs = {"flow_run_id": {"any_": [run["id"] for run in runs]}}
    until(lambda: "Added" in str(api.post("/logs/filter", logs=of_runs)))
    kept = [result, runs, api.post("/logs/filter", logs=of_runs)]
    kept += [path.read_bytes() for path in tmp_path.rglob("*.*")]
    assert "X-Amz" not in str(kept)


def test_a_server_that_never_answers_does_not_hang_a_write(aws, monkeypatch):
    for name in ("STALL_S", "FIRST_PATIENCE_S"):
        monkeypatch.setattr(patient, name, 0.2)
    with socket.create_server(("127.0.0.1", 0)) as frozen:
        aws(ENDPOINT_URL=f"http://127.0.0.1:{frozen.getsockname()[1]}")
        with pytest.raises(ConnectionError, match="did not serve a request"):
            Files("s3://bucket/x").write("a", b"1234")


def test_a_bucket_that_ignores_conditional_writes_is_refused(fcluster, s3, video, monkeypatch):
    honest = patient.S3._call_s3

    async def careless(self, *args, IfNoneMatch=None, **kwargs):
        return await honest(self, *args, **kwargs)

    root = s3.folder()
    s3.put(f"{root}/in/e1.mp4", video)
    with monkeypatch.context() as patch:
        patch.setattr(patient.S3, "_call_s3", careless)
        said = fcluster("run", f"{root}/in", "--store", f"{root}/out", "--model", "lbp", status=1)
    assert (said.err.count("\n"), "ignores conditional writes" in said.err) == (1, True)
    assert Store(f"{root}/out").walk("") == ["format.json"]
    Store(f"{root}/out").initialise()


def test_a_bucket_that_may_only_be_read_is_one_sentence(fcluster, s3, video, monkeypatch):
    honest = patient.S3FileSystem._call_s3

    async def read_only(self, method, *args, **kwargs):
        if method == "put_object":
            raise PermissionError("Access Denied")
        return await honest(self, method, *args, **kwargs)

    root = s3.folder()
    for number in (1, 2):
        s3.put(f"{root}/in/e{number}.mp4", video + bytes(number))
    monkeypatch.setattr(patient.S3FileSystem, "_call_s3", read_only)
    said = fcluster("run", f"{root}/in", "--store", f"{root}/out", "--model", "lbp", status=1)
    assert said.err == f"The store {root}/out is read-only for this user.\n"


def test_the_allowed_versions_of_s3fs_send_listings_through_our_retries(s3, monkeypatch):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    (wanted,) = (r for r in map(Requirement, project["dependencies"]) if r.name == "s3fs")
    assert [v in wanted.specifier for v in ("2026.8", "2026.9", "2099.1")] == [False, True, False]
    honest, methods = patient.S3._call_s3, []

    async def watched(self, method, *args, **kwargs):
        methods.append(method)
        return await honest(self, method, *args, **kwargs)

    monkeypatch.setattr(patient.S3, "_call_s3", watched)
    Files(s3.folder()).walk("a")
    assert "list_objects_v2" in methods


def test_passing_faults_are_retried(s3, aws):
    """Through a proxy that in turn drops a request, answers 503, and breaks off an answer."""
    faults = {"HEAD": [], "PUT": [], "GET": []}

    class Unreliable(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"  # which answers `Expect: 100-continue`

        def relay(self):
            self.close_connection = True
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            met = faults[self.command]
            met.append(fault := ("drop", "busy", "short", None)[len(met) % 4])
            if fault == "busy":
                self.send_error(503)
            if fault in ("drop", "busy"):
                return
            onward = HTTPConnection(urlsplit(s3.endpoint).netloc)
            headers = {k: v for k, v in self.headers.items() if k != "Expect"}
            onward.request(self.command, self.path, body, headers)
            answer = onward.getresponse()
            data = answer.read()
            self.send_response_only(answer.status)
            for header in answer.getheaders():
                if header[0] != "Transfer-Encoding":
                    self.send_header(*header)
            self.send_header("Connection", "close")
            self.end_headers()
            self.wfile.write(data[: len(data) // 2] if fault and self.command == "GET" else data)

        do_GET = do_PUT = do_HEAD = relay

        def log_message(self, *_):
            pass

    direct = Store(s3.folder())
    direct.initialise()
    with ThreadingHTTPServer(("127.0.0.1", 0), Unreliable) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        aws(ENDPOINT_URL=f"http://127.0.0.1:{proxy.server_port}")
        store = Store(direct.url)
        assert store.create("a", b"1234")
        assert store.read("a") == b"1234"
        proxy.shutdown()
    assert [met[:3] for met in faults.values()] == [["drop", "busy", "short"]] * 3
