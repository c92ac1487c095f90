"""Recognising another copy of the same footage, and nothing else."""

import cv2
import numpy as np
import pytest

from fcluster_core.video import copies
from tests.support.films import backdrop, scene, shots_of, write_video

SIZE = (160, 90)


def edit(seed):
    """Fourteen shots of different lengths and brightness, each a slow pan."""
    random, frames = np.random.default_rng(seed), []
    for length in random.permutation(np.arange(12, 68, 4)):
        wide = backdrop(random.integers(10**6), (200, 90)) * random.uniform(0.4, 1)
        frames += [wide[:, n // 2 :][:, :160].astype(np.uint8) for n in range(length)]
    return frames


def compare(first, second):
    (old, old_rate), (new, new_rate) = first, second
    stretches = copies.stretches(old_rate, new_rate)
    found = max((copies.align(old, new, s) for s in stretches), key=lambda found: found.share)
    is_likely = any(copies.Sketch.of(old).may_be_copy(copies.Sketch.of(new), s) for s in stretches)
    assert is_likely or not found.is_same_footage
    return found


@pytest.fixture(scope="module")
def shots(tmp_path_factory):
    path = tmp_path_factory.mktemp("copies") / "v.mp4"
    return lambda frames, rate=25: shots_of(write_video(path, frames, "mpeg4", rate))


@pytest.fixture(scope="module")
def original(shots):
    return shots(edit(0))


@pytest.mark.parametrize(
    ("change", "rate", "time_s"),
    [
        (lambda frames: [cv2.resize(f, (240, 136)) // 2 + 40 for f in frames], 25, 20),
        (lambda frames: [backdrop(7, SIZE)] * 50 + frames, 25, 22),
        (lambda frames: frames[:220] + [backdrop(7, SIZE)] * 25 + frames[220:], 25, 21),
        (lambda frames: frames, 24, 20 * 25 / 24),
        (lambda frames: [frames[n * 25 // 30] for n in range(len(frames) * 30 // 25)], 30, 20),
        (lambda frames: [np.pad(f, ((16, 16), (0, 0), (0, 0))) for f in frames], 25, 20),
    ],
    ids=["larger and paler", "a logo first", "a break", "slower", "another rate", "letterboxed"],
)
def test_another_copy_is_the_same_footage_and_its_times_are_found(
    shots, original, change, rate, time_s
):
    found = compare(original, shots(change(edit(0)), rate))
    assert found.is_same_footage
    assert found.moved(np.array([20.0])) == pytest.approx([time_s], abs=0.05)


def test_another_episode_or_a_part_is_not(shots, original):
    assert compare(original, shots(edit(1))).share == 0
    assert not compare(original, shots(edit(0)[:300])).is_same_footage


def test_one_fixed_camera_does_not_make_two_recordings_the_same(shots, photographs):
    def recording(character, seed):
        steps = np.random.default_rng(seed).integers(-1, 2, 100).cumsum()
        return shots([scene((photographs[character][0], 200 + x, 80)) for x in steps])

    first = recording("a", 0)
    assert compare(first, recording("a", 0)).is_same_footage
    assert not compare(first, recording("b", 0)).is_same_footage
    assert not compare(first, recording("a", 1)).is_same_footage
    black = shots([np.zeros((90, 160, 3), np.uint8)] * 25)
    assert not compare(black, black).is_same_footage
