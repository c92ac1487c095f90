"""FaceNet: an Inception-ResNet-v1, with its batch norms folded in."""

import copy
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import cast

import numpy as np
import torch
from torch import nn
from torch.nn.functional import normalize
from torch.nn.utils.fusion import fuse_linear_bn_eval

from fcluster_core.arrays import Floats, Image
from fcluster_core.embedding.alignment import is_mirrored, upright_face, well_lit
from fcluster_core.embedding.embedded import Embedded
from fcluster_core.embedding.embedder import Trainable
from fcluster_core.embedding.faceless import Faceless, faceless_pictures
from fcluster_core.embedding.inception import Convolution, inception_resnet
from fcluster_core.embedding.scale import Scale
from fcluster_core.errors import WeightsError
from fcluster_core.io.cache import built
from fcluster_core.runtime.cores import map_ahead
from fcluster_core.runtime.device import BatchSize, mixed_precision, on_device_if_it_fits
from fcluster_core.settings import Depth
from fcluster_core.tubes.crops import Crop

INPUT_PX = 160
SEEN_PX = 157
"""The network's strides drop whatever comes of the rows and columns after these."""
MARGIN = 1.25
CPU_BATCH, GPU_BATCH, BATCH_STEP = 16, 512, 4
CPU_CROPS = 256
"""The crops of one call. Cores fall idle at the end of each call, so calls should be few."""
INTEGER_COSINE = 0.99
"""Weights whose integer results stray further than this from the true ones stay in floats."""
_FIRST_TRAINED = {"last-block": "block8", "last-stage": "repeat_3", "all": "conv2d_1a"}


class _Pixels(nn.Module):
    """From uint8 (n, height, width, 3) to the network's scale, leaving channels last in memory."""

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        return (images.permute(0, 3, 1, 2).float() - 127.5) / 128


def network_input(crops: Sequence[Crop]) -> Image:
    """Faces (n, 160, 160, 3)."""

    def face(crop: Crop) -> Image:
        return well_lit(upright_face(crop, INPUT_PX, MARGIN, is_mirrored(crop)))

    return np.stack(list(map_ahead(face, crops)))


class FaceNet:
    """Unit embeddings of 512 numbers. Given its weights' SHA-256, it uses the machine's cache."""

    prior = Scale(same_distance=0.33, stranger_distance=0.9)
    embedding_size = 512

    def __init__(
        self, state: Mapping[str, torch.Tensor], device: torch.device, sha256: str | None = None
    ) -> None:
        with torch.device("meta"):  # Drawing random weights would take a third of a second.
            model = nn.ModuleDict(inception_resnet()).eval()
        own = {key: values for key, values in state.items() if not key.startswith("logits.")}
        try:
            model.load_state_dict(own, assign=True)
        except RuntimeError as error:
            raise WeightsError("they are not weights of FaceNet (InceptionResnetV1)") from error
        for module in model.float().modules():
            if isinstance(module, Convolution):
                module.fold_norm()
        *body, (_, linear), (_, norm) = model.named_children()
        self._names = ["pixels", *(name for name, _ in body)]
        last_layer = fuse_linear_bn_eval(cast("nn.Linear", linear), cast("nn.BatchNorm1d", norm))
        self._layers = nn.Sequential(
            _Pixels(), *(layer for _, layer in body), nn.Flatten(), last_layer
        )
        self._layers.to(device=device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._device, self._sha256 = device, sha256
        self.batch_size = CPU_CROPS if device.type == "cpu" else GPU_BATCH
        self._batch = BatchSize(CPU_BATCH if device.type == "cpu" else GPU_BATCH)

    def embed(self, crops: Sequence[Crop]) -> Embedded:
        """Describe one batch of crops."""
        embeddings, features = self._describe(network_input(crops))
        return Embedded(embeddings, features, self._faceless.quality(embeddings))

    def comparable(self, embeddings: Floats) -> Floats:
        """Shrink the faceless directions."""
        return self._faceless.removed_from(embeddings)

    @torch.no_grad()
    def trainable(
        self, depth: Depth, stored: Embedded, crops: Callable[[], Iterable[Sequence[Crop]]]
    ) -> Trainable:
        """The last layer trains on stored features; anything deeper needs the crops again."""
        if depth not in _FIRST_TRAINED:
            start, inputs = -1, torch.from_numpy(stored.features)
        else:
            start = 0 if depth == "all" else self._names.index(_FIRST_TRAINED[depth])
            inputs = torch.cat(
                [self._through(self._layers[:start], network_input(some)).cpu() for some in crops()]
            )
        network = copy.deepcopy(self._layers[start:])
        shrink = torch.from_numpy(self._faceless.matrix).to(self._device)
        for values in network[-1].parameters():
            values.copy_(shrink @ values)
        return Trainable(network.requires_grad_(), on_device_if_it_fits(inputs, self._device))

    @cached_property
    def _integers(self) -> Callable[[Image], Floats] | None:
        """On a CPU, all but the last layer in 8 bits, if that is accurate enough for these
        weights."""
        if self._device.type != "cpu":
            return None
        from fcluster_core.embedding.integer import IntegerNetwork

        model = self._built("integers", self._quantised)
        return IntegerNetwork(model) if model else None

    @torch.no_grad()
    def _quantised(self) -> bytes:
        """Empty if it is not accurate enough."""
        from fcluster_core.embedding.integer import IntegerNetwork
        from fcluster_core.embedding.quantising import calibration_images, quantised

        samples, unseen = np.split(calibration_images(12, INPUT_PX), [8])
        model = quantised(self._layers[1:-3], samples)
        rounded = self._layers[-1](torch.from_numpy(IntegerNetwork(model)(unseen)))
        cosines = torch.cosine_similarity(rounded, self._layers(torch.from_numpy(unseen)))
        return model if cosines.mean() >= INTEGER_COSINE else b""

    @cached_property
    def _faceless(self) -> Faceless:
        def outputs() -> bytes:
            return self._describe(faceless_pictures(INPUT_PX))[0].tobytes()

        numbers = np.frombuffer(self._built("faceless", outputs), np.float32)
        return Faceless(numbers.reshape(-1, self.embedding_size))

    def _built(self, what: str, build: Callable[[], bytes]) -> bytes:
        if not self._sha256 or self._device.type != "cpu":
            return build()
        return built(f"{self._sha256}-{torch.backends.cpu.get_cpu_capability()}.{what}", build)

    @torch.no_grad()
    def _describe(self, faces: Image) -> tuple[Floats, Floats]:
        """Unit embeddings, and the last layer's input."""
        if self._integers:
            features = torch.from_numpy(self._integers(faces[:, :SEEN_PX, :SEEN_PX]))
        else:
            features = self._through(self._layers[:-1], faces).float()
        return normalize(self._layers[-1](features)).cpu().numpy(), features.half().cpu().numpy()

    def _through(self, layers: nn.Module, faces: Image) -> torch.Tensor:
        images = torch.from_numpy(faces)

        def in_batches(size: int) -> torch.Tensor:
            # Kernels are compiled and kept for every batch size, so sizes are multiples of one.
            spare = -len(images) % min(size, BATCH_STEP)
            padded = torch.cat([images, images.new_zeros(spare, *images.shape[1:])])
            with mixed_precision(self._device):
                outputs = [layers(batch.to(self._device)) for batch in torch.split(padded, size)]
            return torch.cat(outputs)[: len(images)]

        return self._batch.fit(in_batches)
