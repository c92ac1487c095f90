"""Inception-ResNet-v1 (Szegedy et al., 2017), with its layers named as in FaceNet's weights.

Importing facenet-pytorch's own would load torchvision and torch's compiler, which takes over a
second in every run.
"""

from itertools import pairwise

import torch
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

_NORM_EPSILON = 1e-3
Kernel = tuple[int, int]
_POINT, _SQUARE = (1, 1), (3, 3)


class Convolution(nn.Sequential):
    """A convolution, its batch norm and a ReLU. With `pads`, the picture keeps its size."""

    def __init__(
        self, inputs: int, outputs: int, kernel: Kernel, stride: int = 1, pads: bool = False
    ) -> None:
        padding = (kernel[0] // 2, kernel[1] // 2) if pads else (0, 0)
        super().__init__()
        self.conv = nn.Conv2d(inputs, outputs, kernel, stride, padding, bias=False)
        self.bn = nn.BatchNorm2d(outputs, _NORM_EPSILON)
        self.relu = nn.ReLU()

    def fold_norm(self) -> None:
        """Put the trained batch norm into the convolution."""
        self.conv = fuse_conv_bn_eval(self.conv, self.bn)
        self.add_module("bn", nn.Identity())


class _Branches(nn.Module):
    """Layers side by side, with their channels joined."""

    def __init__(self, *branches: nn.Module) -> None:
        super().__init__()
        self._names = [f"branch{number}" for number in range(len(branches))]
        for name, branch in zip(self._names, branches, strict=True):
            self.add_module(name, branch)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return torch.cat([self.get_submodule(name)(x) for name in self._names], 1)


class _Residual(_Branches):
    """Each branch narrows to `width` channels. All but the first go on through `kernels`."""

    def __init__(
        self, channels: int, width: int, kernels: list[list[Kernel]], scale: float, relu: bool
    ) -> None:
        longer = (
            nn.Sequential(
                Convolution(channels, width, _POINT),
                *(Convolution(width, width, kernel, pads=True) for kernel in branch),
            )
            for branch in kernels
        )
        super().__init__(Convolution(channels, width, _POINT), *longer)
        self.conv2d = nn.Conv2d(width * (1 + len(kernels)), channels, _POINT)
        self._scale, self.relu = scale, nn.ReLU() if relu else None

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        total = self.conv2d(super().forward(x)) * self._scale + x
        return self.relu(total) if self.relu else total


def _halving(*channels: int) -> nn.Module:
    """A branch through these numbers of channels, whose last layer halves the picture."""
    first, *middle, last = pairwise(channels)
    return nn.Sequential(
        Convolution(*first, _POINT),
        *(Convolution(*pair, _SQUARE, pads=True) for pair in middle),
        Convolution(*last, _SQUARE, stride=2),
    )


def inception_resnet() -> dict[str, nn.Module]:
    """The layers in order. `last_linear` takes the output of `avgpool_1a`, flattened."""
    return {
        "conv2d_1a": Convolution(3, 32, _SQUARE, stride=2),
        "conv2d_2a": Convolution(32, 32, _SQUARE),
        "conv2d_2b": Convolution(32, 64, _SQUARE, pads=True),
        "maxpool_3a": nn.MaxPool2d(3, 2),
        "conv2d_3b": Convolution(64, 80, _POINT),
        "conv2d_4a": Convolution(80, 192, _SQUARE),
        "conv2d_4b": Convolution(192, 256, _SQUARE, stride=2),
        "repeat_1": nn.Sequential(*(_block_a() for _ in range(5))),
        "mixed_6a": _Branches(
            Convolution(256, 384, _SQUARE, stride=2),
            _halving(256, 192, 192, 256),
            nn.MaxPool2d(3, 2),
        ),
        "repeat_2": nn.Sequential(*(_block_b() for _ in range(10))),
        "mixed_7a": _Branches(
            _halving(896, 256, 384),
            _halving(896, 256, 256),
            _halving(896, 256, 256, 256),
            nn.MaxPool2d(3, 2),
        ),
        "repeat_3": nn.Sequential(*(_block_c() for _ in range(5))),
        "block8": _block_c(scale=1.0, relu=False),
        "avgpool_1a": nn.AdaptiveAvgPool2d(1),
        "last_linear": nn.Linear(1792, 512, bias=False),
        "last_bn": nn.BatchNorm1d(512, _NORM_EPSILON),
    }


def _block_a() -> nn.Module:
    return _Residual(256, 32, [[_SQUARE], [_SQUARE, _SQUARE]], scale=0.17, relu=True)


def _block_b() -> nn.Module:
    return _Residual(896, 128, [[(1, 7), (7, 1)]], scale=0.1, relu=True)


def _block_c(scale: float = 0.2, relu: bool = True) -> nn.Module:
    return _Residual(1792, 192, [[(1, 3), (3, 1)]], scale, relu)
