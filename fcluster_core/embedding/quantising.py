"""Writing a convolutional network as an ONNX model in 8-bit integers.

The graph is written from a trace in well under a second, where the stock exporter and quantiser
take ten.
"""

import operator
from dataclasses import dataclass, replace
from typing import Any, cast

import cv2
import numpy as np
import torch
from torch import fx, nn

from fcluster_core.arrays import Image
from fcluster_core.runtime.graph import Graph

HEADROOM = (0.9, 3.0)
"""The range of the first and of the last layer, as multiples of what the samples reach. In deeper
layers, faces give larger values than the samples do."""


@dataclass(frozen=True)
class _Value:
    """Bytes q in the graph, which stand for step · (q - zero)."""

    name: str
    step: float
    zero: int
    exact: str | None = None
    """The same values before rounding, where the graph has them."""

    @property
    def coding(self) -> tuple[np.ndarray, np.ndarray]:
        return np.array(self.step, np.float32), np.array(self.zero, np.uint8)


def calibration_images(count: int, size: int) -> Image:
    """Overlapping ellipses, which have edges at every scale as photographs do. Seeded."""
    random, images = np.random.default_rng(0), np.full((count, size, size, 3), 128, np.uint8)
    for image in images:
        for reach in np.geomspace(0.56 * size, 3, 60):
            centre, axes = random.integers(0, size, 2), reach * random.uniform(0.3, 1, 2)
            shape = centre.tolist(), axes.astype(int).tolist(), random.uniform(0, 180)
            colour = random.uniform(0, 200) + random.uniform(0, 55, 3)
            cv2.ellipse(image, *shape, 0, 360, colour.tolist(), -1)
    return np.stack([cv2.blur(image, (3, 3)) for image in images])


class _Ranges(fx.Interpreter):
    """Runs the float network, and notes each node's least and greatest value."""

    def __init__(self, module: fx.GraphModule) -> None:
        super().__init__(module)
        self.seen: dict[fx.Node, tuple[float, float]] = {}

    def run_node(self, n: fx.Node) -> Any:
        output = super().run_node(n)
        self.seen[n] = min(float(output.amin()), 0), max(float(output.amax()), 1e-6)
        return output


def quantised(layers: nn.Module, samples: Image) -> bytes:
    """A model of `layers`, which take (pixels - 128) / 128, and then the mean of each channel.

    `samples` (n, height, width, 3) show how large each layer's values get.
    """
    return _Writer(layers, samples).model


class _Writer:
    def __init__(self, layers: nn.Module, samples: Image) -> None:
        self._traced, self._graph = fx.symbolic_trace(layers), Graph()
        self._ranges = _Ranges(self._traced)
        with torch.no_grad():
            self._ranges.run((torch.from_numpy(samples).permute(0, 3, 1, 2).float() - 128) / 128)
        first, *nodes, _ = self._traced.graph.nodes
        self._room = dict(zip(nodes, np.linspace(*HEADROOM, len(nodes)).tolist(), strict=True))
        pixels = self._graph.add("Transpose", "images", perm=[0, 3, 1, 2])
        values = {first: _Value(pixels, 1 / 128, 128)}
        for node in nodes:
            values[node] = last = self._write(node, [values[n] for n in node.all_input_nodes])
        means = self._graph.add("Flatten", self._graph.add("GlobalAveragePool", self._floats(last)))
        self.model = self._graph.model([means])

    def _write(self, node: fx.Node, inputs: list[_Value]) -> _Value:
        x = inputs[0]
        match self._operation(node):
            case nn.Conv2d() as layer:
                return self._convolve(layer, x, self._coding(node))
            case nn.ReLU() | nn.Identity():  # the coding before a ReLU has no negative values
                return x
            case nn.MaxPool2d(kernel_size=size, stride=stride):
                shape = {"kernel_shape": [size] * 2, "strides": [stride] * 2}
                return _Value(self._graph.add("MaxPool", x.name, **shape), x.step, x.zero)
            case operator.mul:
                return _Value(x.name, x.step * cast("float", node.args[1]), x.zero)
            case operator.add:  # in floats, or each residual block would add its own rounding
                y, total = self._coding(node), self._graph.add("Add", *map(self._floats, inputs))
                total = total if y.zero else self._graph.add("Relu", total)
                name = self._graph.add("QuantizeLinear", total, *y.coding)
                return replace(y, name=name, exact=total)
            case torch.cat:
                y = _Value("", max(value.step for value in inputs), x.zero)
                coded = (part for value in inputs for part in (value.name, *value.coding))
                name = self._graph.add(
                    "QLinearConcat", *y.coding, *coded, axis=1, domain="com.microsoft"
                )
                return replace(y, name=name)
        raise NotImplementedError(node.format_node())

    def _convolve(self, layer: nn.Conv2d, x: _Value, y: _Value) -> _Value:
        weight, bias = (values.detach().numpy() for values in layer.parameters())
        # AVX2 adds two products in 16 bits. After a ReLU, bytes are seldom large enough to overflow
        # that. Pixels often are, so their weights get 7 bits.
        steps = np.maximum(abs(weight).max(axis=(1, 2, 3)) / (63 if x.zero else 127), 1e-6)
        levels = np.round(weight / steps[:, None, None, None]).astype(np.int8)
        name = self._graph.add(
            "QLinearConv",
            *(x.name, *x.coding, levels, steps, np.zeros(len(steps), np.int8), *y.coding),
            np.round(bias / (steps * x.step)).astype(np.int32),
            strides=layer.stride,
            pads=layer.padding * 2,
        )
        return replace(y, name=name)

    def _coding(self, node: fx.Node) -> _Value:
        """Spread the bytes over what is left of a node's range after any ReLU."""
        user = next(iter(node.users))
        if isinstance(self._operation(user), nn.ReLU | nn.Identity):
            return self._coding(user)
        low, high = self._ranges.seen[node]
        return _Value("", self._room[node] * (high - low) / 255, round(255 * low / (low - high)))

    def _floats(self, x: _Value) -> str:
        return x.exact or self._graph.add("DequantizeLinear", x.name, *x.coding)

    def _operation(self, node: fx.Node) -> object:
        is_layer = node.op == "call_module"
        return self._traced.get_submodule(str(node.target)) if is_layer else node.target
