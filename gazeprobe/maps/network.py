"""gazeprobe's private copy of a model's network, with a tap on each layer that is read."""

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import torch
from torch import nn

from gazeprobe.errors import GazeprobeError
from gazeprobe.maps.inputs import Inputs
from gazeprobe.models.model import Model

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}
# Given a grid and the number of its layer, what to put in its place.
Edit = Callable[[torch.Tensor, int], torch.Tensor]


def private_copy(net: nn.Module, device: torch.device) -> nn.Module:
    """A frozen fp32 copy in eval mode. It shares the weights' memory where it can, and never writes to it."""
    shared: dict[int, object] = {
        id(weight): nn.Parameter(weight.clone() if weight.is_inference() else weight.detach(), requires_grad=False)
        for weight in net.parameters()
    }
    return copy.deepcopy(net, shared).to(device).float().eval()


class Network(nn.Module):
    """Called like the model's network. Each layer's output passes through one of ``taps`` as (B, C, T, H, W).

    Args:
        model: The model.
        net: A private copy of its network.
        device: Where that is.
        precision: A key of ``DTYPES``.
        channels_last: Whether inputs may keep their channels last in memory.
    """

    def __init__(
        self, model: Model, net: nn.Module, device: torch.device, precision: str = "fp32", channels_last: bool = False
    ) -> None:
        super().__init__()
        self.model, self.net, self.device = model, net, device
        self.precision, self.channels_last = precision, channels_last
        self.taps = nn.ModuleList(nn.Identity() for _ in model.layers)
        self._layout = model.axes()
        self._batch = 0
        self._steps = 0
        self._shared: list[object] | None = None
        self._edit: Edit | None = None
        self._grids: list[list[torch.Tensor]] | None = None
        for index, name in enumerate(model.layers):
            net.get_submodule(name).register_forward_hook(partial(self._tap, index))

    def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
        self._batch = len(inputs[0])
        reduced = self.precision != "fp32"
        with (
            torch.autocast(self.device.type, DTYPES[self.precision] if reduced else None, enabled=reduced),
            torch.backends.cudnn.flags(enabled=True, allow_tf32=False),
        ):
            logits = self._logits(inputs if self.channels_last else tuple(tensor.contiguous() for tensor in inputs))
        expected = (self._batch, len(self.model.classes))
        if not isinstance(logits, torch.Tensor) or logits.shape != expected:
            got = f"shape {tuple(logits.shape)}" if isinstance(logits, torch.Tensor) else f"a {type(logits).__name__}"
            raise GazeprobeError(
                f"{self.model.name} must return logits of shape (batch, classes) = {expected}, but gave {got}. "
                "Name each output in classes, or wrap the network."
            )
        return logits.float()

    def _logits(self, inputs: Inputs) -> torch.Tensor:
        if self._shared is None:
            return self.net(*inputs)
        first, second, third = (getattr(self.net, name) for name in self.model.stages)
        named = dict(zip(self.model.inputs, inputs, strict=True))
        gaze = named.pop("gaze")
        if not self._shared:
            self._shared.append(first(*named.values()))
        return third([features.mean(dim=(2, 3, 4)) for features in second(self._shared[0], gaze)])

    @contextmanager
    def same_video(self) -> Iterator[None]:
        """Within this block, inputs differ only in gaze, so a model that declares its stages runs the first once."""
        self._shared = [] if self.model.stages and "gaze" in self.model.inputs else None
        try:
            yield
        finally:
            self._shared = None

    def run(self, inputs: Inputs, edit: Edit | None = None) -> tuple[torch.Tensor, list[torch.Tensor]]:
        """Logits and each layer's grid. ``edit`` replaces a grid before the rest of the network reads it."""
        self._edit, self._grids = edit, [[] for _ in self.taps]
        try:
            logits, grids = self(*inputs), self._grids
        finally:
            self._edit = self._grids = None
        for name, seen in zip(self.model.layers, grids, strict=True):
            if len(seen) != 1:
                raise GazeprobeError(
                    f"Layer {name!r} of {self.model.name} runs {len(seen)} times in one pass. Name one that runs once; "
                    "to run a 2D network on every frame, fold time into the batch and set layout='(b t) c h w'."
                )
        steps = {seen[0].shape[2] for seen in grids}
        if len(steps) > 1 and not self._steps and not any(max(steps) % own for own in steps):
            self._steps = max(steps)
            return self.run(inputs, edit)
        return logits, [seen[0] for seen in grids]

    def _tap(self, index: int, _module: nn.Module, _args: object, output: object) -> object:
        parts = list(output) if isinstance(output, tuple | list) else [output]
        tensors = [part for part in parts if isinstance(part, torch.Tensor)]
        if len(tensors) != 1:
            raise GazeprobeError(f"Layer {self.model.layers[index]!r} gives {len(tensors)} tensors. Name one with one.")
        grid = self._layout.to_grid(tensors[0], self._batch)
        # A slower pathway's cells are repeated to the fastest's steps, so that their maps can add.
        repeats = self._steps // grid.shape[2]
        grid = grid.repeat_interleave(repeats, dim=2) if repeats > 1 else grid
        grid = self.taps[index](self._edit(grid, index) if self._edit else grid)
        if self._grids is not None:
            self._grids[index].append(grid)
        grid = grid.unflatten(2, (-1, repeats)).mean(dim=3) if repeats > 1 else grid
        merged = self._layout.from_grid(grid, tensors[0])
        if isinstance(output, tuple | list):
            return type(output)(merged if part is tensors[0] else part for part in parts)
        return merged


def as_leaf(grid: torch.Tensor, _layer: int = 0) -> torch.Tensor:
    """An edit that starts the graph at the layer, so that a backward pass runs through the head alone."""
    return grid.detach().requires_grad_()


def gradients(score: torch.Tensor, grids: list[torch.Tensor]) -> list[torch.Tensor]:
    """The gradient of a scalar at each grid; zero where the grid does not reach it."""
    if not score.requires_grad:
        return [torch.zeros_like(grid) for grid in grids]
    return list(torch.autograd.grad(score, grids, retain_graph=True, materialize_grads=True))
