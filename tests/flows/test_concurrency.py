"""Several writers on one series at one moment, with readers all the while."""

import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from fcluster_core.demo.staging import Stage
from fcluster_core.store import layout, read_tables
from fcluster_core.store.parquet import read_table
from fcluster_core.store.store import Store
from tests.support.checks import assert_tables_agree, rows
from tests.support.processes import FCLUSTER, bare_environment, until

pytestmark = pytest.mark.slow


def read_whole_revision(url):
    tables = read_tables(url, "s", ["episodes", "faces", "clusters", "people"])
    episodes, faces, clusters, people = (table.to_pydict() for table in tables.values())
    (revision,) = {*clusters["revision"], *people["revision"]}
    assert set(episodes["episode"]) == set(clusters["episode"])
    assert set(faces["tube_id"]) == set(clusters["tube_id"])
    assert set(people["person_id"]) == set(clusters["person_id"]) - {None}
    return revision


def read_directly(url):
    store, path = Store(url), layout.public("clusters", "s")
    try:
        table = read_table(store, path)
    except OSError:
        assert url.startswith("s3://")
        table = read_table(store, path)
    (revision,) = set(table["revision"].to_pylist())
    return revision


def test_two_runs_and_a_correction_all_take_effect(
    fcluster, photographs, prefect_url, store_url, tmp_path
):
    stage, where = Stage(photographs), ["--series", "s", "--store", store_url]
    first, *later = (
        stage.film(tmp_path / f"e{n}.mp4", script, 10)
        for n, script in enumerate([["ab", "a"], ["ac"], ["bd"]])
    )
    fcluster("run", first, *where, "--model", "lbp", "--rounds", 1)
    lead, stop = rows(store_url, "s", "people")[0]["person_id"], threading.Event()

    def poll(read):
        seen = [read(store_url)]
        while not stop.wait(0.1):
            seen.append(read(store_url))
        return [*seen, read(store_url)]

    environment = bare_environment(PREFECT_API_URL=prefect_url)
    with ThreadPoolExecutor(2) as pool:
        readers = [pool.submit(poll, read) for read in (read_whole_revision, read_directly)]
        try:
            runs = [subprocess.Popen([*FCLUSTER, "run", v, *where], env=environment) for v in later]
            store = Store(store_url)
            until(lambda: store.walk(layout.rounds("s")) or runs[0].poll() is not None)
            fcluster("name", lead, "Ann", *where)  # while a run is clustering
            assert [run.wait() for run in runs] == [0, 0]
        finally:
            stop.set()
    whole, direct = (reader.result() for reader in readers)
    assert whole == sorted(whole)
    assert (whole[0], whole[-1], direct[0], direct[-1]) == (1, 4, 1, 4)
    assert [row["episode"] for row in rows(store_url, "s", "episodes")] == ["e0", "e1", "e2"]
    assert {r["person_id"] for r in rows(store_url, "s", "people") if r["person_name"]} == {lead}
    assert_tables_agree(store_url, "s")
