"""Tracking on generated frames, with the searches on a device and by default. `device` runs it."""

import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import cv2
import numpy as np

from fcluster_core.arrays import Floats, Image
from fcluster_core.runtime.limits import usable_cores
from fcluster_core.runtime.subprocesses import pool
from fcluster_core.settings import TrackingSettings
from fcluster_core.tubes.boxes import paired_iou
from fcluster_core.tubes.pyramid import Pyramid
from fcluster_core.tubes.tracker import Sample, Tracker
from fcluster_core.tubes.yunet import YuNet

SHOT_S, SHOTS_PER_CORE, MIN_IOU = 6, 4, 0.9
THOROUGH_EVERY = 4
"""As in `tubes.tracking`, which needs PyAV."""
SETTINGS = TrackingSettings()


def draw_face(image: Image, middle: Floats, height: float) -> None:
    def oval(x: float, y: float, across: float, down: float, colour: tuple[int, ...]) -> None:
        centre, radii = middle + height * np.array([x, y]), height * np.array([across, down])
        shape = centre.astype(int).tolist(), radii.round().astype(int).tolist()
        cv2.ellipse(image, *shape, 0, 0, 360, colour, cv2.FILLED, cv2.LINE_AA)

    oval(0, 0.95, 0.8, 0.45, (40, 50, 110))
    oval(0, -0.15, 0.45, 0.5, (50, 35, 25))
    oval(0, 0, 0.38, 0.5, (215, 165, 135))
    for side in (-0.16, 0.16):
        oval(side, -0.18, 0.1, 0.02, (70, 45, 35))
        oval(side, -0.09, 0.08, 0.035, (230, 220, 215))
        oval(side, -0.09, 0.035, 0.035, (40, 30, 25))
    oval(0, 0.11, 0.07, 0.03, (165, 115, 95))
    oval(0, 0.26, 0.13, 0.035, (160, 75, 75))


def track_shot(detector: YuNet, seed: int) -> Floats:
    """Three faces of different sizes drift over a picture of 720 lines. Returns all their boxes."""
    random, tracker = np.random.default_rng(seed), Tracker(detector, SETTINGS)
    backdrop = cv2.resize(random.integers(60, 160, (4, 6, 3), np.uint8), (1280, 720))
    tracks, every = [], round(SETTINGS.follows_per_s / SETTINGS.searches_per_s)
    for n in range(round(SHOT_S * SETTINGS.follows_per_s)):
        image = backdrop.copy()
        for place, height in enumerate((50, 110, 200)):
            draw_face(image, np.array([150 + 400 * place + 2 * n, 250 + 20 * (seed % 8)]), height)
        picture, thorough = Pyramid(image), n // every % THOROUGH_EVERY == 0
        faces = None if n % every else detector.detect(picture, thorough)
        tracks += tracker.update(Sample(n, n / SETTINGS.follows_per_s, picture, faces))
    boxes = np.array([box for track in tracks + tracker.finish() for box in track.boxes.values()])
    return boxes[np.argsort(boxes[:, 0])]


def detection(model: bytes, device: str) -> bool:
    """Print both speeds, and return whether both paths found the same boxes."""
    cores, found = usable_cores(), []
    with pool.kept(), ThreadPoolExecutor(cores) as threads:
        for title, where in (("by default", None), (f"with batches on {device}", device)):
            track = partial(track_shot, YuNet(model, device=where))
            for shots in (cores, cores * SHOTS_PER_CORE):  # The first round warms up.
                started = time.perf_counter()
                jobs = [partial(track, seed) for seed in range(shots)]
                boxes = list(threads.map(partial(pool.call, limit=cores), jobs))
            speed = shots * SHOT_S / (time.perf_counter() - started)
            print(f"Tracking {title}, on {cores} cores, without decoding: {speed:.0f}× real time")
            found.append(np.concatenate(boxes))
    overlap = paired_iou(*found).min() if len(found[0]) == len(found[1]) else 0
    print(f"Boxes: {len(found[0])} and {len(found[1])}, with a least overlap of {overlap:.3f}")
    return bool(overlap >= MIN_IOU)
