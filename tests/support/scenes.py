"""Episodes whose scenes are known, and the score of boundaries against them."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from fcluster_core.video.shots import ShotRecorder
from tests.support.films import write_video

WIDTH, HEIGHT = 480, 270
PLACES = ("room", "unrelated", "one wall")
"""A place's views are parts of one room, or have nothing in common, or are all the same."""
CHANGES = ("place", "cast", "both")
LONG_SCENE = 10
"""A scene of this many shots goes on to close-ups halfway."""


@dataclass(frozen=True)
class PlannedShot:
    scene: int
    change: str
    """What is new in its scene."""
    view: np.ndarray
    faces: list
    """Each character, with their photograph's left, top and zoom."""


def _views(random, kind):
    def tints(rows, columns, around=None):
        if around is None:
            return random.integers(20, 220, (rows, columns, 3)).astype(np.uint8)
        light = random.normal(0, 30, (rows, columns, 1))
        return (around + light + random.normal(0, 12, (rows, columns, 3))).clip(0, 255).astype("u1")

    if kind == "room":
        room = tints(4, 22, random.integers(50, 190, 3))
        grids = [room[:, left : left + 6] for left in range(0, 17, 4)]
    else:
        grids = [tints(3, 4) for _ in range(5)] if kind == "unrelated" else [tints(3, 4)] * 5
    return [cv2.resize(grid, (WIDTH, HEIGHT), interpolation=cv2.INTER_CUBIC) for grid in grids]


def plan_episode(seed, characters, kind, scenes=9, shots=(4, 12)):
    """Two or three people have a set-up each, which alternate. Some scenes have a wide shot, and
    some a shot of nobody. From one scene to the next the place changes, or the cast, or both."""
    random, planned, cast, views = np.random.default_rng(seed), [], [], []
    for scene, change in enumerate(["both", *random.permutation(np.resize(CHANGES, scenes - 1))]):
        if change != "cast":
            views = _views(random, kind)
        if change != "place":
            free = [who for who in characters if change == "both" or who not in cast]
            cast = random.choice(free, random.choice([2, 2, 3]), replace=False).tolist()
        singles = [
            [(who, 60 + 110 * n, 40, random.uniform(1.3, 1.7))] for n, who in enumerate(cast)
        ]
        wide = [(who, 30 + 150 * n, 90, 1.0) for n, who in enumerate(cast)]
        set_ups = [*singles, wide, []]
        order = [len(cast)] if random.random() < 0.5 else []
        for _ in range(random.integers(*shots, endpoint=True)):
            chances = np.array([1.0] * len(cast) + [0.1, 0.05])
            chances[order[-1:]] = 0
            order.append(random.choice(len(set_ups), p=chances / chances.sum()))
        for count, n in enumerate(order):
            shot = PlannedShot(scene, change, views[n], set_ups[n])
            is_late = len(order) >= LONG_SCENE and count >= len(order) / 2
            planned.append(_closer(shot) if is_late and n < len(cast) else shot)
    return planned


def _closer(shot):
    """Another set-up in the same place: a close-up, with the middle of the view behind it."""
    ((who, left, _, _),) = shot.faces
    view = cv2.resize(shot.view[45:-45, 80:-80], (WIDTH, HEIGHT))
    return replace(shot, view=view, faces=[(who, 280 - left * 0.8, 10, 2.2)])


def pictures(planned, photographs, frames, seed=0):
    """Each shot's frames. A set-up returns a little shifted, and with another photograph."""
    random = np.random.default_rng(seed)
    for shot in planned:
        view = np.roll(shot.view, random.integers(-8, 9), axis=1)
        chosen = [photographs[who][random.integers(10)] for who, *_ in shot.faces]
        start, drift = random.uniform(-12, 12, (2, 2))
        images = [view.copy() for _ in range(frames)]
        for number, image in enumerate(images):
            for (_, left, top, zoom), photograph in zip(shot.faces, chosen, strict=True):
                corner = np.array([left, top]) + start + drift * number / frames
                placing = np.column_stack([zoom * np.eye(2), corner])
                size, border = (WIDTH, HEIGHT), cv2.BORDER_TRANSPARENT
                cv2.warpAffine(photograph, placing, size, image, borderMode=border)
        yield images


def film(path, planned, photographs, frames=20):
    images = (image for shot in pictures(planned, photographs, frames) for image in shot)
    return write_video(path, images, "mpeg4")


def recorded_shots(planned, photographs, prepare=lambda image: image):
    """The shots that tracking would store, a second each, and their people."""
    recorder = ShotRecorder(lambda image: image)
    for number, images in enumerate(pictures(planned, photographs, 2)):
        for half, image in enumerate(images):
            recorder.add(prepare(image), number + half / 2, number + 1, ends_shot=half == 1)
    return recorder.shots, [{who for who, *_ in shot.faces} for shot in planned]


def first_shots(planned):
    return [n for n, shot in enumerate(planned) if not n or shot.scene != planned[n - 1].scene]


def boundary_f(pairs):
    """Over pairs of true and found first shots. Only the very shot counts, and not the start."""
    true, found = ({(n, s) for n, p in enumerate(pairs) for s in p[side][1:]} for side in (0, 1))
    return 2 * len(true & found) / (len(true) + len(found))
