import numpy as np
import pytest

from fcluster_core.scenes.pictures import Pictures
from fcluster_core.scenes.segmentation import find_scenes
from tests.support.scenes import PLACES, boundary_f, first_shots, plan_episode, recorded_shots


def test_the_boundaries_of_generated_episodes_are_found(photographs):
    plans = [plan_episode(seed, "abcdefgh", kind) for seed, kind in enumerate(PLACES, start=50)]
    pairs = [(first_shots(p), find_scenes(*recorded_shots(p, photographs))) for p in plans]
    assert boundary_f(pairs) >= 0.85


def test_black_bars_do_not_make_two_places_alike(photographs):
    planned = plan_episode(0, "abcdefgh", "room")
    shots, _ = recorded_shots(
        planned, photographs, lambda image: np.pad(image, [(0, 0), (200, 200), (0, 0)])
    )
    pictures = Pictures(shots)
    moves = [first - 1 for first in first_shots(planned)[1:] if planned[first].change != "cast"]
    assert np.median(pictures.colour_distances(1)[moves]) > 0.65
    assert np.median(pictures.layout_correlations(1)[moves]) < 0.6


def test_a_long_scene_that_goes_on_to_close_ups_is_one(photographs):
    planned = plan_episode(0, "abc", "room", scenes=1, shots=(60, 60))
    assert find_scenes(*recorded_shots(planned, photographs)) == [0]


@pytest.mark.parametrize("count", [1, 2, 30])
def test_black_shots_of_nobody_are_one_scene(photographs, count):
    planned = plan_episode(0, "abc", "room", scenes=1, shots=(30, 30))[:count]
    shots, _ = recorded_shots(planned, photographs, np.zeros_like)
    assert find_scenes(shots, [set()] * count) == [0]
