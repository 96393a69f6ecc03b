"""From decoded windows to the tensors that a network takes. Bytes travel to the device, and are normalised there."""

from collections.abc import Sequence

import numpy as np
import torch

from gazeprobe.choices import INPUT_CHANNELS
from gazeprobe.data.geometry import inside
from gazeprobe.data.pictures import Sample
from gazeprobe.models.model import Model

Inputs = tuple[torch.Tensor, ...]
_FLOW_SCALING = ((0.5, 0.5), (0.5, 0.5))


def model_inputs(model: Model, samples: Sequence[Sample], device: torch.device) -> Inputs:
    """The network's arguments for a batch."""
    tensors = {}
    for name in samples[0].pictures:
        shape = (len(samples), model.frames, model.crop, model.crop, INPUT_CHANNELS[name])
        pixels = torch.empty(shape, dtype=torch.uint8, pin_memory=device.type == "cuda")
        for row, sample in zip(pixels.numpy(), samples, strict=True):
            np.stack(sample.pictures[name], out=row)  # type: ignore[arg-type]
        scaling = (model.mean, model.std) if name == "rgb" else _FLOW_SCALING
        tensors[name] = normalise(pixels.to(device, non_blocking=True), *scaling)
    if "gaze" in model.inputs:
        tensors["gaze"] = _gaze_input(model, np.stack([sample.gaze for sample in samples]), device)
    return tuple(tensors[name] for name in model.inputs)


def with_gaze(model: Model, inputs: Inputs, gaze: np.ndarray) -> Inputs:
    """The same arguments with other (B, frames, 2) gaze. Where it is NaN, the input is uniform."""
    named = zip(model.inputs, inputs, strict=True)
    return tuple(_gaze_input(model, gaze, tensor.device) if name == "gaze" else tensor for name, tensor in named)


def _gaze_input(model: Model, gaze: np.ndarray, device: torch.device) -> torch.Tensor:
    points = torch.as_tensor(np.where(inside(gaze)[..., None], gaze, np.nan), dtype=torch.float32, device=device)
    return gaze_maps(points, model.crop, model.gaze_sigma)


def normalise(pixels: torch.Tensor, mean: Sequence[float], std: Sequence[float]) -> torch.Tensor:
    """(B, T, H, W, C) bytes to (B, C, T, H, W) floats, with channels last in memory."""
    # Constants as long as a row of pixels, so that the arithmetic is vectorised along it.
    centre, spread = (
        torch.tensor(values, dtype=torch.float32, device=pixels.device).repeat(pixels.shape[3])
        for values in (mean, std)
    )
    rows = pixels.flatten(3).float().mul_(1 / (255 * spread)).sub_(centre / spread)
    return rows.view(pixels.shape).permute(0, 4, 1, 2, 3)


def gaze_maps(points: torch.Tensor, side: int, sigma: float, cells: Sequence[int] | None = None) -> torch.Tensor:
    """(B, T, 2) fractions of the crop to (B, 1, T, side, side) Gaussians with mean 1; uniform where a point is NaN.

    With ``cells``, a (rows, columns) grid, the maps are averaged within those instead of given at every pixel.
    """
    offset = torch.arange(side, device=points.device) + 0.5 - points[..., None] * side
    across, down = (torch.softmax(-0.5 * (offset / sigma) ** 2, dim=-1) * side).nan_to_num(1.0).unbind(2)
    if cells:
        down, across = map(torch.nn.functional.adaptive_avg_pool1d, (down, across), cells)
    return (down[..., :, None] * across[..., None, :]).unsqueeze(1)
