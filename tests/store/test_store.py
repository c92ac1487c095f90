import json
import os
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pyarrow.parquet as pq
import pytest

from fcluster_core.errors import FclusterError, StoreError
from fcluster_core.series import Series
from fcluster_core.series.choices import Choices, resolve
from fcluster_core.store import copies, layout, read_tables, retention, revisions
from fcluster_core.store.commits import commit, tidy
from fcluster_core.store.kinds import SeriesFile
from fcluster_core.store.manifest import Episode
from fcluster_core.store.retention import KEPT_REVISIONS
from fcluster_core.store.store import Store
from tests.support.checks import snapshot

RECIPE = resolve(Choices(detector="mtcnn", model="lbp"), None, None)


@pytest.fixture
def store(store_url):
    return Store(store_url)


@pytest.fixture
def disk(tmp_path):
    return Store(str(tmp_path))


def adding(episode, meanwhile=lambda: None):
    def change(before):
        meanwhile()
        series = before or Series(RECIPE)
        record = Episode(source=episode, sha256=episode, status="refused", reason="a test")
        return replace(series, episodes={**series.episodes, episode: record})

    return change


def once(action):
    pending = [action]
    return lambda: pending and pending.pop()()


def test_a_change_that_changes_nothing_makes_no_revision(store):
    assert [commit(store, "s", adding(episode)).revision for episode in "aab"] == [1, 1, 2]


def test_only_the_first_of_two_creates_wins(store):
    assert [store.create("a/b.json", data) for data in (b"1", b"2")] == [True, False]
    assert store.read("a/b.json") == b"1"


@pytest.fixture
def by_count(monkeypatch):
    """Only the latest few revisions are kept."""
    monkeypatch.setattr(retention, "KEPT_FOR", timedelta(0))


@pytest.fixture
def clock(monkeypatch):
    """The time that commits and pruning see, as `clock.time`."""
    fake = SimpleNamespace(time=datetime.now(UTC), now=lambda _: fake.time)
    for module in (retention, revisions):
        monkeypatch.setattr(module, "datetime", fake)
    return fake


def assert_only_needed_files(store):
    needed = set().union(*(store.manifest("s", number).paths() for number in store.revisions("s")))
    assert set(store.walk(SeriesFile.TUBES.folder("s"))) == {p for p in needed if "/files/" in p}


def test_a_revision_is_kept_for_a_week_after_it_was_replaced(disk, clock):
    commit(disk, "s", adding("long ago"))
    clock.time += timedelta(days=100)
    for number in range(KEPT_REVISIONS + 2):
        commit(disk, "s", adding(f"e{number}"))
    clock.time += timedelta(days=6)
    tidy(disk, "s")
    assert disk.revisions("s") == [1, 2, 3, 4, 5, 6, 7, 8]
    clock.time += timedelta(days=2)
    tidy(disk, "s")
    assert disk.revisions("s") == [4, 5, 6, 7, 8]
    assert_only_needed_files(disk)


def test_a_burst_of_revisions_takes_bounded_room_and_spares_each_nights(disk, clock, monkeypatch):
    monkeypatch.setattr(retention, "MAX_REVISIONS", 8)
    monkeypatch.setattr(retention, "LATEST", 5)
    for number in range(1, 25):
        commit(disk, "s", adding(f"e{number}"))
        clock.time += timedelta(hours=14) if number in (3, 12) else timedelta(seconds=number)
    assert disk.revisions("s") == [3, 12, 19, 20, 21, 22, 23, 24]
    assert_only_needed_files(disk)
    commit(disk, "s", lambda series: replace(series, purge=[]))
    assert disk.revisions("s") == [25]


@pytest.mark.usefixtures("by_count")
@pytest.mark.parametrize("rivals", [1, KEPT_REVISIONS + 2])
def test_a_writer_that_loses_the_race_redoes_its_change(store, rivals):
    commit(store, "s", adding("first"))
    overtake = once(lambda: [commit(store, "s", adding(f"rival{n}")) for n in range(rivals)])
    head = commit(store, "s", adding("slow", overtake))
    assert (head.revision, len(head.episodes)) == (rivals + 2, rivals + 2)
    assert_only_needed_files(store)


@pytest.mark.usefixtures("by_count")
def test_a_writer_so_slow_that_its_number_was_pruned_still_loses(disk, monkeypatch):
    commit(disk, "s", adding("first"))
    slow, create = Store(disk.url), disk.create
    overtake = once(
        lambda: [commit(disk, "s", adding(f"rival{n}")) for n in range(KEPT_REVISIONS + 2)]
    )
    monkeypatch.setattr(slow, "create", lambda *arguments: (overtake(), create(*arguments))[1])
    commit(slow, "s", adding("slow"))
    assert "slow" in disk.require("s").episodes


@pytest.mark.usefixtures("by_count")
def test_writers_all_take_effect_while_a_reader_sees_whole_revisions(disk):
    commit(disk, "s", adding("first"))
    done = threading.Event()

    def read():
        while not done.is_set():
            tables = read_tables(disk.url, "s")
            assert (
                len(tables["episodes"])
                == len(tables["changes"])
                == max(tables["changes"]["revision"].to_pylist())
            )

    with ThreadPoolExecutor(5) as pool:
        reader = pool.submit(read)
        try:
            list(pool.map(lambda n: commit(disk, "s", adding(f"e{n}")), range(16)))
        finally:
            done.set()
        reader.result()
    assert len(disk.require("s").episodes) == len(disk.walk("episodes")) == 17
    assert pq.read_metadata(disk.location(layout.public("changes", "s"))).num_rows == 17
    assert len(disk.revisions("s")) == KEPT_REVISIONS


def test_a_writer_whose_copies_land_late_copies_again(disk, monkeypatch):
    copy_all, overtake = copies._copy_all, once(lambda: commit(disk, "s", adding("second")))
    monkeypatch.setattr(copies, "_copy_all", lambda *arguments: (overtake(), copy_all(*arguments)))
    commit(disk, "s", adding("first"))
    assert len(disk.walk("episodes")) == 2


def test_stale_missing_and_corrupt_copies_are_mended(store):
    commit(store, "s", adding("a"))
    paths = [
        layout.public("changes", "s"),
        layout.public("people", "s"),
        layout.public("episodes", "s", "a"),
    ]
    stale = store.read(paths[0])
    commit(store, "s", adding("b"))
    good = list(map(store.read, paths))
    store.write(paths[0], stale)
    store.write(paths[1], b"junk")
    store.delete(paths[2])
    tidy(store, "s")
    assert list(map(store.read, paths)) == good


def test_a_failed_write_leaves_the_old_file_and_nothing_else(store):
    store.write("faces/x.parquet", b"old")

    def fail():
        with store.writing("faces/x.parquet") as file:
            file.write(b"half")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fail()
    assert (store.walk(""), store.read("faces/x.parquet")) == (["faces/x.parquet"], b"old")


def test_a_dead_writers_draft_is_cleared_and_a_living_ones_is_not(disk, tmp_path):
    commit(disk, "s", adding("a"))
    with disk.writing("crops/x") as file:
        file.write(b"living")
        file.flush()
        (tmp_path / "models/_staging/dead.tmp").write_bytes(b"dead")
        tidy(disk, "s")
    assert (disk.read("crops/x"), disk.walk("models/_staging")) == (b"living", [])


def test_a_newer_format_is_refused_untouched(tmp_path):
    (tmp_path / "format.json").write_text(json.dumps({"version": 99}))
    before = snapshot(tmp_path)
    with pytest.raises(StoreError, match="Upgrade fcluster"):
        Store(str(tmp_path))
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize(
    "name", ["007", "../../up", "S02/e01", "50% a=b #2 [x]*?", "Épisode 第一", "%41", ".."]
)
def test_a_name_comes_back_exactly(store, name):
    commit(store, name, adding(name))
    (row,) = read_tables(store.url, name)["episodes"].to_pylist()
    assert (row["series"], row["episode"], store.series()) == (name, name, [name])


def test_any_name_makes_one_plain_folder_that_decodes_to_it():
    draw = random.Random(0)
    for _ in range(500):
        name = "".join(draw.choices("ab1 ./\\%=*?[]{}~#'\"\n\0é第", k=draw.randint(1, 12)))
        root, folder = layout.partition("faces", name).split(os.sep)
        assert (root, layout.partition_value(folder)) == ("faces", name)
        assert not set(folder.removeprefix("series=")) & set("\\=*?[]{}~# \n\0")


@pytest.mark.parametrize("name", ["", " ", "第" * 81, "NULL", "\udcff"])
def test_a_name_that_no_partition_can_hold_is_refused(name):
    with pytest.raises(FclusterError):
        layout.check_name("series", name)
