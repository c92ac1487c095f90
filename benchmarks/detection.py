"""Tracking on generated frames, with the searches on a device and by default. `device` runs it."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import cv2
import numpy as np

from fcluster_core.arrays import Floats, Image
from fcluster_core.runtime.limits import usable_cores
from fcluster_core.runtime.subprocesses import pool
from fcluster_core.settings import TrackingSettings
from fcluster_core.tubes.boxes import iou
from fcluster_core.tubes.pyramid import Pyramid
from fcluster_core.tubes.tracker import Sample, Tracker
from fcluster_core.tubes.yunet import YuNet

SHOT_S, SHOTS_PER_CORE = 6, 4
COMPARED, MIN_IOU, MIN_AGREEMENT = 20, 0.9, 0.95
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


def shot(seed: int) -> Iterator[Pyramid]:
    """Three faces of different sizes drift over a picture of 720 lines."""
    tints = np.random.default_rng(seed).integers(60, 160, (4, 6, 3), np.uint8)
    backdrop = cv2.resize(tints, (1280, 720))
    for n in range(round(SHOT_S * SETTINGS.follows_per_s)):
        image = backdrop.copy()
        for place, height in enumerate((50, 110, 200)):
            draw_face(image, np.array([150 + 400 * place + 2 * n, 250 + 20 * (seed % 8)]), height)
        yield Pyramid(image)


def track_shot(detector: YuNet, seed: int) -> None:
    tracker = Tracker(detector, SETTINGS)
    every = round(SETTINGS.follows_per_s / SETTINGS.searches_per_s)
    for n, picture in enumerate(shot(seed)):
        faces = None if n % every else detector.detect(picture, n // every % THOROUGH_EVERY == 0)
        tracker.update(Sample(n, n / SETTINGS.follows_per_s, picture, faces))


def times_real_time(detector: YuNet, cores: int) -> float:
    with pool.kept(), ThreadPoolExecutor(cores) as threads:
        for shots in (cores, cores * SHOTS_PER_CORE):  # The first round warms up.
            started = time.perf_counter()
            jobs = [partial(track_shot, detector, seed) for seed in range(shots)]
            list(threads.map(partial(pool.call, limit=cores), jobs))
    return shots * SHOT_S / (time.perf_counter() - started)


def agreement(default: YuNet, batched: YuNet) -> float:
    """The share of the default's faces that the other finds in the same picture.

    Tracks are not compared: on drawn faces, a difference in rounding soon makes them part ways.
    """
    matched = []
    for picture in (next(shot(seed)) for seed in range(COMPARED)):
        ours, theirs = (
            np.reshape([face.box for face in detector.detect(picture)], (-1, 4))
            for detector in (default, batched)
        )
        matched += list(iou(ours, theirs).max(axis=1, initial=0) >= MIN_IOU)
    print(f"Faces that both paths find: {sum(matched)} of {len(matched)}")
    return float(np.mean(matched))


def detection(model: bytes, device: str) -> bool:
    """Print both speeds, and return whether both paths find the same faces."""
    default, batched, cores = YuNet(model), YuNet(model, device=device), usable_cores()
    for title, detector in (("by default", default), (f"with batches on {device}", batched)):
        speed = times_real_time(detector, cores)
        print(f"Tracking {title}, on {cores} cores, without decoding: {speed:.0f}× real time")
    return agreement(default, batched) >= MIN_AGREEMENT
