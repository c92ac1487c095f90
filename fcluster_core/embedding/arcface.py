"""ArcFace-style networks as ONNX files: a face of 112×112, aligned by five points, in."""

from collections.abc import Callable, Iterable, Sequence
from itertools import takewhile

import numpy as np
import onnx
import torch
from torch import nn

from fcluster_core.arrays import Floats, Image, unit
from fcluster_core.embedding.alignment import ARCFACE_PX, five_point_face, is_mirrored, well_lit
from fcluster_core.embedding.embedded import Embedded
from fcluster_core.embedding.embedder import Trainable
from fcluster_core.embedding.faceless import Faceless, faceless_pictures
from fcluster_core.embedding.scale import Scale
from fcluster_core.errors import WeightsError
from fcluster_core.runtime.cores import map_ahead
from fcluster_core.runtime.onnx import Session
from fcluster_core.settings import Depth
from fcluster_core.tubes.crops import Crop

_TAKES = f"take one float32 input of shape (n, 3, {ARCFACE_PX}, {ARCFACE_PX})"


class ArcFace:
    """Runs on the CPU. The network stays as it is, and adaptation trains a linear head on it."""

    prior = Scale(same_distance=0.35, stranger_distance=0.95)
    batch_size = 16

    def __init__(self, model: bytes, device: torch.device, takes_levels: bool = False) -> None:
        """`takes_levels` says that the network wants RGB from 0 to 255, and not from -1 to 1."""
        self._device = device
        try:
            self._session = Session(model)
            self._takes_levels = takes_levels or _scales_its_input(model)
        except Exception as error:  # ONNX Runtime's errors have no common base of their own
            raise WeightsError("they are not a whole ONNX model in one file") from error
        try:
            outputs = np.array(list(map_ahead(self._run, faceless_pictures(ARCFACE_PX))))
        except Exception as error:
            raise WeightsError(f"the network does not {_TAKES}") from error
        if not np.isfinite(outputs).all() or not np.ptp(outputs, axis=0).any():
            raise WeightsError("the network does not tell pictures apart")
        self.embedding_size = outputs.shape[1]
        self._faceless = Faceless(outputs)

    def embed(self, crops: Sequence[Crop]) -> Embedded:
        """Describe one batch of crops."""

        def describe(crop: Crop) -> Floats:
            face = well_lit(five_point_face(crop, ARCFACE_PX))
            return self._run(face[:, ::-1] if is_mirrored(crop) else face)

        embeddings = unit(np.array(list(map_ahead(describe, crops))))
        return Embedded(embeddings, embeddings[:, :0], self._faceless.quality(embeddings))

    def comparable(self, embeddings: Floats) -> Floats:
        """Shrink the faceless directions."""
        return self._faceless.removed_from(embeddings)

    def trainable(
        self, depth: Depth, stored: Embedded, crops: Callable[[], Iterable[Sequence[Crop]]]
    ) -> Trainable:
        """A linear head that starts as the identity."""
        head = nn.Linear(self.embedding_size, self.embedding_size, bias=False)
        nn.init.eye_(head.weight)
        inputs = torch.from_numpy(self.comparable(stored.embeddings))
        return Trainable(head.to(self._device), inputs.to(self._device))

    def _run(self, face: Image) -> Floats:
        """One face at a time, because many published files fix their batch size at 1."""
        planes = face.transpose(2, 0, 1)[None].astype(np.float32, order="C")
        scaled = planes if self._takes_levels else planes / 127.5 - 1
        (only_input,) = self._session.get_inputs()
        return np.asarray(self._session.run(None, {only_input.name: scaled})[0], np.float32).ravel()


def _scales_its_input(model: bytes) -> bool:
    """Networks that were converted from MXNet subtract the mean level before their first layer."""
    first = takewhile(lambda node: node.op_type != "Conv", onnx.load_from_string(model).graph.node)
    return any(node.op_type == "Sub" for node in first)
