"""Replaces the average before the head by weighted averages. Only the head runs again."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from torch import nn

from gazeprobe.data.windows import Segment
from gazeprobe.errors import GazeprobeError
from gazeprobe.maps.feed import Window
from gazeprobe.maps.inputs import gaze_maps, model_inputs
from gazeprobe.maps.probes.base import Arrays, Batch, Probe


class Pooling(Probe):
    """Adds the (classes,) logits under each weighting, and ``plain_<weighting>`` where a window had no usable weights.

    ``decoy-cam`` is weighted by the CAM of ``decoy_class``. ``label-free`` is there only under a linear head.
    """

    def prepare(self, first: Sequence[Window]) -> None:
        inputs = model_inputs(self.model, first, self.device)
        logits, grids = self.engine.exact.forward(inputs)
        self._blank = tuple(torch.zeros_like(tensor[:1]) for tensor in inputs)
        self._channels, self._grid = [grid.shape[1] for grid in grids], tuple(grids[0].shape[2:])
        with torch.no_grad():
            from_means = self._head(_cells(grids).mean(dim=1))
        if not (from_means - logits).abs().max() <= 1e-3 * logits.abs().max():
            raise GazeprobeError(
                f"Pooling needs a head that reads only the average of {self.model.layer!r}, but that of "
                f"{self.model.name} reads more. Name the layer just before its global average, if it has one."
            )

    def batch(self, batch: Batch) -> Arrays:
        # Under a linear head a cell's features matter only through its logits, which are fewer.
        head = self.engine.exact.head
        return {"cells": _cells([head.maps(batch.grids)] if head else batch.grids)}

    def finish(self, segment: Segment, arrays: Arrays, predicted: int) -> Arrays:
        cells, linear = arrays["cells"].to(self.device), self.engine.exact.head is not None
        classes = {
            "true-cam": int(self.labels[segment.clip]),
            "predicted-cam": predicted,
            "decoy-cam": self.decoy(segment.clip),
        }
        cams = {name: cells[..., wanted] if linear else self._cam(cells, wanted) for name, wanted in classes.items()}
        if linear:
            cams["label-free"] = cells.amax(dim=2)
        weights = {name: _min_max(cam) for name, cam in cams.items()}
        weights |= {"gaze": self._gaze_weights("real", segment), "donor-gaze": self._gaze_weights("donor", segment)}

        stored = {"decoy_class": torch.full((len(cells),), classes["decoy-cam"])}
        for name, weight in ({"plain": torch.ones_like(cells[..., 0])} | weights).items():
            usable = weight.isfinite().all(dim=1) & (weight.amax(dim=1) > weight.amin(dim=1))
            weight = torch.where(usable[:, None], weight, 1)
            with torch.no_grad():
                pooled = (weight[..., None] * cells).sum(dim=1) / weight.sum(dim=1, keepdim=True)
                stored[name] = pooled if linear else self._head(pooled)
            stored[f"plain_{name}"] = ~usable
        return stored

    def _head(self, pooled: torch.Tensor) -> torch.Tensor:
        """Logits from (B, channels) features. Unless the head is linear or declared, the whole network runs."""
        network, head, parts = self.engine.exact.network, self.engine.exact.head, pooled.split(self._channels, dim=1)
        if head:
            return nn.functional.linear(pooled, head.weight, head.bias)
        if self.model.stages:
            return getattr(network.net, self.model.stages[2])(list(parts))

        def everywhere(row: int, grid: torch.Tensor, layer: int) -> torch.Tensor:
            return parts[layer][row].view(1, -1, 1, 1, 1).expand_as(grid)

        return torch.cat([network.run(self._blank, partial(everywhere, row))[0] for row in range(len(pooled))])

    def _cam(self, cells: torch.Tensor, wanted: int) -> torch.Tensor:
        """(windows, cells) HiResCAM. Behind an average, every cell has the same gradient."""
        slopes = [
            torch.autograd.grad(self._head(mean)[0, wanted], mean)[0]
            for mean in (window.mean(dim=0, keepdim=True).requires_grad_() for window in cells)
        ]
        return (cells * torch.stack(slopes)).sum(dim=2)

    def _gaze_weights(self, kind: str, segment: Segment) -> torch.Tensor:
        """(windows, cells): the gaze input's map, averaged within each cell; NaN for a window without gaze."""
        rows = []
        for window in range(len(segment.starts)):
            path = self.gaze(kind, segment, window)
            if path is None or np.isnan(path).all():
                rows.append(torch.full(self._grid, torch.nan, device=self.device))
            else:
                maps = gaze_maps(
                    torch.as_tensor(path[None], dtype=torch.float32, device=self.device),
                    self.model.crop,
                    self.model.gaze_sigma,
                    self._grid[1:],
                )
                rows.append(nn.functional.adaptive_avg_pool3d(maps, self._grid)[0, 0])  # type: ignore[arg-type]
        return torch.stack(rows).flatten(1)


def _cells(grids: Sequence[torch.Tensor]) -> torch.Tensor:
    """(B, cells, channels), with the layers' channels side by side."""
    return torch.cat([grid.detach().float().movedim(1, -1).flatten(1, 3) for grid in grids], dim=2)


def _min_max(cam: torch.Tensor) -> torch.Tensor:
    """Scaled within each window; NaN where its range is only rounding."""
    low, high = cam.aminmax(dim=1, keepdim=True)
    return torch.where(high - low > 1e-6 * cam.abs().amax(dim=1, keepdim=True), (cam - low) / (high - low), torch.nan)
