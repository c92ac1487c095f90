"""MTCNN's three networks as ONNX Runtime sessions, from the weights in facenet-pytorch's wheel.

The graphs are written out by hand: that takes milliseconds, where torch's exporter takes seconds.
"""

from importlib.metadata import distribution
from pathlib import Path

import numpy as np
from onnx import TensorProto

from fcluster_core.arrays import Floats
from fcluster_core.runtime.checkpoints import load_checkpoint
from fcluster_core.runtime.graph import Graph
from fcluster_core.runtime.onnx import Session

_POOLS = {"pnet": (2, None, None), "rnet": (3, 3, None), "onet": (3, 3, 2, None)}
"""For each convolution of a network, the size of the max-pool after it."""
_HEADS = {
    "pnet": ("conv4_1", "conv4_2"),
    "rnet": ("dense5_1", "dense5_2"),
    "onet": ("dense6_1", "dense6_2", "dense6_3"),
}


class _Graph(Graph):
    def pool(self, x: str, size: int) -> str:
        return self.add("MaxPool", x, kernel_shape=[size, size], strides=[2, 2], ceil_mode=1)

    def prelu(self, x: str, slopes: Floats) -> str:
        """PReLU as slope·x + (1 - slope)·relu(x), with the products as depthwise convolutions.

        ONNX Runtime's own operator leaves its blocked memory layout, which doubles the cost.
        """
        slopes = slopes[:, None, None, None]
        linear = self.add("Conv", x, slopes, group=len(slopes))
        bent = self.add("Conv", self.add("Relu", x), 1 - slopes, group=len(slopes))
        return self.add("Add", linear, bent)

    def pooled_layer(self, x: str, weight: Floats, bias: Floats, slopes: Floats, size: int) -> str:
        """Convolution, PReLU and max-pool, with the PReLU moved behind the pool.

        There it has a quarter of the work. PReLU is the larger of x and slope·x (the smaller,
        for a slope above 1). The pool of slope·x follows from that of x unless the slope is
        negative, so those channels get a negated twin.
        """
        twins = np.flatnonzero(slopes < 0)
        weight, bias = (
            np.concatenate([weight, -weight[twins]]),
            np.concatenate([bias, -bias[twins]]),
        )
        x = self.add("Conv", x, _padded(weight, 0), _padded(bias, 0))
        x = self.pool(x, size)
        plain = np.eye(len(slopes), len(weight), dtype=np.float32)
        sloped = plain * np.maximum(slopes, 0)[:, None]
        sloped[twins, len(slopes) + np.arange(len(twins))] = -slopes[twins]
        sign = _padded(np.where(slopes > 1, -1, 1).astype(np.float32), 0)[:, None, None, None]
        plain, sloped = (_padded(mix, 0, 1)[..., None, None] for mix in (plain, sloped))
        excess = self.add("Relu", self.add("Conv", x, sign * (plain - sloped)))
        excess = self.add("Conv", excess, sign, group=len(sign))
        return self.add("Add", self.add("Conv", x, sloped), excess)


def _padded(weight: Floats, *axes: int) -> Floats:
    """Add zero channels up to a multiple of 4, which the blocked layout needs."""
    padding = [(0, 0)] * weight.ndim
    for axis in axes:
        padding[axis] = (0, -weight.shape[axis] % 4)
    return np.pad(weight, padding)


def load_network(name: str) -> Session:
    """Build `pnet`, `rnet` or `onet`.

    The input `images` is uint8 RGB, (n, height, width, 3). The outputs are the log-odds of a face,
    the box's offsets and, from `onet`, the landmarks. Each is (n, values), or from `pnet` a map
    (n, values, rows, columns).
    """
    path = distribution("facenet-pytorch").locate_file(f"facenet_pytorch/data/{name}.pt")
    state = {
        key: value.numpy() for key, value in load_checkpoint(Path(str(path)).read_bytes()).items()
    }
    graph = _Graph()
    x = graph.add("Cast", graph.add("Transpose", "images", perm=[0, 3, 1, 2]), to=TensorProto.FLOAT)

    for layer, pool in enumerate(_POOLS[name], start=1):
        weight, bias = state[f"conv{layer}.weight"], state[f"conv{layer}.bias"]
        if layer == 1:  # takes in the scaling of pixels, (x - 127.5) / 128
            weight, bias = weight / 128, bias - weight.sum((1, 2, 3)) * (127.5 / 128)
        slopes = state[f"prelu{layer}.weight"]
        if name == "pnet" and pool:  # the one layer that sees every pixel of every picture
            x = graph.pooled_layer(x, weight, bias, slopes, pool)
        else:
            x = graph.prelu(
                graph.add("Conv", x, weight if layer == 1 else _padded(weight, 1), bias), slopes
            )
            x = graph.pool(x, pool) if pool else x

    if name != "pnet":  # the dense layer reads its 3×3 input by column, row and channel
        layer += 1
        weight = state[f"dense{layer}.weight"]
        weight = weight.reshape(len(weight), 3, 3, -1).transpose(0, 3, 2, 1)
        x = graph.add("Flatten", x)
        x = graph.add(
            "Gemm", x, weight.reshape(len(weight), -1), state[f"dense{layer}.bias"], transB=1
        )
        x = graph.add("PRelu", x, state[f"prelu{layer}.weight"])

    outputs: list[str] = []
    for head in _HEADS[name]:
        weight, bias = state[f"{head}.weight"], state[f"{head}.bias"]
        if not outputs:  # a softmax over two classes is a sigmoid of their difference
            weight, bias = weight[1:] - weight[:1], bias[1:] - bias[:1]
        if name == "pnet":
            outputs.append(graph.add("Conv", x, weight, bias))
        else:
            outputs.append(graph.add("Gemm", x, weight, bias, transB=1))

    return Session(graph.model(outputs))
