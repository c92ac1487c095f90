"""YuNet's network on torch, in batches: the path for a GPU."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import onnx
import torch
from onnx import NodeProto, helper, numpy_helper
from torch.nn import functional

from fcluster_core.arrays import Floats, Image
from fcluster_core.runtime.batching import Batcher

BATCH_PIXELS, MAX_BATCH = 2**20, 8


class BatchedNetwork:
    """Pictures of one size that wait at the same moment go through the network together."""

    def __init__(self, model: bytes, device: str) -> None:
        graph, self._device = onnx.load_from_string(model).graph, device
        self._weights = {
            tensor.name: torch.tensor(numpy_helper.to_array(tensor), device=device)
            for tensor in graph.initializer
        }
        self._layers = [(_layer(node), [*node.input], node.output[0]) for node in graph.node]
        self._last_reader = {name: output for _, inputs, output in self._layers for name in inputs}
        self._outputs = [output.name for output in graph.output]
        self._batcher = Batcher(self._run)

    def __call__(self, image: Image) -> Floats:
        """The outputs (16, cells) for an RGB picture. Threads may call this at once."""
        return self._batcher(image)

    @torch.no_grad()
    def _run(self, images: Image) -> Floats:
        # A GPU chooses its kernels by the batch's size, and they round differently. So each size of
        # picture has one size of batch, and a result does not depend on what else was waiting.
        size = min(max(BATCH_PIXELS // images[0, ..., 0].size, 1), MAX_BATCH)
        padded = np.concatenate([images, np.zeros_like(images[:1]).repeat(-len(images) % size, 0)])
        batches = torch.split(torch.from_numpy(padded).to(self._device), size)
        return torch.cat([*map(self._forward, batches)])[: len(images)].cpu().numpy()

    def _forward(self, images: torch.Tensor) -> torch.Tensor:
        values = self._weights | {"input": images.flip(3).permute(0, 3, 1, 2).float()}
        for layer, inputs, output in self._layers:
            values[output] = layer(*(values[name] for name in inputs))
            for name in inputs:
                if self._last_reader[name] == output:
                    del values[name]
        return torch.cat([values[name].flatten(2) for name in self._outputs], dim=2)


def _layer(node: NodeProto) -> Callable[..., torch.Tensor]:
    options: dict[str, Any] = {a.name: helper.get_attribute_value(a) for a in node.attribute}
    match node.op_type:
        case "Conv":
            stride, padding = options.get("strides", 1), options["pads"][:2]
            return partial(
                functional.conv2d, stride=stride, padding=padding, groups=options["group"]
            )
        case "MaxPool":
            return partial(
                functional.max_pool2d,
                kernel_size=options["kernel_shape"],
                stride=options["strides"],
            )
        case "Resize":  # In YuNet, each one doubles the picture.
            return lambda x, *_: functional.interpolate(x, scale_factor=2)
        case "Relu":
            return torch.relu
        case "Add":
            return torch.add
    raise NotImplementedError(node.op_type)
