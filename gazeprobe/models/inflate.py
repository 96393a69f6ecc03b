"""Starts a ResNet I3D from a 2D ResNet's ImageNet weights (Carreira and Zisserman, 2017)."""

import re
from collections.abc import Mapping

import torch

from gazeprobe.models.resnet import ResNetI3D

_RENAMES = (
    (r"^stem\.conv", "conv1"),
    (r"^stem\.bn", "bn1"),
    (r"\.a\.(conv|bn)", r".\g<1>1"),
    (r"\.b\.(conv|bn)", r".\g<1>2"),
    (r"\.c\.(conv|bn)", r".\g<1>3"),
    (r"shortcut\.conv", "downsample.0"),
    (r"shortcut\.bn", "downsample.1"),
)


def inflate(net: ResNetI3D, weights: Mapping[str, torch.Tensor]) -> None:
    """Give the backbone the weights of a torchvision or timm ResNet, each kernel spread evenly over time."""
    for key, value in net.state_dict().items():
        if not key.startswith("head."):
            flat = re.sub(r"^res(\d)", lambda match: f"layer{int(match[1]) - 1}", key)
            for pattern, name in _RENAMES:
                flat = re.sub(pattern, name, flat)
            value.copy_(weights[flat][:, :, None] / value.shape[2] if value.ndim == 5 else weights[flat])
