"""From decoded windows to the tensors that a network takes. Bytes travel to the device, and are normalised there."""

from collections.abc import Sequence

import numpy as np
import torch

from gazeprobe.maps.feed import Window
from gazeprobe.models.model import Model

Inputs = tuple[torch.Tensor, ...]


def model_inputs(model: Model, windows: Sequence[Window], device: torch.device, *, real_gaze: bool) -> Inputs:
    """The network's arguments for a batch of windows. Without ``real_gaze``, a gaze input is uniform."""
    shape = (len(windows), model.frames, model.crop, model.crop, 3)
    pixels = torch.empty(shape, dtype=torch.uint8, pin_memory=device.type == "cuda")
    for row, window in zip(pixels.numpy(), windows, strict=True):
        np.stack(window.pictures, out=row)
    tensors = {"rgb": normalise(pixels.to(device, non_blocking=True), model.mean, model.std)}
    if "gaze" in model.inputs:
        gaze = np.stack([window.gaze for window in windows])
        points = torch.as_tensor(gaze if real_gaze else gaze * np.nan, dtype=torch.float32, device=device)
        tensors["gaze"] = gaze_maps(points, model.crop, model.gaze_sigma)
    return tuple(tensors[name] for name in model.inputs)


def normalise(pixels: torch.Tensor, mean: Sequence[float], std: Sequence[float]) -> torch.Tensor:
    """(B, T, H, W, 3) bytes to (B, 3, T, H, W) floats, with channels last in memory."""
    # Constants as long as a row of pixels, so that the arithmetic is vectorised along it.
    centre, spread = (torch.tensor(values, device=pixels.device).repeat(pixels.shape[3]) for values in (mean, std))
    rows = pixels.flatten(3).float().mul_(1 / (255 * spread)).sub_(centre / spread)
    return rows.view(pixels.shape).permute(0, 4, 1, 2, 3)


def gaze_maps(points: torch.Tensor, side: int, sigma: float) -> torch.Tensor:
    """(B, T, 2) fractions of the crop to (B, 1, T, side, side) Gaussians with mean 1; uniform where a point is NaN."""
    offset = torch.arange(side, device=points.device) + 0.5 - points[..., None] * side
    profile = (torch.softmax(-0.5 * (offset / sigma) ** 2, dim=-1) * side).nan_to_num(1.0)
    return (profile[:, :, 1, :, None] * profile[:, :, 0, None, :]).unsqueeze(1)
