"""Avoids a fault in torch's bf16 3D convolution on the CPU (seen in 2.11 and 2.14, with AVX-512 bf16).

Where a convolution pads time and its input is about as short as its kernel, the gradient of the weights holds
uninitialised memory, and the heap may be corrupted. STAM's last stages are such a case. Padding beforehand is the same
arithmetic, and takes a sound path.
"""

from functools import partial

import torch
from torch import nn


def pad_short_inputs_first(net: nn.Module) -> None:
    """Make each of the network's 3D convolutions pad time itself, when its input is short."""
    for conv in net.modules():
        if type(conv) is nn.Conv3d and conv.padding[0]:
            conv.forward = partial(_convolve, conv)  # type: ignore[method-assign]


def _convolve(conv: nn.Conv3d, features: torch.Tensor) -> torch.Tensor:
    time, *space = map(int, conv.padding)
    if features.shape[2] < conv.kernel_size[0] * conv.stride[0]:
        features, time = nn.functional.pad(features, (0, 0, 0, 0, time, time)), 0
    return nn.functional.conv3d(
        features, conv.weight, conv.bias, conv.stride, (time, *space), conv.dilation, conv.groups
    )
