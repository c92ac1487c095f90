"""Stage episodes with exact labels: photographs drift over a backdrop, and each shot is a cut."""

import csv
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass, fields
from itertools import count, cycle
from pathlib import Path

import av
import cv2
import numpy as np

from fcluster_core.arrays import Image

WIDTH, HEIGHT, RATE = 640, 360, 25
SHOT_FRAMES = 25
PLACES = 3
FACE_IN_PHOTOGRAPH = np.array([[10, 22], [82, 108]])
"""ORL's photographs are framed alike; these corners hold the face."""

Script = Sequence[Sequence[str]]
"""For each shot, the characters in it."""


@dataclass(frozen=True)
class LabelledBox:
    """A row of a truth file."""

    episode: str
    track: int
    frame: int
    x1: int
    y1: int
    x2: int
    y2: int
    character: str


class Stage:
    """Films scripts. A character shows their next photograph each time they appear."""

    def __init__(self, photographs: Mapping[str, Sequence[Image]], seed: int = 0) -> None:
        self.truth: list[LabelledBox] = []
        self._photographs = {name: cycle(images) for name, images in photographs.items()}
        self._random = np.random.default_rng(seed)
        self._tracks = count()

    def film(self, path: Path, script: Script, shot_frames: int = SHOT_FRAMES) -> Path:
        """Write an episode, and add a box on every third frame to `truth`."""
        path.parent.mkdir(parents=True, exist_ok=True)
        with av.open(path, "w") as container:
            stream = container.add_stream("mpeg4", rate=RATE, options={"qmin": "2", "qmax": "2"})
            assert isinstance(stream, av.VideoStream)
            encoder = stream.codec_context
            encoder.width, encoder.height, encoder.thread_count = WIDTH, HEIGHT, 1
            for shot, cast in enumerate(script):
                frames = range(shot * shot_frames, (shot + 1) * shot_frames)
                for image in self._shot(path.stem, frames, cast):
                    container.mux(stream.encode(av.VideoFrame.from_ndarray(image, format="rgb24")))
            container.mux(stream.encode())
        return path

    def write_truth(self, path: Path) -> Path:
        """Write the labels of everything filmed, for `fcluster evaluate`."""
        with path.open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows(
                [[f.name for f in fields(LabelledBox)], *map(astuple, self.truth)]
            )
        return path

    def _shot(self, episode: str, frames: range, cast: Sequence[str]) -> Iterator[Image]:
        random = self._random
        tints = random.integers(30, 200, (2, 3, 3), dtype=np.uint8)
        backdrop = cv2.resize(tints, (WIDTH, HEIGHT), interpolation=cv2.INTER_CUBIC)
        actors = []
        for name, place in zip(cast, random.permutation(PLACES)[: len(cast)], strict=True):
            start = np.array([place * WIDTH / PLACES + 30, random.uniform(60, 120)])
            drift, zoom = random.uniform(-20, 20, 2), random.uniform(1.2, 1.6)
            actors.append(
                (name, next(self._tracks), next(self._photographs[name]), start, drift, zoom)
            )
        for frame in frames:
            image = backdrop.copy()
            for name, track, photograph, start, drift, zoom in actors:
                corner = start + drift * (frame - frames.start) / len(frames)
                placing = np.column_stack([zoom * np.eye(2), corner])
                cv2.warpAffine(
                    photograph, placing, (WIDTH, HEIGHT), image, borderMode=cv2.BORDER_TRANSPARENT
                )
                if frame % 3 == 0:
                    x1, y1, x2, y2 = (round(v) for v in (corner + zoom * FACE_IN_PHOTOGRAPH).flat)
                    self.truth.append(LabelledBox(episode, track, frame, x1, y1, x2, y2, name))
            yield image


def random_script(cast: Sequence[str], shots: int, seed: int) -> Script:
    """Shots of one to three characters. The first of the cast appear most, as leads do."""
    random = np.random.default_rng(seed)
    billing = 1 / np.arange(2, len(cast) + 2)
    sizes = random.integers(1, min(PLACES, len(cast)) + 1, shots)
    return [
        random.choice(cast, n, replace=False, p=billing / billing.sum()).tolist() for n in sizes
    ]
