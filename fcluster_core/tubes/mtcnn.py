"""The MTCNN cascade (Zhang, Zhang, Li and Qiao, 2016), on ONNX Runtime and OpenCV."""

import numpy as np
from scipy.special import expit, logit

from fcluster_core.arrays import Floats
from fcluster_core.runtime.onnx import Session
from fcluster_core.tubes.boxes import is_contained, sides, square, suppress
from fcluster_core.tubes.detector import Face, Thresholds
from fcluster_core.tubes.pyramid import Pyramid

MIN_FACE_PX = 40
"""Half of this would take three times as long."""
CELL_PX, CELL_STRIDE_PX = 12, 2
PYRAMID_STEP = 0.709
PROPOSAL_SCORE, CANDIDATE_SCORE, FACE_SCORE = 0.6, 0.6, 0.6
"""The least score after each network. The published 0.7 of the last two loses profiles."""
SAME_CANDIDATE_IOU = 0.6
"""The published 0.7 has the later networks read each face more often, for no more faces."""
SAME_FACE_CONTAINMENT = 0.7
BATCH_PIXELS = 8 * 24 * 24
"""Larger batches fall out of the processor's cache, and take twice as long."""
_SURROUNDINGS = np.array([[-0.3, 0], [0.3, 0], [0, -0.25], [0, 0.25]])


class Mtcnn:
    """Finds faces whose longer side is at least `min_face_px`."""

    thresholds = Thresholds(follow=0.5, settled=0.95, sure=0.95, sure_if_large=0.85, clear=0.95)

    def __init__(self, min_face_px: int | None = None) -> None:
        # This loads torch, which a process that is only sent the detector does not need.
        from fcluster_core.tubes.mtcnn_graphs import load_network

        self._min_face_px = min_face_px or MIN_FACE_PX
        self._pnet, self._rnet, self._onet = map(load_network, ("pnet", "rnet", "onet"))

    def detect(self, picture: Pyramid, thorough: bool = True) -> list[Face]:
        """Find every face in the picture, the surest first."""
        boxes = self._propose(picture)
        if len(boxes):
            boxes = self._screen(picture, boxes)
        found = [face for face in self._read(picture, boxes) if face.score > FACE_SCORE]
        kept: list[Face] = []
        for face in sorted(found, key=lambda face: -face.score):
            if not is_contained(face.box, (other.box for other in kept), SAME_FACE_CONTAINMENT):
                kept.append(face)
        return kept

    def follow(self, picture: Pyramid, expected: Face) -> list[Face]:
        """Run the last network alone on the box, and around it if the face may have slipped off."""
        faces = self._read(picture, expected.box[None])
        if faces[0].score < self.thresholds.settled:
            nearby = expected.box + np.tile(_SURROUNDINGS * sides(expected.box), 2)
            faces += self._read(picture, np.vstack([nearby, faces[0].box]))
        return faces

    def _propose(self, picture: Pyramid) -> Floats:
        height, width = picture.image.shape[:2]
        scale = CELL_PX / self._min_face_px
        boxes, scores, offsets = [np.zeros((0, 4))], [np.zeros(0)], [np.zeros((0, 4))]
        while min(height, width) * scale >= CELL_PX:
            size = round(width * scale), round(height * scale)
            level = picture.resized(*size)
            odds, shifts = self._pnet.run(None, {"images": level[None]})
            rows, columns = np.nonzero(odds[0, 0] > logit(PROPOSAL_SCORE))
            corner = np.stack([columns, rows], axis=1) * CELL_STRIDE_PX
            cells = np.hstack([corner, corner + CELL_PX]) * np.tile(
                np.divide((width, height), size), 2
            )
            score = expit(odds[0, 0, rows, columns])
            kept = suppress(cells, score, 0.5)
            boxes.append(cells[kept])
            scores.append(score[kept])
            offsets.append(shifts[0, :, rows[kept], columns[kept]])
            scale *= PYRAMID_STEP
        return _best_shifted(np.vstack(boxes), np.hstack(scores), np.vstack(offsets))

    def _screen(self, picture: Pyramid, boxes: Floats) -> Floats:
        boxes, (odds, offsets) = _run(self._rnet, picture, boxes, 24)
        scores = expit(odds[:, 0])
        passed = scores > CANDIDATE_SCORE
        return _best_shifted(boxes[passed], scores[passed], offsets[passed])

    def _read(self, picture: Pyramid, boxes: Floats) -> list[Face]:
        if not len(boxes):
            return []
        boxes, (odds, offsets, points) = _run(self._onet, picture, boxes, 48)
        points = points.reshape(-1, 2, 5).transpose(0, 2, 1)
        landmarks = boxes[:, None, :2] + points * sides(boxes)[:, None]
        scores = expit(odds[:, 0].astype(np.float64)).tolist()
        return list(map(Face, _shifted(boxes, offsets), scores, landmarks))


def _run(
    network: Session, picture: Pyramid, boxes: Floats, size: int
) -> tuple[Floats, list[Floats]]:
    """Square the boxes, and return them with the network's outputs for their patches."""
    boxes = square(boxes)
    patches = np.stack([picture.patch(box, size) for box in boxes.tolist()])
    step = BATCH_PIXELS // size**2
    batches = [
        network.run(None, {"images": patches[start : start + step]})
        for start in range(0, len(patches), step)
    ]
    return boxes, [np.concatenate(output) for output in zip(*batches, strict=True)]


def _shifted(boxes: Floats, offsets: Floats) -> Floats:
    return boxes + offsets * np.tile(sides(boxes), 2)


def _best_shifted(boxes: Floats, scores: Floats, offsets: Floats) -> Floats:
    kept = suppress(boxes, scores, SAME_CANDIDATE_IOU)
    return _shifted(boxes[kept], offsets[kept])
