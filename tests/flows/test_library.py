"""A library changes: files move, are renamed, and are replaced by better copies."""

import hashlib
import random
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest

import fcluster
from fcluster_core.demo.staging import Stage
from fcluster_core.errors import FclusterError
from tests.support.checks import assert_tables_agree
from tests.support.films import frames_of, write_video
from tests.support.privileges import permissions_apply

pytestmark = pytest.mark.slow


class Library:
    def __init__(self, root):
        self.folder, self.store = root / "show", root / "store"

    def run(self, **options):
        """What became of each episode."""
        settings = {"model": "lbp", "detector": "mtcnn", "rounds": 1, "steps": 2, "verify": False}
        self.result = fcluster.run(
            self.folder, series="show", store=self.store, **settings | options
        )
        return {outcome.episode: outcome.action for outcome in self.result.outcomes}

    def move(self, old, new):
        (self.folder / new).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / old).rename(self.folder / new)

    def copy(self, old, new, lead_in=0):
        """At another size, and after some frames of black."""
        frames = [cv2.resize(frame, (960, 540)) for frame in frames_of(self.folder / old)]
        write_video(self.folder / new, [np.zeros_like(frames[0])] * lead_in + frames, "mpeg4")

    @property
    def series(self):
        return fcluster.open(self.store)["show"]

    @property
    def sources(self):
        rows = self.series.table("episodes").to_pylist()
        return {row["episode"]: str(Path(row["source"]).relative_to(self.folder)) for row in rows}

    def clusters(self, episode):
        rows = self.series.table("clusters", episodes=episode).to_pylist()
        return sorted(rows, key=lambda row: row["start_s"])


@pytest.fixture(scope="module")
def films(tmp_path_factory, photographs):
    folder, stage = tmp_path_factory.mktemp("films"), Stage(photographs)
    return [
        stage.film(folder / f"{n}.mp4", script, 20)
        for n, script in enumerate([["a", "b", "c"], ["a"], ["d"], ["e"], ["f"], ["g"]])
    ]


@pytest.fixture
def library(tmp_path, films):
    library = Library(tmp_path)
    library.folder.mkdir()
    for number in (1, 2):
        shutil.copy(films[number - 1], library.folder / f"e{number}.mp4")
    assert library.run() == {"e1": "added", "e2": "added"}
    return library


def test_a_moved_file_keeps_its_episode_and_can_be_read_again(library, tmp_path):
    before = library.series.table("clusters").drop_columns("revision")
    library.move("e1.mp4", "S1/pilot.mp4")
    library.move("e2.mp4", "e2.m4v")
    assert library.run() == {"e1": "moved", "e2": "moved"}
    assert library.sources == {"e1": "S1/pilot.mp4", "e2": "e2.m4v"}
    assert library.series.table("clusters").drop_columns("revision") == before
    assert (library.run(), library.result.changed) == (
        {"e1": "unchanged", "e2": "unchanged"},
        False,
    )
    library.series.export(tmp_path / "preview.mp4", episodes=["e1"])

    library.move("e2.m4v", "again.mp4")
    assert library.run(retrack=True, max_gap_s=0.5) == {"e1": "reprocessed", "e2": "reprocessed"}
    assert library.sources == {"e1": "S1/pilot.mp4", "e2": "again.mp4"}


def test_a_twin_takes_over_only_when_the_first_file_is_in_the_bin(library):
    shutil.copy(library.folder / "e1.mp4", library.folder / "backup.mp4")
    assert library.run() == {"backup": "skipped", "e1": "unchanged", "e2": "unchanged"}
    library.move("e1.mp4", "#recycle/e1.mp4")
    assert library.run() == {"e1": "moved", "e2": "unchanged"}
    assert library.sources["e1"] == "backup.mp4"


@pytest.mark.parametrize("name", ["e1.mkv", "e1 1080p.mkv"])
def test_a_better_copy_takes_the_episodes_place_with_its_corrections(library, name):
    _, second, third = library.clusters("e1")
    for tube in (third, second):
        library.series.move([tube["tube_id"]], to="new")
    _, second, third = library.clusters("e1")
    library.series.forget(third["person_id"])
    library.series.name(second["person_id"], "Bea")
    (library.store.parent / "scenes.csv").write_text("episode,start\ne1,0\ne1,1.6\n")
    library.series.set_scenes(library.store.parent / "scenes.csv")
    library.copy("e1.mp4", name, lead_in=8)
    (library.folder / "e1.mp4").unlink()

    assert library.run() == {"e1": "replaced", "e2": "unchanged"}
    assert (library.sources, library.result.unmatched) == ({"e1": name, "e2": "e2.mp4"}, [])
    found = [(round(row["start_s"], 1), row["person_name"]) for row in library.clusters("e1")]
    assert found == [(0.3, None), (1.1, "Bea")]
    assert library.series.table("scenes", episodes="e1")["start_s"].to_pylist() == [0, 1.92]
    assert not list(library.store.rglob("*1080p*"))
    assert_tables_agree(library.store, "show")
    assert library.run() == {"e1": "unchanged", "e2": "unchanged"}


def test_with_both_copies_there_the_run_says_so(library):
    library.copy("e1.mp4", "better.mkv")
    assert library.run()["better"] == "added"
    assert "same footage as episode e1" in library.result.outcomes[-1].sentence
    library.series.remove("better")
    (library.folder / "e1.mp4").unlink()
    assert library.run(replace=True) == {"e1": "replaced", "e2": "unchanged"}


def test_a_better_copy_with_the_same_id_waits_until_the_old_file_is_deleted(library):
    library.copy("e2.mp4", "e2.mkv")
    with pytest.raises(fcluster.RunError, match=r"^Refused \S+e2.mkv: it is the same footage as"):
        library.run()
    (library.folder / "e2.mp4").unlink()
    assert library.run() == {"e1": "unchanged", "e2": "replaced"}


def test_other_footage_never_takes_the_place_of_an_episode_whose_file_is_gone(library, films):
    (library.folder / "e2.mp4").unlink()
    shutil.copy(films[2], library.folder / "e2.mkv")
    shutil.copy(films[3], library.folder / "e3.mp4")
    with pytest.raises(fcluster.RunError, match="other footage than episode e2"):
        library.run()
    assert library.sources == {"e1": "e1.mp4", "e2": "e2.mp4", "e3": "e3.mp4"}


@pytest.mark.parametrize("seed", range(2))
def test_however_files_are_renamed_each_keeps_its_episode(library, films, seed):
    chance, unused = random.Random(seed), films[2:5]
    names = [f"{folder}e{n}.mp4" for folder in ("", "S2/") for n in (1, 2, 3)]
    known = {row["episode"]: row["sha256"] for row in library.series.table("episodes").to_pylist()}
    for step in range(6):
        contents = [path.read_bytes() for path in sorted(library.folder.rglob("*.mp4"))]
        contents += [unused.pop().read_bytes()] if step % 2 else []
        shutil.rmtree(library.folder)
        (library.folder / "S2").mkdir(parents=True)
        for name, data in zip(chance.sample(names, len(contents)), contents, strict=True):
            (library.folder / name).write_bytes(data)
        assert set(library.run().values()) <= {"added", "moved", "unchanged"}
        rows = library.series.table("episodes").to_pylist()
        now = {
            r["episode"]: hashlib.sha256(Path(r["source"]).read_bytes()).hexdigest() for r in rows
        }
        assert now == {row["episode"]: row["sha256"] for row in rows}
        assert (len(now), known.items() <= now.items()) == (len(contents), True)
        known = now


def test_a_series_that_looks_like_another_is_refused_before_any_work(library):
    for name in ("show\n", " show", "sh\u200bow", "Show", "\uff53how"):
        with pytest.raises(FclusterError, match=r"control character|too like it"):
            fcluster.run(library.folder, series=name, store=library.store, model="lbp")
    assert len(list(library.store.glob("crops/*"))) == 1


def test_a_read_only_store_is_one_sentence(library, films):
    for number in (3, 4):
        shutil.copy(films[number], library.folder / f"e{number}.mp4")
    folders = [library.store, *filter(Path.is_dir, library.store.rglob("*"))]
    person = library.clusters("e1")[0]["person_id"]
    for folder in folders:
        folder.chmod(0o500)
    try:
        for change in (library.run, lambda: library.series.name(person, "A")):
            with permissions_apply(), pytest.raises(FclusterError) as raised:
                change()
            assert str(raised.value).startswith(f"The store {library.store} is read-only")
            assert str(raised.value).count(". ") == 0
    finally:
        for folder in folders:
            folder.chmod(0o700)
