"""Finds out, by trying it, what a network does after the layer that is read."""

from dataclasses import dataclass

import torch
from torch import nn

from gazeprobe.errors import GazeprobeError
from gazeprobe.maps.inputs import Inputs
from gazeprobe.maps.network import Network, as_leaf, gradients

_TOLERANCE = 1e-4
_SPACE_TIME = (2, 3, 4)


@dataclass(frozen=True)
class LinearHead:
    """Logits are ``weight @ mean(features) + bias``, with the layers' channels side by side."""

    weight: torch.Tensor
    bias: torch.Tensor

    def maps(self, grids: list[torch.Tensor]) -> torch.Tensor:
        """(B, classes, T, H, W) classic CAMs (Zhou et al., 2016), in fp32. A map's mean is its class's logit."""
        features = torch.cat([grid.detach().movedim(1, -1).float() for grid in grids], dim=-1)
        return nn.functional.linear(features, self.weight, self.bias).movedim(-1, 1)


@dataclass(frozen=True)
class Trial:
    """What the network, as the user gave it, made of one real window."""

    logits: torch.Tensor
    grids: list[torch.Tensor]
    head: LinearHead | None


def try_network(network: Network, inputs: Inputs) -> Trial:
    """Run one real window and one of noise. Refuse a network that cannot give a valid map, and find a linear head."""
    model = network.model
    generator = torch.Generator().manual_seed(0)

    def noise(like: torch.Tensor, scale: float = 1.0) -> torch.Tensor:
        return scale * torch.randn(like.shape, generator=generator).to(like)

    logits, grids = network.run(inputs, as_leaf)
    _require_one_grid(network, grids)
    size = 10 * max(1.0, *(float(grid.detach().nan_to_num(0, 0, 0).abs().max()) for grid in grids))

    def other_features(grid: torch.Tensor, _layer: int) -> torch.Tensor:
        # Noise in the cells alone would average away in the pooling, and hide what follows it.
        return as_leaf(noise(grid, size) + noise(grid[:, :, :1, :1, :1], size))

    other_logits, other_grids = network.run(tuple(tensor + noise(tensor) for tensor in inputs), other_features)
    _require_logits(model.name, torch.cat([logits, other_logits]).detach())

    mix = noise(logits)
    slopes, other_slopes = gradients((logits * mix).sum(), grids), gradients((other_logits * mix).sum(), other_grids)

    # A head that is linear on the mean has one slope for all cells, the same for any features.
    pooled = [slope.mean(_SPACE_TIME, keepdim=True) for slope in other_slopes]
    head = None
    if all(_close(slope, mean) for slope, mean in zip(slopes + other_slopes, pooled * 2, strict=True)):
        weight = torch.stack(
            [torch.cat([slope.sum(_SPACE_TIME)[0] for slope in gradients(logit, grids)]) for logit in logits[0]]
        )
        head = LinearHead(
            weight, logits.detach()[0] - weight @ torch.cat([g.detach().mean(_SPACE_TIME)[0] for g in grids])
        )
        other_maps = head.maps(other_grids)
        if not _close(other_logits.detach(), other_maps.mean(_SPACE_TIME), other_maps):  # some path skips the layer
            head = None

    # One stream among others may rightly count for nothing: if it is gaze's, or a linear head gives it no weight.
    unread = [
        layer
        for layer, one, other in zip(model.layers, slopes, other_slopes, strict=True)
        if not (one.any() or other.any())
    ]
    for layer in unread:
        if len(unread) == len(model.layers) or not (head or "gaze" in layer.casefold()):
            usable = _usable_layer(network, inputs, layer, mix)
            raise GazeprobeError(
                f"The logits of {model.name} do not depend on the cells of layer {layer!r}, so its map would be empty. "
                + (f"Use layer={usable!r}." if usable else "Name an earlier layer, outside any torch.no_grad().")
            )
    return Trial(logits.detach(), [grid.detach() for grid in grids], head)


def _close(got: torch.Tensor, wanted: torch.Tensor, scale: torch.Tensor | None = None) -> bool:
    return bool((got - wanted).abs().max() <= _TOLERANCE * (wanted if scale is None else scale).abs().max())


def _require_one_grid(network: Network, grids: list[torch.Tensor]) -> None:
    model = network.model
    shapes = [tuple(grid.shape[2:]) for grid in grids]
    if len(set(shapes)) > 1:
        raise GazeprobeError(
            f"The layers {model.layers} have the grids {shapes}; maps that add may differ only in time, by a factor."
        )
    time, height, width = shapes[0]
    if time > model.frames + 1 or max(height, width) > model.crop + 1 or height * width == 1:
        raise GazeprobeError(
            f"Read as {model.layout!r}, layer {model.layers[0]!r} has {time}×{height}×{width} cells for "
            f"{model.frames}×{model.crop}×{model.crop} video. Name a layer before the pooling, or set layout."
        )


def _require_logits(name: str, outputs: torch.Tensor) -> None:
    if outputs.shape[1] > 1:
        for values, kind in ((outputs, "probabilities"), (outputs.exp(), "log-probabilities")):
            if (values >= 0).all() and ((values.sum(1) - 1).abs() < _TOLERANCE).all():
                raise GazeprobeError(f"{name} returns {kind}, but maps are made from logits. Remove its final softmax.")


def _usable_layer(network: Network, inputs: Inputs, layer: str, mix: torch.Tensor) -> str | None:
    """The last module, a LayerNorm for choice, that is shaped like ``layer`` and whose cells reach the logits."""
    outputs: dict[str, torch.Tensor] = {}
    modules = dict(network.net.named_modules())
    for name, module in modules.items():  # the network is a copy, and is about to be refused
        module.register_forward_hook(lambda _module, _args, output, name=name: outputs.__setitem__(name, output))
    logits = network(*(tensor.detach().requires_grad_() for tensor in inputs))
    shape = getattr(outputs.get(layer), "shape", None)
    alike = {name: out for name, out in outputs.items() if getattr(out, "shape", ()) == shape and out.requires_grad}
    slopes = gradients((logits * mix).sum(), list(alike.values())) if alike else []
    usable = [name for name, slope in zip(alike, slopes, strict=True) if network.model.axes().to_grid(slope, 1).any()]
    return next(reversed([name for name in usable if isinstance(modules[name], nn.LayerNorm)] or usable), None)
