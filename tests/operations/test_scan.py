"""The scan, on a real server without workers: the tests end its runs by hand."""

import os
import random
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace
from uuid import uuid4

import pytest
from prefect import get_client
from prefect.client.schemas.actions import WorkPoolCreate
from prefect.states import Cancelled, Completed, Crashed, Failed, Pending, Running

from fcluster_core.errors import FclusterError
from fcluster_core.io import sources
from fcluster_core.series.admit import Outcome
from fcluster_core.series.ingest import Ingested
from fcluster_core.store import layout
from fcluster_core.store import ledger as ledgers
from fcluster_core.store.ledger import Ledger
from fcluster_core.store.store import Store
from fcluster_flows import recovery
from fcluster_flows.cluster import cluster_series
from fcluster_flows.corrections import name_person
from fcluster_flows.ingest import ingest
from fcluster_flows.scan import scan_inbox
from tests.support.checks import snapshot
from tests.support.server import Api

pytestmark = pytest.mark.slow


class Inbox:
    def __init__(self, folder, api):
        self.folder, self.store, self.api = folder / "in", folder / "out", api
        self.series = f"s{uuid4().hex[:6]}"

    def put(self, name, data=b"x"):
        (path := self.folder / self.series / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
        return path

    def scan(self, settle_s=0):
        """The episodes of each run that there is by now."""
        scan_inbox(str(self.folder), str(self.store), settle_s=settle_s)
        return [run["parameters"]["only"] for run in self.runs]

    @property
    def runs(self):
        return self.api.runs(f"ingest {self.series}")

    def end(self, state=Completed, **actions):
        run = self.runs[-1]["id"]
        if actions:
            outcomes = [Outcome(episode=e, source=e, action=a) for e, a in actions.items()]
            result = Ingested(series=self.series, outcomes=outcomes, passed_over=0)
            Store(str(self.store)).write(layout.reply(run), result.model_dump_json().encode())
        with get_client(sync_client=True) as client:
            for step in (Pending, Running, state):
                client.set_flow_run_state(run, step(), force=True)


@pytest.fixture
def inbox(prefect_url, tmp_path):
    with get_client(sync_client=True) as client:
        client.create_deployment(client.create_flow(ingest), "fcluster", tags=["fcluster"])
    return Inbox(tmp_path, Api(prefect_url))


def test_only_what_is_new_or_changed_is_taken_and_an_idle_scan_opens_no_video(inbox, monkeypatch):
    for name in ("e1.mp4", "bad.mp4", "S2/e1.MKV", "e1.srt", ".e9.mp4", "e8.mp4.part"):
        inbox.put(name)
    assert inbox.scan() == [["S2/e1", "bad", "e1"]]
    inbox.put("e2.mp4")
    assert len(inbox.scan()) == 1  # a series has one run at a time
    inbox.end(Failed, e1="added", bad="refused")
    assert inbox.scan()[1:] == [["e2"]]
    inbox.end(e2="added")
    inbox.scan()

    before = snapshot(inbox.store)
    monkeypatch.setattr(sources, "_chunks", None)
    assert len(inbox.scan()) == 2
    assert snapshot(inbox.store) == before
    assert len(before) == 2  # format.json and one ledger

    times = (path := inbox.put("bad.mp4")).stat()
    inbox.put("bad.mp4", b"y")
    os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))  # as `cp -p` does
    assert inbox.scan()[2:] == [["bad"]]


def test_a_file_is_left_until_it_has_stopped_growing(inbox):
    for size in (1, 2, 3):
        os.utime(inbox.put("e1.mp4", bytes(size)), (0, 0))
        assert inbox.scan(settle_s=0.001) == []
    assert inbox.scan(settle_s=0.001) == [["e1"]]


def test_overlapping_scans_start_one_run(inbox):
    inbox.put("e1.mp4")
    with ThreadPoolExecutor(4) as pool:
        for scan in [pool.submit(copy_context().run, inbox.scan) for _ in range(4)]:
            scan.result()
    assert len(inbox.runs) == 1


def test_a_failed_episode_is_tried_again_alone(inbox, monkeypatch):
    monkeypatch.setattr(ledgers, "FIRST_RETRY", timedelta(0))
    inbox.put("e1.mp4")
    inbox.put("e2.mp4")
    inbox.scan()
    inbox.end(Failed)
    assert inbox.scan()[1:] == [["e1", "e2"]]
    inbox.end(Failed, e1="added", e2="failed")
    assert inbox.scan()[2:] == [["e2"]]


def test_files_are_not_taken_for_refused_when_their_folder_was_out_of_reach(inbox, monkeypatch):
    monkeypatch.setattr(ledgers, "FIRST_RETRY", timedelta(0))
    inbox.put("e1.mp4")
    inbox.scan()
    inbox.end(Failed, **{str(inbox.folder / inbox.series): "refused"})
    assert inbox.scan() == [["e1"], ["e1"]]


def test_a_crashed_run_is_taken_up_twice_and_then_left_for_later(inbox):
    inbox.put("e1.mp4")
    inbox.scan()
    states = []
    for _ in range(3):
        inbox.end(Crashed)
        inbox.scan()
        states += [run["state_type"] for run in inbox.runs]
    assert states == ["SCHEDULED", "SCHEDULED", "CRASHED"]


def test_a_cancelled_run_is_left_alone_until_its_file_changes(inbox, monkeypatch):
    monkeypatch.setattr(ledgers, "FIRST_RETRY", timedelta(0))
    inbox.put("e1.mp4")
    inbox.scan()
    inbox.end(Cancelled)
    assert inbox.scan() == inbox.scan() == [["e1"]]
    inbox.put("e1.mp4", b"other")
    assert inbox.scan() == [["e1"], ["e1"]]


@pytest.mark.parametrize("during_the_run", [False, True])
def test_a_twin_is_looked_at_again_when_a_file_goes(inbox, during_the_run):
    first = inbox.put("e1.mp4")
    inbox.put("S1/e1.mp4")
    inbox.scan()
    if not during_the_run:
        inbox.end(**{"e1": "added", "S1/e1": "skipped"})
        assert len(inbox.scan()) == 1
    first.unlink()
    inbox.scan()
    if during_the_run:
        inbox.end(**{"e1": "added", "S1/e1": "skipped"})
    assert inbox.scan()[1:] == [["S1/e1"]]


def test_a_stopped_recluster_is_taken_up_but_no_correction_that_had_begun(inbox):
    inbox.folder.mkdir()
    with get_client(sync_client=True) as client:
        runs = []
        for flow, began in ((cluster_series, True), (name_person, True), (name_person, False)):
            deployment = client.create_deployment(client.create_flow(flow), "5", tags=["fcluster"])
            runs.append(client.create_flow_run_from_deployment(deployment).id)
            for state in (Running if began else Pending, Crashed):
                client.set_flow_run_state(runs[-1], state(), force=True)
        inbox.scan()
        states = [client.read_flow_run(run).state_type for run in runs]
    assert states == ["SCHEDULED", "CRASHED", "SCHEDULED"]


@pytest.mark.parametrize("state", [Cancelled, Running])
def test_a_deleted_run_is_not_started_again(inbox, monkeypatch, state):
    monkeypatch.setattr(ledgers, "FIRST_RETRY", timedelta(0))
    inbox.put("e1.mp4")
    inbox.scan()
    inbox.end(state)
    with get_client(sync_client=True) as client:
        client.delete_flow_run(inbox.runs[0]["id"])
    assert inbox.scan() == inbox.scan() == []


def test_a_run_that_the_server_has_lost_is_started_again(inbox):
    inbox.put("e1.mp4")
    inbox.scan()
    with get_client(sync_client=True) as client:
        client.delete_flow_run(lost := inbox.runs[0]["id"])
        for variable in client.read_variables():
            if variable.value == lost:
                client.delete_variable_by_name(variable.name)
    assert inbox.scan() == [["e1"]]


def test_a_scan_takes_up_a_silent_run_and_leaves_one_that_is_heard_again(inbox, monkeypatch):
    other = Inbox(inbox.folder.parent, inbox.api)
    for each in (inbox, other):
        each.put("e1.mp4")
    inbox.scan()
    for each in (inbox, other):
        each.end(Running)

    def heartbeat(_):
        with get_client(sync_client=True) as client:
            client.update_flow_run_labels(other.runs[0]["id"], {"fcluster.heartbeat": 1})

    monkeypatch.setattr(recovery, "SILENCE", timedelta(0))
    monkeypatch.setattr(recovery, "time", SimpleNamespace(sleep=heartbeat))
    inbox.scan()
    assert [each.runs[0]["state_type"] for each in (inbox, other)] == ["SCHEDULED", "RUNNING"]
    other.end()


@pytest.mark.parametrize(
    ("kind", "name", "becomes"),
    [
        ("process", "Submitting", "CRASHED"),
        ("kubernetes", "Submitting", "PENDING"),
        ("process", "InfrastructurePending", "PENDING"),
    ],
)
def test_a_run_that_never_starts_is_lost_unless_its_pod_may_be_waiting(
    inbox, monkeypatch, kind, name, becomes
):
    monkeypatch.setattr(recovery, "SLOWEST_START", timedelta(0))
    monkeypatch.setattr(recovery, "SECOND_LOOK_S", 0)
    with get_client(sync_client=True) as client:
        pool = client.create_work_pool(WorkPoolCreate(name=inbox.series, type=kind)).name
        flow = client.create_flow(name_person)
        deployment = client.create_deployment(flow, pool, tags=["fcluster"], work_pool_name=pool)
        run = client.create_flow_run_from_deployment(deployment, state=Pending(name=name)).id
        recovery.crash_lost_runs(client)
        assert client.read_flow_run(run).state_type == becomes
        client.delete_flow_run(run)


def test_a_video_in_no_folder_or_with_a_name_that_is_no_text_fails_the_scan_alone(inbox):
    for name in ("e1.mp4", "../stray.mp4", "caf\udce9/e2.mp4", "../s\udce9rie/e1.mp4"):
        inbox.put(name)
    with pytest.raises(FclusterError) as error:
        inbox.scan()
    for words in ("stray. Move it into a folder", r"caf\xe9/e2.mp4: its path", r"s\udce9rie"):
        assert words in str(error.value)
    assert [run["parameters"]["only"] for run in inbox.runs] == [["e1"]]


def test_a_folder_that_cannot_be_a_series_stops_no_other(inbox):
    inbox.put("e1.mp4")
    inbox.put("../NULL/e1.mp4")
    (inbox.folder / inbox.series / "S2").symlink_to("/not/mounted")
    with pytest.raises(FclusterError, match=r"The folder 'NULL'.*S2: it is a link"):
        inbox.scan()
    assert len(inbox.runs) == 1


@pytest.mark.parametrize("seed", range(20))
def test_each_settled_version_succeeds_exactly_once_whatever_happens(seed):
    chance, now = random.Random(seed), datetime(2026, 1, 1, tzinfo=UTC)
    ledger, stamps, changed, done = Ledger(), {}, {}, []
    for step in range(80):
        calm = step >= 60
        now += timedelta(days=1) if calm else timedelta(seconds=chance.choice([1, 20, 100]))
        if not calm and chance.random() < 0.4:
            name = chance.choice("abcd")
            stamps[name], changed[name] = str(step), now
        if ledger.job and (calm or chance.random() < 0.5):
            failed = {name for name in ledger.job.stamps if not calm and chance.random() < 0.3}
            done += [item for item in ledger.job.stamps.items() if item[0] not in failed]
            ledger = ledger.finished(failed, (), now)
        ledger = ledger.listed(stamps, now + timedelta(seconds=30)).with_job(str(step), now)
        if ledger.job and ledger.job.key == str(step):
            assert all((now - changed[name]).total_seconds() >= 30 for name in ledger.job.stamps)
    assert len(done) == len(set(done))
    assert set(stamps.items()) <= set(done)
