"""ResNet-50 I3D (Wang, Girshick, Gupta and He, "Non-local Neural Networks", 2018), at any depth and width."""

from collections import OrderedDict
from collections.abc import Sequence

import torch
from torch import nn

from gazeprobe.errors import GazeprobeError, require_choice
from gazeprobe.models.backbone import Backbone, GlobalAverage, classifier, convolution

# The temporal kernel of each block's first convolution repeats this pattern, stage by stage.
_TEMPORAL_KERNELS = ((3,), (3, 1), (3, 1), (1, 3))
_EXPANSION = 4
# The temporal stride of the stem and of its pool, and that pool's kernel and padding.
VARIANTS = {
    "original": (2, (2, 3, 3), (0, 0, 0)),
    "mmaction2": (2, (1, 3, 3), (0, 1, 1)),
    "pyslowfast": (1, (1, 3, 3), (0, 1, 1)),
    "slow": (1, (1, 3, 3), (0, 1, 1)),
}


def temporal_kernels(depths: Sequence[int]) -> list[int]:
    """I3D's temporal kernel for the stem, and then for each block."""
    stages = zip(depths, _TEMPORAL_KERNELS, strict=False)
    return [5, *(kernels[block % len(kernels)] for depth, kernels in stages for block in range(depth))]


def _unit(inputs: int, outputs: int, kernel: tuple[int, int, int], stride: tuple[int, int, int]) -> nn.Sequential:
    return nn.Sequential(OrderedDict(conv=convolution(inputs, outputs, kernel, stride), bn=nn.BatchNorm3d(outputs)))


class Bottleneck(nn.Module):
    """A residual block: temporal, spatial, then widening convolution."""

    def __init__(self, inputs: int, width: int, temporal_kernel: int, stride: int) -> None:
        super().__init__()
        outputs = width * _EXPANSION
        self.a = _unit(inputs, width, (temporal_kernel, 1, 1), (1, 1, 1))
        self.b = _unit(width, width, (1, 3, 3), (1, stride, stride))
        self.c = _unit(width, outputs, (1, 1, 1), (1, 1, 1))
        same = inputs == outputs and stride == 1
        self.shortcut = nn.Identity() if same else _unit(inputs, outputs, (1, 1, 1), (1, 1, 1))
        self.stride = stride

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        # The shortcut strides by slicing: oneDNN's strided 1×1 convolution has wrong gradients for narrow inputs.
        skipped = self.shortcut(x[..., :: self.stride, :: self.stride])
        return self.c(self.b(self.a(x).relu_()).relu_()).add_(skipped).relu_()


class ResNetI3D(Backbone):
    """Maps (B, channels, T, H, W) video to (B, classes) logits or, without ``classes``, to features.

    With the defaults, 32×224×224 video gives 1024×4×14×14 features at ``res4`` and 2048×4×7×7 at ``res5``.

    Args:
        classes: The number of outputs.
        depths: Blocks in each stage, from ``res2`` on; one to four stages.
        width: Channels of the stem. Each stage's output has 4, 8, 16 and 32 times as many.
        channels: Channels of the input.
        dropout: The share of pooled features dropped in training.
        variant: Whose stem to build: ``original``, ``mmaction2``, or ``pyslowfast``, which reaches the same grids
            from a quarter of the frames. Their weights have the same shapes. ``slow`` never strides in time.
        kernels: The temporal kernel of the stem and of each block, if they are not I3D's.
    """

    def __init__(
        self,
        classes: int | None = None,
        *,
        depths: Sequence[int] = (3, 4, 6, 3),
        width: int = 64,
        channels: int = 3,
        dropout: float = 0.5,
        variant: str = "original",
        kernels: Sequence[int] | None = None,
    ) -> None:
        super().__init__(
            classes=classes, depths=depths, width=width, channels=channels, dropout=dropout, variant=variant
        )
        self.config |= {"kernels": kernels} if kernels else {}
        require_choice("variant", variant, VARIANTS)
        if not 1 <= len(depths) <= 4 or min(*depths, width) < 1:
            raise GazeprobeError(f"depths takes 1 to 4 block counts and width a channel count; got {depths}, {width}.")
        stride, pool_kernel, pool_padding = VARIANTS[variant]
        temporal = iter((kernels or temporal_kernels(depths))[1:])
        self.stem = _unit(channels, width, (kernels[0], 7, 7) if kernels else (5, 7, 7), (stride, 2, 2))
        # The pool and the ReLU commute, and the ReLU has an eighth of the work after it.
        self.add_stage(
            "pool1", nn.Sequential(nn.MaxPool3d(pool_kernel, (stride, 2, 2), pool_padding), nn.ReLU()), width
        )
        inputs = width
        for index, depth in enumerate(depths):
            if index == 1 and variant != "slow":
                self.pool2 = nn.MaxPool3d((2, 1, 1))
            stage = nn.Sequential()
            for block in range(depth):
                stage.append(Bottleneck(inputs, width << index, next(temporal), 2 if index and not block else 1))
                inputs = (width << index) * _EXPANSION
            self.add_stage(f"res{index + 2}", stage, inputs)
        if classes:
            self.head = classifier(inputs, classes, dropout, GlobalAverage())
