import numpy as np
import pytest

from fcluster_core.scenes.sequences import find_sequences
from fcluster_core.video.cuts import mark_cuts
from fcluster_core.video.shots import Shot, signature
from fcluster_core.video.transitions import mark_transitions
from tests.support.films import backdrop


def shot(seed, frames, pan=0):
    return [np.roll(backdrop(seed, (64, 36)), pan * n, axis=1) for n in range(frames)]


def marks(images):
    cuts = mark_cuts(range(len(images)), images.__getitem__)
    marked = list(mark_transitions(cuts, lambda frame: frame / 25))
    assert [m.frame for m in marked] == list(range(len(images)))
    return marked


def last_frames(images):
    return [m.frame for m in marks(images) if m.ends_shot]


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


def textured(seed):
    grain = np.random.default_rng(seed).integers(-40, 40, (12, 22, 3)).repeat(3, 0).repeat(3, 1)
    return (backdrop(seed, (64, 36)) + grain[:, :64]).clip(0, 255).astype(np.uint8)


ACROSS, DOWN = np.meshgrid(np.linspace(0, 1, 64), np.linspace(0, 1, 36))
MASKS = {
    "dissolve": lambda share: np.full((36, 64), share),
    "wipe": lambda share: share > ACROSS,
    "iris": lambda share: np.hypot(ACROSS - 0.5, DOWN - 0.5) < 0.71 * share,
}


@pytest.mark.parametrize("kind", MASKS)
@pytest.mark.parametrize("frames", [8, 25, 50])
@pytest.mark.parametrize("seed", range(3))
def test_a_gradual_transition_ends_one_shot_and_its_middle_is_unclear(kind, frames, seed):
    first, second = textured(seed), textured(seed + 10)
    masks = [MASKS[kind](share)[..., None] for share in np.linspace(0, 1, frames)]
    blends = [np.uint8(first * (1.0 - mask) + second * (1.0 * mask)) for mask in masks]
    marked = marks([first] * 20 + blends + [second] * 20)
    boundary, _ = (m.frame for m in marked if m.ends_shot)
    assert abs(boundary - (20 + frames / 2)) < 0.25 * frames + 1
    assert not marked[20 + frames // 2].is_clear
    assert all(m.is_clear for m in marked[:19] + marked[-19:])


def test_lights_that_dim_are_no_transition():
    gains = [*[1] * 10, *np.linspace(1, 0.4, 20), *[0.4] * 10]
    assert last_frames([np.uint8(textured(0) * gain) for gain in gains]) == [39]


def test_a_brief_shot_of_something_brighter_is_no_flash():
    dark, other = textured(0) // 2, textured(1)
    other[:, :16] = 0
    assert last_frames([dark] * 10 + [other] * 5 + [dark] * 10) == [9, 14, 24]


def test_a_change_of_place_begins_a_sequence_and_reverse_shots_do_not():
    def room(colour, seed):
        return np.uint8(0.8 * np.array(colour) + 0.2 * backdrop(seed, (64, 36)))

    red, blue = (200, 60, 40), (30, 70, 200)
    places = [red, (20, 20, 20), red, red, blue, blue]
    shots = [Shot(n, n, n + 1, signature(room(c, n)), None) for n, c in enumerate(places)]
    assert find_sequences(shots).tolist() == [0, 0, 0, 0, 1, 1]
