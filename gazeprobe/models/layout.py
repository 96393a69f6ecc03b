"""Turns a layer's output, whatever its axes, into a (B, C, T, H, W) grid and back."""

import re

import torch
from einops import EinopsError, rearrange

from gazeprobe.errors import GazeprobeError

GRID = "b c t h w"


class Layout:
    """The ``layout``, ``grid`` and ``extra_tokens`` of a ``Model``."""

    def __init__(self, pattern: str, grid: tuple[int, int, int] | None, extra_tokens: tuple[int, int]) -> None:
        if sorted(re.findall(r"\w+", pattern)) != sorted(GRID.split()):
            raise GazeprobeError(
                f"layout must name each of b, c, t, h and w once, like 'b (t h w) c'; got {pattern!r}."
            )
        self.pattern = pattern
        self.sizes = dict(zip("thw", grid or (), strict=False))
        self.before, self.after = extra_tokens
        axes = re.findall(r"\(.*?\)|\w", pattern)
        self.token_axis = next(index for index, axis in enumerate(axes) if "h" in axis)

    def to_grid(self, output: torch.Tensor, batch: int) -> torch.Tensor:
        """The (B, C, T, H, W) part of a layer's output."""
        try:
            count = output.shape[self.token_axis] - self.before - self.after
            cells = output.narrow(self.token_axis, self.before, count)
            return rearrange(cells, f"{self.pattern} -> {GRID}", b=batch, **self.sizes)
        except (EinopsError, IndexError, RuntimeError):
            raise GazeprobeError(
                f"The layer's output for a batch of {batch} has shape {tuple(output.shape)}, which does not fit the "
                f"layout {self.pattern!r}. Name a layer that has space and time, or set layout, grid and extra_tokens."
            ) from None

    def from_grid(self, grid: torch.Tensor, output: torch.Tensor) -> torch.Tensor:
        """A new tensor like ``output``, with ``grid`` in the place of its cells."""
        cells = rearrange(grid, f"{GRID} -> {self.pattern}")
        # Writing into a copy keeps the output's strides, and shields the grid from a later in-place operation.
        merged = output.clone()
        merged.narrow(self.token_axis, self.before, cells.shape[self.token_axis]).copy_(cells)
        return merged
