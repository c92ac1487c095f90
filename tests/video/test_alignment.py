from itertools import permutations

import cv2
import numpy as np
import pytest

from fcluster_core.video.alignment import Miniatures, ShotAligner, miniature
from tests.support.films import backdrop, scene

RATE = 25
WHOLE = np.array([[0.0, 0, 1, 1]])


def miniatures(images, start_s=0.0):
    times_s = start_s + np.arange(len(images)) / RATE
    return Miniatures.from_bytes(times_s, b"".join(map(miniature, images)))


def every(frames, step):
    return Miniatures(frames.times_s[::step], frames.pixels[::step])


@pytest.mark.parametrize("seed", range(5))
def test_a_trimmed_and_graded_copy_of_a_pan_is_aligned_to_the_frame(seed):
    random = np.random.default_rng(seed)
    wide = backdrop(seed, (1400, 270))
    pan = [wide[:, x : x + 480] for x in range(0, 900, 15)]
    trimmed, start_s = int(random.integers(1, 30)), random.uniform(0, 100)
    edit = [cv2.resize(0.8 * image + 20, (320, 180)).astype(np.uint8) for image in pan[trimmed:]]
    keyframes = every(miniatures(pan), 12)
    offset_s, matched = ShotAligner(miniatures(edit, start_s)).align(keyframes, WHOLE.repeat(5, 0))
    assert offset_s == pytest.approx(start_s - trimmed / RATE, abs=0.001)
    assert matched.tolist() == [frame >= trimmed for frame in range(0, 60, 12)]


def test_a_still_shot_is_aligned_over_its_whole_length():
    still = [backdrop(0)] * 49
    keyframes = every(miniatures(still), 12)
    offset_s, matched = ShotAligner(miniatures(still, 7)).align(keyframes, WHOLE.repeat(5, 0))
    assert (offset_s, matched.all()) == (7, True)


def test_black_frames_match_nothing():
    black = miniatures([np.zeros((36, 64, 3), np.uint8)])
    assert ShotAligner(black).align(black, WHOLE) is None


def test_another_person_at_the_same_place_in_the_same_set_up_does_not_match(photographs):
    frames = [miniatures([scene((some[0], 185, 80))]) for some in photographs.values()]
    face = np.array([[195, 100, 267, 187]]) / [480, 270, 480, 270]
    assert all(ShotAligner(frame).align(frame, face) for frame in frames)
    assert sum(bool(ShotAligner(a).align(b, face)) for a, b in permutations(frames, 2)) == 0
