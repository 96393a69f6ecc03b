"""ResNet-50 I3D (Wang, Girshick, Gupta and He, "Non-local Neural Networks", 2018), at any depth and width."""

from collections import OrderedDict
from collections.abc import Sequence

import torch
from torch import nn

from gazeprobe.errors import GazeprobeError

# The temporal kernel of each block's first convolution repeats this pattern, stage by stage.
_TEMPORAL_KERNELS = ((3,), (3, 1), (3, 1), (1, 3))
_EXPANSION = 4


def _unit(inputs: int, outputs: int, kernel: tuple[int, int, int], stride: tuple[int, int, int]) -> nn.Sequential:
    padding = (kernel[0] // 2, kernel[1] // 2, kernel[2] // 2)
    conv = nn.Conv3d(inputs, outputs, kernel, stride, padding, bias=False)
    if not conv.weight.is_meta:  # about to be loaded; and drawing for a meta tensor imports torch's whole compiler
        nn.init.kaiming_normal_(conv.weight, mode="fan_out", nonlinearity="relu")
    return nn.Sequential(OrderedDict(conv=conv, bn=nn.BatchNorm3d(outputs)))


class Bottleneck(nn.Module):
    """A residual block: temporal, spatial, then widening convolution."""

    def __init__(self, inputs: int, width: int, temporal_kernel: int, stride: int) -> None:
        super().__init__()
        outputs = width * _EXPANSION
        self.a = _unit(inputs, width, (temporal_kernel, 1, 1), (1, 1, 1))
        self.b = _unit(width, width, (1, 3, 3), (1, stride, stride))
        self.c = _unit(width, outputs, (1, 1, 1), (1, 1, 1))
        same = inputs == outputs and stride == 1
        self.shortcut = nn.Identity() if same else _unit(inputs, outputs, (1, 1, 1), (1, stride, stride))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.c(self.b(self.a(x).relu_()).relu_()).add_(self.shortcut(x)).relu_()


class ResNetI3D(nn.Module):
    """Maps (B, channels, T, H, W) video to (B, classes) logits.

    With the defaults, 32×224×224 video gives 1024×4×14×14 features at ``res4`` and 2048×4×7×7 at ``res5``.

    Args:
        classes: The number of outputs.
        depths: Blocks in each stage, from ``res2`` on; one to four stages.
        width: Channels of the stem. Each stage's output has 4, 8, 16 and 32 times as many.
        channels: Channels of the input.
        dropout: The share of pooled features dropped in training.
    """

    def __init__(
        self,
        classes: int,
        *,
        depths: Sequence[int] = (3, 4, 6, 3),
        width: int = 64,
        channels: int = 3,
        dropout: float = 0.5,
    ) -> None:
        super().__init__()
        if not 1 <= len(depths) <= 4 or min(*depths, width) < 1:
            raise GazeprobeError(f"depths takes 1 to 4 block counts and width a channel count; got {depths}, {width}.")
        self.config = {"classes": classes, "depths": depths, "width": width, "channels": channels, "dropout": dropout}
        self.stem = _unit(channels, width, (5, 7, 7), (2, 2, 2))
        # The pool and the ReLU commute, and the ReLU has an eighth of the work after it.
        self.pool1 = nn.Sequential(nn.MaxPool3d((2, 3, 3), stride=2), nn.ReLU())
        inputs = width
        for index, (depth, kernels) in enumerate(zip(depths, _TEMPORAL_KERNELS, strict=False)):
            stage = nn.Sequential()
            for block in range(depth):
                stride = 2 if index and not block else 1
                stage.append(Bottleneck(inputs, width << index, kernels[block % len(kernels)], stride))
                inputs = (width << index) * _EXPANSION
            self.add_module(f"res{index + 2}", stage)
            if index == 0:
                self.pool2 = nn.MaxPool3d((2, 1, 1))
        self.head = nn.Sequential(
            OrderedDict(pool=GlobalAverage(), dropout=nn.Dropout(dropout), fc=nn.Linear(inputs, classes))
        )
        self.last_stage = f"res{len(depths) + 1}"

    def forward(self, video: torch.Tensor) -> torch.Tensor:
        for stage in self.children():
            video = stage(video)
        return video


class GlobalAverage(nn.Module):
    """(B, C, T, H, W) to (B, C)."""

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        return features.mean(dim=(2, 3, 4))
