"""After `forget`, the person stays out of their footage, and nobody else loses anything."""

import shutil
from collections import Counter

import numpy as np
import pytest

import fcluster
from fcluster_core.series.repair import repair
from fcluster_core.store.episodes import read_crops
from fcluster_core.store.store import Store
from tests.support.checks import assert_tables_agree, everything, rows
from tests.support.films import scene, write_video

FRAMES = 12
LEFT, RIGHT = 100, 185
"""So close that each face lies in the margin of the other's crops."""
SHOTS = {
    "pair": ("ab", 1),
    "b": (" b", 2),
    "c": (" c", 3),
    "d": ("d", 4),
    "c in b's place": (" c", 2),
}
"""By name: who stands left and right, and the backdrop. The person to forget is b."""
QUICK = {"detector": "mtcnn", "model": "lbp", "depth": "none", "verify": False}


class Footage:
    """One episode, in whichever edit was filmed last."""

    def __init__(self, folder, photographs):
        self.video, self.url, self._photographs = folder / "e.mp4", folder / "store", photographs
        self.store = Store(str(self.url))

    def film(self, shots, scale=1):
        self.shots, self._scale, images = shots, scale, []
        for cast, seed in map(SHOTS.get, shots):
            faces = [
                (self._photographs[who][0], x, 80)
                for who, x in zip(cast, (LEFT, RIGHT), strict=False)
                if who != " "
            ]
            images += [scene(*faces, seed=seed).repeat(scale, 0).repeat(scale, 1)] * FRAMES
        write_video(self.video, images)
        return self.run()

    def run(self, **options):
        return fcluster.run(self.video, series="s", store=self.url, **QUICK, **options)

    def tubes(self):
        """Each tube's shot and character, to judge by where its first box is."""
        tubes = {}
        for row in rows(self.url, "s", "faces"):
            shot = self.shots[row["frame"] // FRAMES]
            is_right = (row["x1"] + row["x2"]) / 2 > RIGHT * self._scale
            tubes.setdefault(row["tube_id"], (shot, SHOTS[shot][0][is_right]))
        return tubes

    def forget_b(self):
        series = fcluster.open(self.url)["s"]
        tubes = [tube for tube, (_, who) in self.tubes().items() if who == "b"]
        series.move(tubes, to="new")
        clusters = series.table("clusters").to_pylist()
        (person,) = {row["person_id"] for row in clusters if row["tube_id"] in tubes}
        series.name(person, "Bartholomew")
        series.forget("Bartholomew")
        return [b"Bartholomew", *(tube.encode() for tube in tubes)]

    def margin_brightness(self):
        """Of the place where b stands, in each crop of the neighbour."""
        tubes = [tube for tube, place in self.tubes().items() if place == ("pair", "a")]
        batches = read_crops(self.store, self.store.require("s").episodes["e"], tubes)
        images = [crop.image() for _, crops in batches for crop in crops]
        return [i[len(i) // 3 : 2 * len(i) // 3, -len(i) // 6 :].mean() for i in images]

    def repair_crops(self):
        self.store.delete(self.store.require("s").episodes["e"].files["crops"])
        assert [finding.mended for finding in repair(self.store, "s").findings] == [True]

    def assert_only_b_is_gone(self):
        others = [(shot, who) for shot in self.shots for who in SHOTS[shot][0] if who not in " b"]
        assert Counter(self.tubes().values()) == Counter(others)
        margins = self.margin_brightness()
        assert bool(margins) == ("pair" in self.shots)
        assert max(margins, default=0) < 5


@pytest.fixture
def footage(tmp_path, photographs):
    footage = Footage(tmp_path, photographs)
    footage.film(["b", "pair", "d"])
    assert min(footage.margin_brightness()) > 60
    footage.traces = footage.forget_b()
    return footage


def test_a_retrack_and_a_repair_black_the_face_out_of_its_neighbours_crops(footage):
    footage.repair_crops()
    footage.assert_only_b_is_gone()
    footage.run(retrack=True, follows_per_s=12)
    footage.assert_only_b_is_gone()


@pytest.mark.parametrize("scale", [1, 2])
def test_tombstones_follow_the_footage_into_another_edit(footage, scale):
    (outcome,) = footage.film(["c", "b", "d", "pair"], scale).outcomes
    assert (outcome.action, outcome.note) == ("replaced", None)
    footage.assert_only_b_is_gone()


def test_where_an_edit_cannot_be_aligned_nobody_is_dropped_and_the_run_says_so(footage):
    (outcome,) = footage.film(["c in b's place", "d"]).outcomes
    assert "2 forgotten tube(s) of another edit could not be aligned" in outcome.note
    footage.assert_only_b_is_gone()


def test_an_edit_keeps_its_tombstones_under_another_episode_id(footage):
    footage.film(["c", "b"])
    fcluster.open(footage.url)["s"].remove("e")
    footage.video = shutil.copy(footage.video, footage.video.with_name("renamed.mp4"))
    footage.run(replace=True)
    assert list(footage.tubes().values()) == [("c", "c")]


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.slow
def test_no_sequence_of_runs_brings_the_person_back_or_costs_anyone_a_tube(footage, seed):
    random = np.random.default_rng(seed)

    def replace():
        # Two shots with one backdrop have no cut between them.
        names = ["pair", "c", "d", random.choice(["b", "c in b's place"])]
        shots = [*random.permutation(names)[: random.integers(2, 5)]]
        footage.film(shots, int(random.integers(1, 3)))

    def retrack():
        footage.run(
            retrack=True,
            follows_per_s=int(random.integers(9, 26)),
            min_face_px=int(random.integers(36, 56)),
            crops_per_tube=int(random.integers(1, 8)),
        )

    steps = [
        footage.run,
        retrack,
        lambda: footage.run(recluster=True),
        footage.repair_crops,
        replace,
    ]
    for step in random.permutation([*range(len(steps)), *random.integers(0, len(steps), 3)]):
        steps[step]()
        footage.assert_only_b_is_gone()
        assert_tables_agree(footage.url, "s")  # So no vector is left without its tube.
        held = everything(footage.url)
        assert not any(trace in held for trace in footage.traces)
