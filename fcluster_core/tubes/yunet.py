"""YuNet (Wu, Peng and Yu, 2023), on ONNX Runtime.

A search of the whole picture only proposes faces. Each is then read from a small patch in which it
is upright and of one size, so that its score and landmarks depend on neither its size nor its tilt.
"""

import hashlib
from collections.abc import Callable
from functools import lru_cache, partial

import cv2
import numpy as np
from scipy.special import expit, logit

from fcluster_core.arrays import Floats, Image, Ints
from fcluster_core.io.cache import built
from fcluster_core.runtime.onnx import Session
from fcluster_core.runtime.subprocesses import Callback
from fcluster_core.tubes.boxes import centre, is_contained, sides, suppress
from fcluster_core.tubes.detector import Face, Thresholds, head_axes, is_lying, tilt
from fcluster_core.tubes.exposure import brightened
from fcluster_core.tubes.pyramid import Pyramid

MIN_FACE_PX = 20
STRIDES = (8, 16, 32)
PROPOSAL_SCORE, FACE_SCORE, LYING_FACE_SCORE = 0.35, 0.7, 0.8
"""Few heads lie down, so it takes a higher score to believe in one."""
SMALLEST_PX = 10
"""The network begins to see faces at this size. It finds them reliably at twice that."""
SIZE_SLACK = 0.8
"""Boxes vary, so a face of the smallest size that is wanted may measure this share of it."""
OVERVIEW_PX = 180
"""The shorter side of the picture in which very large and lying faces are searched for."""
CLOSE_UP = 0.15
"""A shot is a close-up if every face has this share of the picture's height."""
NEAR_PATCH, WIDE_PATCH = (96, 48), (128, 32)
"""A patch's side, and the face's size in it. The first reads a face best, and the second finds one
that has moved."""
BRIGHT_LEVEL = 160
UPRIGHT = np.radians(20)
"""A patch is not turned for a smaller tilt than this, which the network reads as well."""
SAME_FACE_IOU, SAME_FACE_CONTAINMENT = 0.3, 0.7

_Network = Callable[[Image, float], tuple[Ints, Floats]]
"""From a picture and a least score to `_likely_cells`."""


class YuNet:
    """Finds faces whose longer side is at least `min_face_px`.

    With one of torch's devices, whole pictures are searched on that. Patches stay on the CPU, since
    each depends on the last, and is too small to be worth the trip.
    """

    thresholds = Thresholds(follow=0.4, settled=0.55, sure=0.8, sure_if_large=0.8, clear=0.85)

    def __init__(
        self, model: bytes, min_face_px: int | None = None, device: str | None = None
    ) -> None:
        model = built(f"{hashlib.sha256(model).hexdigest()}.merged", partial(_merged, model))
        self._for_patches: _Network = partial(_likely_cells, partial(_on_cpu, Session(model)))
        self._for_pictures: _Network = self._for_patches
        if device:
            from fcluster_core.tubes.yunet_batched import BatchedNetwork

            self._for_pictures = Callback(partial(_likely_cells, BatchedNetwork(model, device)))
        self._min_face_px = min_face_px or MIN_FACE_PX

    def detect(self, picture: Pyramid, thorough: bool = True) -> list[Face]:
        """Search ever more finely, as far as the faces found so far suggest. The surest is first.

        Only a thorough search looks for lying heads, for small faces behind a close-up, and at the
        finest scale.
        """
        height = min(picture.image.shape[:2])
        overview, scale = min(1.0, OVERVIEW_PX / height), min(1.0, SMALLEST_PX / self._min_face_px)
        turns = (0, 1, -1) if thorough else (0,)
        faces = self._confirm(
            picture, [f for n in turns for f in self._search(picture, overview, n)]
        )
        if scale > overview and (thorough or _smallest_px(faces) < CLOSE_UP * height):
            faces = self._confirm(picture, self._search(picture, scale, 0), faces)
        if scale < 1 and thorough and _smallest_px(faces) * scale < 2 * SMALLEST_PX:
            faces = self._confirm(picture, self._search(picture, min(1.0, 2 * scale), 0), faces)
        return faces

    def follow(self, picture: Pyramid, expected: Face) -> list[Face]:
        """Read the faces in a patch around the expected one, and in a wider one if it has gone."""
        faces = self._in_patch(picture, expected, *NEAR_PATCH)
        if any(face.score >= FACE_SCORE and _lies_on(face, [expected]) for face in faces):
            return faces
        return faces + self._in_patch(picture, expected, *WIDE_PATCH)

    def _in_patch(self, picture: Pyramid, expected: Face, side_px: int, face_px: int) -> list[Face]:
        angle = tilt(expected.landmarks)
        zoom = max(float(sides(expected.box).max()), 1.0) / face_px
        axes = zoom * head_axes(angle if abs(angle) > UPRIGHT else 0)
        origin = centre(expected.box) - axes.sum(axis=1) * side_px / 2
        patch = picture.view(axes, origin, (side_px, side_px))
        return _read(self._for_patches, patch, axes, origin, PROPOSAL_SCORE)

    def _search(self, picture: Pyramid, scale: float, quarter_turns: int) -> list[Face]:
        size = np.array(picture.image.shape[1::-1])
        shrunk = picture.resized(*np.maximum(1, np.round(size * scale)).astype(int).tolist())
        turned = np.rot90(shrunk, -quarter_turns)
        axes = head_axes(quarter_turns * np.pi / 2) / scale
        origin = size / 2 - axes @ turned.shape[1::-1] / 2
        least = FACE_SCORE if quarter_turns else PROPOSAL_SCORE
        return _read(self._for_pictures, turned, axes, origin, least)

    def _confirm(
        self, picture: Pyramid, proposals: list[Face], known: list[Face] | None = None
    ) -> list[Face]:
        """Add to the `known` faces those proposals that hold when each is read from its patch."""
        faces = list(known or [])
        for proposal in sorted(proposals, key=lambda face: -face.score):
            if _lies_on(proposal, faces):
                continue
            readings = [f for f in self.follow(picture, proposal) if _lies_on(f, [proposal])]
            face = max(readings, key=lambda face: face.score, default=None)
            if face and not _lies_on(face, faces) and self._is_wanted(face):
                faces.append(face)
        return sorted(faces, key=lambda face: -face.score)

    def _is_wanted(self, face: Face) -> bool:
        least = LYING_FACE_SCORE if is_lying(face.landmarks) else FACE_SCORE
        return face.score >= least and sides(face.box).max() >= SIZE_SLACK * self._min_face_px


def _merged(model: bytes) -> bytes:
    from fcluster_core.tubes.yunet_graph import (
        with_merged_heads,
    )  # The package onnx is slow to load.

    return with_merged_heads(model, STRIDES)


def _read(
    network: _Network, image: Image, axes: Floats, origin: Floats, least: float
) -> list[Face]:
    """The faces in a view, whose point p lies at `origin + axes @ p` in the picture."""
    below, beside = (-side % STRIDES[-1] for side in image.shape[:2])
    padded = image
    if below or beside:
        padded = cv2.copyMakeBorder(image, 0, below, 0, beside, cv2.BORDER_CONSTANT)
    found, outputs = network(brightened(padded, image, BRIGHT_LEVEL), least)
    if not len(found):
        return []
    cells = _cells(*padded.shape[:2])[found]
    corners, strides, scores = cells[:, :2], cells[:, 2:], _scores(outputs)
    centres, sizes = strides * (corners + outputs[:, 2:4]), strides * np.exp(outputs[:, 4:6])
    faces = []
    boxes = np.concatenate([centres - sizes / 2, centres + sizes / 2], axis=1)
    for i in suppress(boxes, scores, SAME_FACE_IOU):
        points = strides[i] * (corners[i] + outputs[i, 6:].reshape(5, 2))
        middle, landmarks = origin + axes @ centres[i], origin + points @ axes.T
        half = sizes[i] * np.hypot(*axes[0]) / 2
        half = np.sort(half)[:: -1 if is_lying(landmarks) else 1]
        box = np.concatenate([middle - half, middle + half])
        faces.append(Face(box, float(scores[i]), landmarks))
    return faces


def _on_cpu(session: Session, image: Image) -> Floats:
    bgr = np.array(cv2.split(image)[::-1], np.float32)
    outputs = session.run(None, {"input": bgr[None]})
    return np.concatenate([cells.reshape(cells.shape[1], -1) for cells in outputs], axis=1)


def _likely_cells(
    network: Callable[[Image], Floats], image: Image, least: float
) -> tuple[Ints, Floats]:
    """The numbers of the cells that reach the least score, and their outputs (n, 16).

    The outputs are the logits of a face and of an object, the box's centre, the logarithms of its
    sides, and the landmarks.
    """
    outputs = network(image).T
    found = np.flatnonzero(outputs[:, 1] >= logit(least**2))  # The others cannot reach it.
    found = found[_scores(outputs[found]) >= least]
    return found, outputs[found]


def _scores(outputs: Floats) -> Floats:
    return np.sqrt(expit(outputs[:, 0]) * expit(outputs[:, 1]))


@lru_cache(maxsize=16)
def _cells(height: int, width: int) -> Floats:
    """The column, row and stride of each of the network's outputs."""
    return np.array(
        [(x, y, s) for s in STRIDES for y in range(height // s) for x in range(width // s)], float
    )


def _smallest_px(faces: list[Face]) -> float:
    return min((float(sides(face.box).max()) for face in faces), default=0)


def _lies_on(face: Face, others: list[Face]) -> bool:
    return is_contained(face.box, (other.box for other in others), SAME_FACE_CONTAINMENT)
