"""What training minimises."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import nn

from gazeprobe.maps.inputs import Inputs
from gazeprobe.models.stam import STAM
from gazeprobe.training.recipe import Supervision
from gazeprobe.training.samples import Labelled


class BatchLoss(nn.Module):
    """``batch_loss`` as a module, since DistributedDataParallel sees only what runs inside ``forward``."""

    def __init__(self, net: nn.Module, supervision: Supervision) -> None:
        super().__init__()
        self.net, self.supervision = net, supervision

    def forward(self, inputs: Inputs, batch: Sequence[Labelled]) -> torch.Tensor:
        return torch.stack(batch_loss(self.net, inputs, batch, self.supervision))


def batch_loss(
    net: nn.Module, inputs: Inputs, batch: Sequence[Labelled], supervision: Supervision
) -> tuple[torch.Tensor, torch.Tensor]:
    """The mean loss and the share of right predictions.

    The loss is cross-entropy. Each of STAM's streams has its own, plus its attention's weighted distance from gaze.
    """
    labels = torch.tensor([sample.label for sample in batch], device=inputs[0].device)
    outputs = net.each(*inputs) if isinstance(net, STAM) else [(net(*inputs), None)]
    losses = [nn.functional.cross_entropy(logits.float(), labels) for logits, _ in outputs]
    for _, attention in outputs:
        if attention is not None and supervision.weight:
            gaze = torch.as_tensor(
                np.stack([sample.gaze for sample in batch]), dtype=torch.float32, device=labels.device
            )
            target, known = gaze_target(gaze, attention.shape[2:], supervision)
            errors = (attention[:, 0].float() - target).square().mean(dim=(2, 3))
            losses.append(supervision.weight * (errors * known).sum() / known.sum().clamp(min=1))
    predicted = torch.stack([logits.detach().float() for logits, _ in outputs]).sum(0).argmax(1)
    return torch.stack(losses).sum(), (predicted == labels).float().mean()


def gaze_target(gaze: torch.Tensor, grid: Sequence[int], supervision: Supervision) -> tuple[torch.Tensor, torch.Tensor]:
    """A Gaussian of peak 1 at each time step's mean gaze.

    Args:
        gaze: (B, frames, 2) fractions of the crop; NaN for none.
        grid: The attention's (T, H, W).
        supervision: The Gaussian's width, and where in a cell it is read.

    Returns:
        (B, T, H, W) targets, and (B, T) whether each step has any gaze.
    """
    steps, height, width = grid
    mean = torch.stack([part.nanmean(dim=1) for part in gaze.tensor_split(steps, dim=1)], dim=1)
    sigma = supervision.sigma_cells or height / 2
    across, down = (
        torch.exp(
            -0.5
            * (
                (torch.arange(cells, device=gaze.device) + 0.5 * supervision.cell_centres - cells * at[..., None])
                / sigma
            )
            ** 2
        )
        for cells, at in zip((width, height), mean.nan_to_num().unbind(-1), strict=True)
    )
    return down[..., :, None] * across[..., None, :], mean.isfinite().all(dim=-1)
