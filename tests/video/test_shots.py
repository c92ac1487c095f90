import numpy as np
import pytest

from fcluster_core.video.shots import mark_cuts
from tests.support.films import backdrop


def shot(seed, frames, pan=0):
    return [np.roll(backdrop(seed, (64, 36)), pan * n, axis=1) for n in range(frames)]


def last_frames(images):
    marked = list(mark_cuts(range(len(images)), images.__getitem__))
    assert [frame for frame, _ in marked] == list(range(len(images)))
    return [frame for frame, ends in marked if ends]


@pytest.mark.parametrize("seed", range(10))
def test_every_cut_is_found_and_nothing_else(seed):
    random = np.random.default_rng(seed)
    lengths = random.integers(5, 30, 6)
    images = [
        image
        for n, length in enumerate(lengths)
        for image in shot(10 * seed + n, length, random.integers(2))
    ]
    assert last_frames(images) == (np.cumsum(lengths) - 1).tolist()


def test_a_cut_in_the_dark_is_a_cut():
    assert last_frames([image // 10 for image in shot(0, 10) + shot(1, 10)]) == [9, 19]


def test_a_flash_is_no_cut():
    images = shot(0, 20)
    images[10] = np.full_like(images[10], 255)
    assert last_frames(images) == [19]


def test_a_fast_pan_with_repeated_frames_is_no_cut():
    assert last_frames([image for image in shot(0, 20, pan=5) for _ in range(2)]) == [39]


@pytest.mark.parametrize("seed", range(5))
def test_a_still_picture_that_steps_aside_is_no_cut(seed):
    still = np.random.default_rng(seed).integers(0, 256, (36, 64, 3))
    stepped = 0.92 * still + 0.08 * np.roll(still, 1, axis=1)
    assert last_frames([still.astype(np.uint8)] * 10 + [stepped.astype(np.uint8)] * 10) == [19]


def test_a_cut_that_changes_a_small_part_of_the_picture_is_a_cut():
    first, second = shot(0, 10), shot(0, 10)
    for image, other in zip(first, second, strict=True):
        image[10:20, 10:20], other[10:20, 10:20] = 40, 200
    assert last_frames(first + second) == [9, 19]


def test_one_frame_is_one_shot():
    assert last_frames(shot(0, 1)) == [0]
