"""What the backbones share: named stages that run in order, and a head on their pooled features."""

from collections import OrderedDict

import torch
from torch import nn


class Backbone(nn.Module):
    """Runs its children in order.

    Attributes:
        channels: For each stage after which a block can be inserted, its output's channels.
        config: The arguments that build it again.
    """

    def __init__(self, **config: object) -> None:
        super().__init__()
        self.channels: dict[str, int] = {}
        self.config = config

    @property
    def last_stage(self) -> str:
        """The stage whose features the head reads."""
        return next(reversed(self.channels))

    def add_stage(self, name: str, stage: nn.Module, channels: int) -> None:
        """Append a stage."""
        self.add_module(name, stage)
        self.channels[name] = channels

    def run(self, features: torch.Tensor, after: str | None = None, through: str | None = None) -> torch.Tensor:
        """Run the stages that follow ``after``, up to and including ``through``; by default all."""
        names = list(self._modules)
        for name in names[names.index(after) + 1 if after else 0 : names.index(through) + 1 if through else None]:
            features = self.get_submodule(name)(features)
        return features

    def forward(self, video: torch.Tensor) -> torch.Tensor:
        return self.run(video)


class GlobalAverage(nn.Module):
    """(B, C, T, H, W) to (B, C)."""

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        return features.mean(dim=(2, 3, 4))


def classifier(channels: int, classes: int, dropout: float, pool: nn.Module | None = None) -> nn.Sequential:
    """An optional pool, dropout, and a linear layer."""
    return nn.Sequential(
        OrderedDict(pool=pool or nn.Identity(), dropout=nn.Dropout(dropout), fc=nn.Linear(channels, classes))
    )


def convolution(
    inputs: int, outputs: int, kernel: tuple[int, ...], stride: tuple[int, ...], padded: bool = True
) -> nn.Conv3d:
    """A convolution without bias, with He's initial weights; ``padded`` by half its kernel."""
    conv = nn.Conv3d(inputs, outputs, kernel, stride, [size // 2 * padded for size in kernel], bias=False)  # type: ignore[arg-type]
    if not conv.weight.is_meta:  # about to be loaded; and drawing for a meta tensor imports torch's whole compiler
        nn.init.kaiming_normal_(conv.weight, mode="fan_out", nonlinearity="relu")
    return conv
