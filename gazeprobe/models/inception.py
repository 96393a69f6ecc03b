"""Inception-V1 I3D (Carreira and Zisserman, "Quo Vadis, Action Recognition?", 2017), at any width."""

from collections import OrderedDict
from collections.abc import Sequence

import torch
from torch import nn

from gazeprobe.errors import require_choice
from gazeprobe.models.backbone import Backbone, classifier, convolution

ACTIVATIONS = {"relu": nn.ReLU, "leaky-relu": nn.LeakyReLU, "swish": nn.SiLU, "gelu": nn.GELU, "mish": nn.Mish}
LAST_BLOCK = (384, 192, 384, 48, 128, 128)
# After the stem: each block's six widths, or each pool's kernel and stride.
_STAGES = {
    "MaxPool3d_3a_3x3": (1, 3, 3, 1, 2, 2),
    "Mixed_3b": (64, 96, 128, 16, 32, 32),
    "Mixed_3c": (128, 128, 192, 32, 96, 64),
    "MaxPool3d_4a_3x3": (3, 3, 3, 2, 2, 2),
    "Mixed_4b": (192, 96, 208, 16, 48, 64),
    "Mixed_4c": (160, 112, 224, 24, 64, 64),
    "Mixed_4d": (128, 128, 256, 24, 64, 64),
    "Mixed_4e": (112, 144, 288, 32, 64, 64),
    "Mixed_4f": (256, 160, 320, 32, 128, 128),
    "MaxPool3d_5a_2x2": (2, 2, 2, 2, 2, 2),
    "Mixed_5b": (256, 160, 320, 32, 128, 128),
    "Mixed_5c": LAST_BLOCK,
}


class _SamePadding(nn.Module):
    """TensorFlow's SAME padding, with zeros: as much as keeps ``ceil(size / stride)``, the smaller half in front."""

    def __init__(self, kernel: Sequence[int], stride: Sequence[int]) -> None:
        super().__init__()
        self.kernel, self.stride = tuple(kernel), tuple(stride)

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        padding: list[int] = []
        for size, kernel, stride in zip(features.shape[2:], self.kernel, self.stride, strict=True):
            total = max(kernel - (size % stride or stride), 0)
            padding = [total // 2, total - total // 2, *padding]
        return nn.functional.pad(features, padding) if any(padding) else features


def _pool(kernel: tuple[int, ...], stride: tuple[int, ...]) -> nn.Sequential:
    return nn.Sequential(_SamePadding(kernel, stride), nn.MaxPool3d(kernel, stride))


def unit(inputs: int, outputs: int, kernel: int, activation: str, stride: int = 1) -> nn.Sequential:
    """A cubic convolution, batch norm and activation."""
    require_choice("activation", activation, ACTIVATIONS)
    kernels, strides = (kernel,) * 3, (stride,) * 3
    layers: OrderedDict[str, nn.Module] = OrderedDict(
        pad=_SamePadding(kernels, strides) if stride > 1 else nn.Identity(),
        conv=convolution(inputs, outputs, kernels, strides, padded=stride == 1),
        bn=nn.BatchNorm3d(outputs, eps=1e-3, momentum=0.01),
        activation=nn.ReLU(inplace=True) if activation == "relu" else ACTIVATIONS[activation](),
    )
    return nn.Sequential(layers)


class InceptionBlock(nn.Module):
    """Four branches side by side. ``widths`` are those at full size, and ``width / 64`` scales them."""

    def __init__(self, inputs: int, widths: Sequence[int], width: int, activation: str) -> None:
        super().__init__()
        b0, b1a, b1b, b2a, b2b, b3b = (max(1, channels * width // 64) for channels in widths)
        self.b0 = unit(inputs, b0, 1, activation)
        self.b1a, self.b1b = unit(inputs, b1a, 1, activation), unit(b1a, b1b, 3, activation)
        self.b2a, self.b2b = unit(inputs, b2a, 1, activation), unit(b2a, b2b, 3, activation)
        # After a ReLU no feature is below zero, so the pool's own padding is the same as zeros, and copies nothing.
        self.b3a = nn.MaxPool3d(3, 1, 1) if activation == "relu" else _pool((3, 3, 3), (1, 1, 1))
        self.b3b = unit(inputs, b3b, 1, activation)
        self.channels = b0 + b1b + b2b + b3b

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return torch.cat([self.b0(x), self.b1b(self.b1a(x)), self.b2b(self.b2a(x)), self.b3b(self.b3a(x))], dim=1)


class _PairwiseAverage(nn.Module):
    """The mean of the means of neighbouring time steps, as I3D pools: four steps weigh 1:2:2:1."""

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        steps = features.mean(dim=(3, 4))
        return steps.unfold(2, min(2, steps.shape[2]), 1).mean(dim=(2, 3))


class InceptionI3D(Backbone):
    """Maps (B, channels, T, H, W) video to (B, classes) logits or, without ``classes``, to features.

    With the defaults, 32×224×224 video gives 832×8×14×14 features at ``Mixed_4f`` and 1024×4×7×7 at ``Mixed_5c``.

    Args:
        classes: The number of outputs.
        width: Channels of the first convolution; all others scale with it.
        channels: Channels of the input.
        dropout: The share of pooled features dropped in training.
        activation: ``relu``, ``leaky-relu``, ``swish``, ``gelu`` or ``mish``.
    """

    def __init__(
        self,
        classes: int | None = None,
        *,
        width: int = 64,
        channels: int = 3,
        dropout: float = 0.5,
        activation: str = "relu",
    ) -> None:
        super().__init__(classes=classes, width=width, channels=channels, dropout=dropout, activation=activation)
        self.add_stage("Conv3d_1a_7x7", unit(channels, width, 7, activation, stride=2), width)
        self.add_stage("MaxPool3d_2a_3x3", _pool((1, 3, 3), (1, 2, 2)), width)
        self.add_stage("Conv3d_2b_1x1", unit(width, width, 1, activation), width)
        self.add_stage("Conv3d_2c_3x3", unit(width, 3 * width, 3, activation), 3 * width)
        for name, numbers in _STAGES.items():
            inputs = self.channels[self.last_stage]
            if name.startswith("Mixed"):
                block = InceptionBlock(inputs, numbers, width, activation)
                self.add_stage(name, block, block.channels)
            else:
                self.add_stage(name, _pool(numbers[:3], numbers[3:]), inputs)
        if classes:
            self.head = classifier(self.channels[self.last_stage], classes, dropout, _PairwiseAverage())
