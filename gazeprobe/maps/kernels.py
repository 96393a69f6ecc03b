"""Quicker ways for the CPU to compute a convolution or a pool. Where gradients are wanted, the usual ones run."""

from typing import Any

import torch
from torch import nn


class Convolution:
    """A 3D convolution's ``forward`` in oneDNN, with its weights laid out once instead of on every call.

    Args:
        conv: The module, with zero padding given as numbers.
        weight: Its weights, in the precision to compute in.
        bias: Its bias, in fp32.
    """

    def __init__(self, conv: Any, weight: torch.Tensor, bias: torch.Tensor | None) -> None:
        self._weight, self._bias = weight, bias
        self._settings: tuple[Any, ...] = (list(conv.padding), list(conv.stride), list(conv.dilation), conv.groups)
        self._packed: torch.Tensor | None = None
        # bf16 multiplies channels in pairs, so RGB would be padded by a third. Two pixels side by side make six.
        odd = weight.shape[1] % 2 and weight.dtype == torch.bfloat16
        self._pairs = odd and (conv.stride[-1], conv.dilation[-1], conv.groups) == (2, 1, 1) and weight.shape[-1] > 4

    def __call__(self, features: torch.Tensor) -> torch.Tensor:
        features = features.to(self._weight.dtype)
        if features.requires_grad or features.ndim != 5:
            padding, stride, *rest = self._settings
            if features.dtype == torch.float32:
                return nn.functional.conv3d(features, self._weight, self._bias, stride, padding, *rest)
            return torch.mkldnn_convolution(features, self._weight, self._bias, *self._settings)
        features = features.contiguous(memory_format=torch.channels_last_3d)
        return self._by_pairs(features) if self._pairs else self._run(features, self._weight, *self._settings)

    def _run(self, features: torch.Tensor, weight: torch.Tensor, *settings: Any) -> torch.Tensor:
        if self._packed is None:  # should another size of input want another layout, oneDNN converts it
            self._packed = torch.ops.mkldnn._reorder_convolution_weight(weight, *settings, features.shape)
        return torch.ops.mkldnn._convolution_pointwise(features, self._packed, self._bias, *settings, "none", [], "")

    def _by_pairs(self, features: torch.Tensor) -> torch.Tensor:
        padding, stride, dilation, groups = self._settings
        kernel, side = self._weight.shape[-1], padding[-1]
        outputs, taps = (features.shape[-1] + 2 * side - kernel) // 2 + 1, (kernel + 1) // 2
        padded = nn.functional.pad(features, (side, 2 * (outputs + taps - 1) - side - features.shape[-1]))
        weight = _paired(nn.functional.pad(self._weight, (0, kernel % 2)))
        return self._run(_paired(padded), weight, [*padding[:2], 0], [*stride[:2], 1], dilation, groups)


def _paired(tensor: torch.Tensor) -> torch.Tensor:
    """(N, C, T, H, W) to (N, 2C, T, H, W / 2). With channels last in memory, nothing moves."""
    return tensor.movedim(1, -1).unflatten(3, (-1, 2)).flatten(4).movedim(-1, 1)


def neighbourhood_maximum(features: torch.Tensor) -> torch.Tensor:
    """A 3×3×3 max pool of stride 1, one axis at a time: 6 comparisons in place of 26, and no indices."""
    if features.requires_grad:
        return nn.functional.max_pool3d(features, 3, 1, 1)
    for axis in (-3, -2, -1):
        pooled, inner = features.clone(), features.shape[axis] - 1
        for own, neighbour in ((0, 1), (1, 0)):
            part = pooled.narrow(axis, own, inner)
            torch.maximum(part, features.narrow(axis, neighbour, inner), out=part)
        features = pooled
    return features
