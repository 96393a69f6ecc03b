"""Rewrites a private copy of a network to run faster: batch norms folded, channels last, weights cast once."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_weights
from torch.overrides import TorchFunctionMode

from gazeprobe.maps.network import DTYPES, Network, private_copy

# Exact types only: a subclass may compute something else.
_CONVOLUTIONS = (nn.Conv2d, nn.Conv3d)
_NORMS = (nn.BatchNorm2d, nn.BatchNorm3d, nn.SyncBatchNorm)
_MARK = "_gazeprobe_convolution"


class _CountUses(TorchFunctionMode):
    """Counts the operations that compute something from each convolution's output."""

    def __init__(self) -> None:
        super().__init__()
        self.uses: Counter[str] = Counter()

    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if not isinstance(result, int | torch.Size | torch.dtype | torch.device):
            for argument in (*args, *(kwargs or {}).values()):
                for item in argument if isinstance(argument, list | tuple) else [argument]:
                    self.uses[getattr(item, _MARK, "")] += 1
        return result


@contextmanager
def watching_for_folds(net: nn.Module, passes: int) -> Iterator[dict[str, str]]:
    """While ``net`` runs ``passes`` times, find each convolution whose output goes to a batch norm and nowhere else.

    Watching, unlike tracing, works for any ``forward``. The yielded names are filled in when the block ends.
    """
    calls: Counter[str] = Counter()
    feeds: list[tuple[str, str]] = []

    def note(name: str) -> Callable[..., None]:
        def hook(module: nn.Module, args: tuple[object, ...], output: torch.Tensor) -> None:
            calls[name] += 1
            if isinstance(module, _CONVOLUTIONS):
                setattr(output, _MARK, name)
            elif args and module.running_mean is not None and hasattr(args[0], _MARK):
                feeds.append((getattr(args[0], _MARK), name))

        return hook

    handles = [
        module.register_forward_hook(note(name))
        for name, module in net.named_modules()
        if type(module) in _CONVOLUTIONS + _NORMS and not (module._forward_hooks or module._forward_pre_hooks)
    ]
    folds: dict[str, str] = {}
    try:
        with _CountUses() as counter:
            yield folds
    finally:
        for handle in handles:
            handle.remove()
    folds.update({conv: norm for conv, norm in feeds if counter.uses[conv] == calls[conv] == calls[norm] == passes})


class _PoolAsGiven(nn.Module):
    """A max pool is exact in any precision, but autocast on the CPU would widen its input to fp32."""

    def __init__(self, pool: nn.Module) -> None:
        super().__init__()
        self.pool = pool

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        with torch.autocast(features.device.type, enabled=False):
            return self.pool(features)


def faster(plain: Network, folds: dict[str, str], precision: str) -> Network:
    """A quicker network that computes what ``plain`` does, in ``precision``. The caller checks that it does."""
    net = private_copy(plain.model.net, plain.device)
    for conv_name, norm_name in folds.items():
        conv: Any = net.get_submodule(conv_name)
        norm: Any = net.get_submodule(norm_name)
        conv.weight, conv.bias = fuse_conv_bn_weights(
            conv.weight, conv.bias, norm.running_mean, norm.running_var, norm.eps, norm.weight, norm.bias
        )
        net.set_submodule(norm_name, nn.Identity())
    volumetric = False
    for name, module in list(net.named_modules()):
        if type(module) in (*_CONVOLUTIONS, nn.Linear):
            module.to(DTYPES[precision])
        if type(module) is nn.Conv3d:
            module.weight.data = module.weight.data.contiguous(memory_format=torch.channels_last_3d)
            volumetric = True
        if type(module) is nn.MaxPool3d and precision != "fp32":
            net.set_submodule(name, _PoolAsGiven(module))
    return Network(plain.model, net, plain.device, precision, channels_last=volumetric)
