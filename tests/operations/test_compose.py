"""docker/compose.yaml without Docker: its validator, and its commands as plain processes."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from fcluster_core.demo.staging import Stage
from tests.support import programs
from tests.support.places import ROOT
from tests.support.processes import bare_environment, free_port, kill_tree, until
from tests.support.review import signed_in
from tests.support.s3 import client_of
from tests.support.server import Api

pytestmark = pytest.mark.slow

SECRETS = {"POSTGRES_PASSWORD": "one1", "PREFECT_PASSWORD": "two2", "S3_SECRET": "three3"}
DOCKERFILE = (ROOT / "docker/Dockerfile").read_text()


def config(*files, **variables):
    command = [programs.require("docker-compose"), "--env-file", os.devnull]
    command += [word for name in files for word in ("-f", ROOT / "docker" / name)]
    return subprocess.run(
        [*command, "config", "--format", "json"], env=variables, capture_output=True, text=True
    )


@pytest.mark.parametrize("missing", SECRETS)
def test_nothing_starts_without_its_password(missing):
    done = config("compose.yaml", **SECRETS | {missing: ""})
    assert done.returncode
    assert missing in done.stderr


def test_images_are_pinned_and_ports_are_on_loopback():
    done = config("compose.yaml", "compose.cuda.yaml", **SECRETS)
    services = json.loads(done.stdout)["services"]
    assert {p["host_ip"] for s in services.values() for p in s.get("ports", [])} == {"127.0.0.1"}
    images = [s["image"] for s in services.values()] + re.findall(r"BASE_IMAGE=(.*)", DOCKERFILE)
    assert [image for image in images if not re.search(r":\d+\.\d+", image)] == []
    targets = {s["build"]["target"] for s in services.values() if "build" in s}
    assert targets == set(re.findall(r"FROM runtime AS (\w+)", DOCKERFILE)) == {"cpu", "cuda"}
    assert re.findall(r"^USER (.*)", DOCKERFILE, re.MULTILINE) == ["10001"]
    assert "PIP_CONSTRAINT=/source/constraints.txt" in DOCKERFILE
    ours = [s["environment"] for s in services.values() if s["image"].startswith("fcluster:")]
    assert {variables["no_proxy"] for variables in ours} == {"prefect,s3,127.0.0.1"}


@pytest.mark.parametrize("more", [[], ["compose.cuda.yaml"]])
def test_each_of_our_images_is_built_once_and_never_pulled(more):
    services = json.loads(config("compose.yaml", *more, **SECRETS).stdout)["services"].values()
    ours = [service for service in services if service["image"].startswith("fcluster:")]
    built = [service for service in ours if "build" in service]
    assert sorted(service["image"] for service in built) == sorted({s["image"] for s in ours})
    assert all(Path(s["build"]["context"], s["build"]["dockerfile"]).exists() for s in built)
    assert {service["pull_policy"] for service in ours} == {"never"}


def test_the_cuda_image_finds_the_driver_where_gke_mounts_it():
    (stage,) = (stage for stage in DOCKERFILE.split("FROM ") if stage.startswith("runtime AS cuda"))
    assert "LD_LIBRARY_PATH=/usr/local/nvidia/lib64" in stage


def test_what_the_image_copies_makes_a_whole_package(tmp_path):
    source = DOCKERFILE.split("FROM")[1]
    for *origins, target in map(str.split, re.findall(r"^COPY (.*)", source, re.MULTILINE)):
        for origin in origins:
            if (ROOT / origin).is_dir():
                shutil.copytree(ROOT / origin, tmp_path / target, symlinks=True)
            else:
                (tmp_path / target).mkdir(exist_ok=True)
                shutil.copy(ROOT / origin, tmp_path / target)
    install = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target=out", "."]
    subprocess.run(install, cwd=tmp_path, check=True, capture_output=True)
    packed = tmp_path / "out/fcluster_flows/operations/prefect.yaml"
    assert not packed.is_symlink()
    assert packed.read_text() == (ROOT / "deploy/prefect.yaml").read_text()
    assert (tmp_path / "out/fcluster_core/report/assets/page.html").exists()
    for folder in ("templates", "static"):
        assert any((tmp_path / "out/fcluster/review" / folder).iterdir())
    assert not list(tmp_path.glob("out/**/*.pt"))


class Stack:
    """The services, with only their hosts, ports and folders changed."""

    def __init__(self, folder, **variables):
        self.folder, self.processes = folder, []
        self.ports = {usual: free_port() for usual in ("5432", "8333", "4200", "4300")}
        text = config("compose.yaml", **SECRETS, **variables).stdout
        text = re.sub(r"(?<=[/@])(postgres|s3|prefect)(?=:\d)|0\.0\.0\.0", "127.0.0.1", text)
        text = re.sub("|".join(self.ports), lambda match: str(self.ports[match[0]]), text)
        self.services = json.loads(text.replace("-dir=/data", f"-dir={folder}"))["services"]

    def spawn(self, name, command, **options):
        image = re.findall(
            r"^ +(DO_NOT_TRACK|PYTHONUNBUFFERED|PREFECT_\w+)=(\w+)", DOCKERFILE, re.MULTILINE
        )
        environment = {k: v for k, v in bare_environment().items() if "AWS_ENDPOINT" not in k} | {
            **dict(image),
            "PATH": os.pathsep.join([os.path.dirname(sys.executable), *os.get_exec_path()]),
            "PREFECT_HOME": str(self.folder / f"{name}-home"),
            "PREFECT_UI_STATIC_DIRECTORY": str(self.folder / "ui"),
            **self.services[name]["environment"],
        }
        with (self.folder / f"{name}.log").open("ab") as log:
            self.processes.append(
                subprocess.Popen(
                    command, cwd=self.folder, env=environment, stdout=log, stderr=log, **options
                )
            )
        return self.processes[-1]

    def start(self, name):
        return self.spawn(name, self.services[name]["command"])

    def start_postgres(self):
        """What its image does. PostgreSQL refuses to run as root."""
        binaries = Path(shutil.copytree(programs.FOLDER, self.folder / "pg", symlinks=True), "bin")
        given, data = self.services["postgres"]["environment"], self.folder / "data"
        (self.folder / "password").write_text(given["POSTGRES_PASSWORD"])
        user = {"user": "nobody"} if os.geteuid() == 0 else {}
        name, port = given["POSTGRES_USER"], str(self.ports["5432"])
        init = [binaries / "initdb", data, "-U", name, "--pwfile=password", "-A", "scram-sha-256"]
        assert self.spawn("postgres", [*init, "--no-sync"], **user).wait() == 0
        single = [binaries / "postgres", "--single", "-D", data, "postgres"]
        making = self.spawn("postgres", single, stdin=subprocess.PIPE, **user)
        making.communicate(f"create database {name}\n".encode())
        serve = [binaries / "postgres", "-D", data, "-p", port, "-h", "127.0.0.1", "-k", ""]
        self.spawn("postgres", serve, **user)

    def wait_until_healthy(self, name):
        program, *arguments = self.services[name]["healthcheck"]["test"][1:]
        command = [programs.require(program) if program != "python" else program, *arguments]
        until(lambda: self.spawn(name, command).wait() == 0, what=name)


@pytest.mark.long
def test_the_services_take_a_video_from_the_inbox_to_parquet(photographs, tmp_path):
    weed = programs.require("weed")
    if not (programs.FOLDER / "bin/initdb").exists():
        pytest.skip("needs micromamba, to install PostgreSQL")
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        stack = Stack(Path(folder), MODEL="lbp", EVERY="3600", SETTLE="0", REVIEW_SECRET="four" * 4)
        try:
            inner = [f"-{part}.port={free_port()}" for part in ("master", "volume", "filer")]
            stack.spawn("s3", [weed, *stack.services["s3"]["command"], *inner])
            stack.start_postgres()
            stack.wait_until_healthy("postgres")
            stack.start("prefect")
            stack.wait_until_healthy("prefect")
            until(lambda: stack.start("buckets").wait() == 0)
            client = stack.services["deploy"]["environment"]
            s3 = client_of(client)
            video = Stage(photographs).film(tmp_path / "v.mp4", ["ab"], 10).read_bytes()
            s3.put_object(Bucket="inbox", Key="show/e1.mp4", Body=video)
            assert stack.start("deploy").wait() == 0
            stack.start("cpu-worker")
            stack.start("gpu-worker")

            assert Api(client["PREFECT_API_URL"]).http.post("/flows/filter").status_code == 401
            api = Api(client["PREFECT_API_URL"], client["PREFECT_API_AUTH_STRING"])
            run = api.ended(until(lambda: api.runs("ingest show"))[0])
            assert run["state_type"] == "COMPLETED", run["state"]["message"]
            assert s3.head_object(Bucket="store", Key="people/series=show/part-0.parquet")

            stack.start("review")
            url = client["FCLUSTER_REVIEW_URL"]
            (cast,) = api.artifacts(flow_run_id=run["id"], type="markdown")
            assert f"({url}/cast?series=show)" in cast["data"]
            until(lambda: url in (stack.folder / "review.log").read_text())
            assert "2 people" in signed_in(url, "four" * 4, "show").get("/cast").text
            assert not list(stack.folder.glob("*-home/prefect.db"))
        finally:
            for process in stack.processes:
                if process.poll() is None:
                    kill_tree(process.pid)
                process.wait()
            for log in stack.folder.glob("*.log"):
                print(log.name, log.read_text()[-1500:], sep="\n")


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd-analyze")
def test_systemd_accepts_the_unit(tmp_path):
    unit = (ROOT / "deploy/fcluster.service").read_text()
    (path := tmp_path / "fcluster.service").write_text(unit.replace("/opt/fcluster", sys.prefix))
    done = subprocess.run(["systemd-analyze", "verify", path], capture_output=True, text=True)
    assert (done.returncode, "fcluster" in done.stderr) == (0, False), done.stderr
