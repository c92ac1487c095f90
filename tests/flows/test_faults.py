"""A disturbed run loses nothing, and a rerun gives the tables of an undisturbed one."""

import errno
import os
import random
import shutil
import signal
import threading
import time
from dataclasses import dataclass
from pathlib import Path

import psutil
import pytest

from fcluster_core.demo.staging import Stage
from fcluster_core.store import layout
from fcluster_core.store.files import Files
from fcluster_core.store.store import Store
from fcluster_core.tubes import tracking
from tests.support.checks import assert_tables_agree, rows, snapshot
from tests.support.faults import contents, interrupt, read_everything, read_throughout, start
from tests.support.films import backdrop, write_video
from tests.support.processes import bare_environment, until

pytestmark = pytest.mark.slow


@dataclass
class Job:
    """Adding a second episode to a series."""

    before: Path
    video: Path
    expected: dict
    seconds: float

    def words(self, store):
        return "run", self.video, "--series", "s", "--store", store


@pytest.fixture(scope="module")
def job(fcluster, photographs, tmp_path_factory):
    folder, stage = tmp_path_factory.mktemp("job"), Stage(photographs)
    first = stage.film(folder / "e1.mp4", ["ab", "a"], 10)
    options = "--model", "lbp", "--rounds", 1, "--steps", 5
    fcluster("run", first, "--series", "s", "--store", folder / "before", *options)
    job = Job(folder / "before", stage.film(folder / "e2.mp4", ["ac", "b"], 10), {}, 0)
    started = time.monotonic()
    fcluster(*job.words(shutil.copytree(job.before, folder / "after")))
    job.seconds, job.expected = time.monotonic() - started, contents(folder / "after", "s")
    return job


@pytest.fixture
def store(job, tmp_path):
    return shutil.copytree(job.before, tmp_path / "store")


def assert_rerun_mends(fcluster, job, store):
    fcluster(*job.words(store))
    assert contents(store, "s") == job.expected
    assert_tables_agree(store, "s")


@pytest.mark.parametrize("seed", range(3))
def test_kill_9(fcluster, job, store, prefect_url, seed):
    before = snapshot(store)
    with read_throughout(store, "s"):
        process = start(job.words(store), bare_environment(PREFECT_API_URL=prefect_url))
        until(lambda: set(store.rglob("*.*")) - set(before))
        time.sleep(job.seconds * (seed + random.Random(seed).random()) / 4)
        interrupt(process, signal.SIGKILL)
    assert_rerun_mends(fcluster, job, store)


def test_ctrl_c_is_quiet_and_a_kill_leaves_no_server_behind(fcluster, job, store, tmp_path):
    environment = bare_environment(PREFECT_HOME=tmp_path / "home")
    process = start(job.words(store), environment)
    until(lambda: Store(str(store)).walk(layout.partition("crops", "s", "e2")))
    said = interrupt(process, signal.SIGINT)
    # Python ends by the signal itself if that came during an `exec`. A shell shows both as 130.
    assert (process.returncode in (130, -signal.SIGINT), "Traceback" in said) == (True, False), said
    read_everything(store, "s")

    process = start([*job.words(store), "--verbose"], environment)
    until(lambda: len(psutil.Process(process.pid).children()) == 2)
    children = psutil.Process(process.pid).children()
    (server,) = (child for child in children if "uvicorn" in child.cmdline())
    server.send_signal(signal.SIGINT)  # It must outlive the run that Ctrl-C ends.
    time.sleep(1)
    assert server.status() != "zombie"
    process.kill()
    process.communicate(timeout=120)  # until the last holder of its output has gone
    until(lambda: not any(c.is_running() and c.status() != "zombie" for c in children), 20)
    assert_rerun_mends(fcluster, job, store)


@pytest.mark.parametrize("room", [0, 6, 14, 27], ids=["tracking", "rounds", "commit", "copies"])
def test_a_full_disk(fcluster, job, store, monkeypatch, room):
    install, files = Files._install, iter(range(room))

    def while_there_is_room(*arguments):
        if next(files, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        install(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(Files, "_install", while_there_is_room)
        assert f"The disk of {store} is full" in fcluster(*job.words(store), status=1).err
        fcluster("people", "--store", store)
    read_everything(store, "s")
    assert_rerun_mends(fcluster, job, store)


def test_the_s3_server_stops_and_starts_in_mid_run(fcluster, job, s3, monkeypatch):
    if not s3.weed:
        pytest.skip("moto forgets everything when it stops")
    url, create, restart = s3.folder(), Files.create, threading.Thread(target=s3.start)
    for path in snapshot(job.before):
        s3.put(f"{url}/{path.relative_to(job.before)}", path.read_bytes())

    def just_before_the_commit(files, path, data):
        if "/revisions/" in path:
            s3.stop()
            restart.start()
        return create(files, path, data)

    with monkeypatch.context() as patch:
        patch.setattr(Files, "create", just_before_the_commit)
        try:
            fcluster(*job.words(url))
        finally:
            restart.join()
    assert contents(url, "s") == job.expected
    assert_tables_agree(url, "s")


def test_a_half_copied_file_is_kept_until_the_whole_one_comes(fcluster, tmp_path):
    video = write_video(tmp_path / "v.mkv", [backdrop(n // 5) for n in range(100)])
    whole, command = video.read_bytes(), ("run", video, "--store", tmp_path / "out")
    video.write_bytes(whole[: len(whole) // 2])
    assert "damaged: the picture is missing from" in fcluster(*command, "--model", "lbp").out
    assert rows(tmp_path / "out", "v", "episodes")[0]["status"] == "damaged"
    video.write_bytes(whole)
    fcluster(*command)
    (episode,) = rows(tmp_path / "out", "v", "episodes")
    assert (episode["status"], episode["frames"], episode["reason"]) == ("ok", 100, None)


def test_too_many_faces_are_a_refusal(fcluster, job, store, monkeypatch):
    monkeypatch.setattr(tracking, "MAX_FACES", 1)
    assert "2 faces at 0.0 s, and the limit is 1" in fcluster(*job.words(store), status=1).err


@pytest.mark.parametrize("name", ["..", "../../out", "/tmp/x", "a/../../../b"])
def test_no_name_writes_outside_the_store(fcluster, tmp_path, name):
    video = write_video(tmp_path / "v.mp4", [backdrop(0, (16, 16))])
    store = tmp_path / "a/b/c/store"
    fcluster("run", video, "--series", name, "--episode", name, "--store", store, "--model", "lbp")
    assert [path for path in snapshot(tmp_path) if store not in path.parents] == [video]
    (row,) = rows(store, name, "episodes")
    assert (row["series"], row["episode"], row["status"]) == (name, name, "ok")
