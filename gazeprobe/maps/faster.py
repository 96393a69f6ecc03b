"""Rewrites a private copy of a network to run faster: batch norms folded, channels last, weights cast once."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_weights
from torch.overrides import TorchFunctionMode

from gazeprobe.maps.hardware import reduced_precision
from gazeprobe.maps.inputs import Inputs
from gazeprobe.maps.kernels import Convolution, neighbourhood_maximum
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


def faster(plain: Network, folds: dict[str, str], precision: str, example: Inputs) -> Network:
    """A quicker network that computes what ``plain`` does, in ``precision``. The caller checks that it does.

    Only the shapes of ``example`` are used, so the result does not depend on where a run starts or resumes.
    """
    net = private_copy(plain.model.net, plain.device)
    for conv_name, norm_name in folds.items():
        conv: Any = net.get_submodule(conv_name)
        norm: Any = net.get_submodule(norm_name)
        conv.weight, conv.bias = fuse_conv_bn_weights(
            conv.weight, conv.bias, norm.running_mean, norm.running_var, norm.eps, norm.weight, norm.bias
        )
        net.set_submodule(norm_name, nn.Identity())
    volumetric = [module for module in net.modules() if type(module) is nn.Conv3d]
    for conv in volumetric:
        conv.weight.data = conv.weight.data.contiguous(memory_format=torch.channels_last_3d)
    network = Network(plain.model, net, plain.device, channels_last=bool(volumetric))
    on_cpu = plain.device.type == "cpu" and torch.backends.mkldnn.is_available()
    for pool in net.modules():
        if on_cpu and type(pool) is nn.MaxPool3d and _is_neighbourhood(pool):
            pool.forward = neighbourhood_maximum  # type: ignore[method-assign,assignment]
    if precision != "fp32":
        _reduce(network, precision, example)
    elif on_cpu:
        for conv in filter(_is_ordinary, volumetric):
            conv.forward = Convolution(conv, conv.weight, conv.bias)
    return network


def _is_neighbourhood(pool: nn.MaxPool3d) -> bool:
    settings = ((pool.kernel_size, 3), (pool.stride, 1), (pool.padding, 1), (pool.dilation, 1))
    return all(value in (wanted, (wanted,) * 3) for value, wanted in settings) and not pool.return_indices


def _is_ordinary(module: Any) -> bool:
    """Whether it is a convolution with nothing that oneDNN would need to be told. Its weights must also stay put."""
    plain = type(module) in _CONVOLUTIONS and module.padding_mode == "zeros" and isinstance(module.padding, tuple)
    return plain and not module._forward_pre_hooks


def _reduce(network: Network, precision: str, example: Inputs) -> None:
    """Cast weights once, instead of leaving autocast to do it on every call."""
    dtype, device = DTYPES[precision], network.device.type
    means = _mean_inputs(network, example) if device == "cpu" and precision == reduced_precision(network.device) else {}
    for module in network.net.modules():
        if module in means:
            _to_bf16_with_exact_bias(module, means[module])
        elif type(module) in (*_CONVOLUTIONS, nn.Linear):
            module.to(dtype)
    keep_pools_narrow(network.net, network.device)
    network.precision = precision


def keep_pools_narrow(net: nn.Module, device: torch.device) -> None:
    """Take max pools out of autocast. They are exact in any precision, but on the CPU it would widen their input."""
    for module in net.modules():
        if type(module) is nn.MaxPool3d:
            module.forward = torch.autocast(device.type, enabled=False)(module.forward)  # type: ignore[method-assign]


def _mean_inputs(network: Network, example: Inputs) -> dict[nn.Module, torch.Tensor]:
    """The (1, C, 1, ...) mean that each ordinary convolution is given, when the network is shown noise."""
    means: dict[nn.Module, torch.Tensor] = {}

    def note(module: nn.Module, args: tuple[torch.Tensor, ...]) -> None:
        means[module] = args[0].mean([0, *range(2, args[0].ndim)], keepdim=True)

    with ExitStack() as hooks, torch.no_grad():
        for module in network.net.modules():
            if _is_ordinary(module):
                hooks.enter_context(module.register_forward_pre_hook(note))
        generator = torch.Generator().manual_seed(0)
        network(*(torch.randn(tensor.shape, generator=generator) for tensor in example))
    return means


def _to_bf16_with_exact_bias(conv: Any, mean_input: torch.Tensor) -> None:
    """Round the weights, keep the bias in fp32, and add to it what the rounding takes away on average.

    Rounded biases and weights err the same way in every cell, so their errors do not average out as the activations'
    do. On a ResNet-50 I3D, this leaves a third of the map's error, at no cost in time.
    """
    rounded = conv.weight.bfloat16()
    lost = (conv.weight - rounded.float()).sum(list(range(2, rounded.ndim)), keepdim=True)
    convolve = nn.functional.conv3d if rounded.ndim == 5 else nn.functional.conv2d
    bias = convolve(mean_input.nan_to_num(0, 0, 0), lost, conv.bias, groups=conv.groups).flatten()
    conv.weight.data = rounded
    conv.forward = Convolution(conv, rounded, bias)
