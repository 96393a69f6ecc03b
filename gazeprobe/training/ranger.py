"""Ranger: RAdam (Liu et al., 2020) under Lookahead (Zhang et al., 2019), without gradient centralisation."""

from collections.abc import Iterable
from typing import Any

import torch

_SYNC_STEPS, _SHARE = 6, 0.5


class Ranger(torch.optim.RAdam):
    """With the settings of the ``pytorch_ranger`` package, which Straminsky et al. used."""

    def __init__(self, weights: Iterable[torch.Tensor], lr: float = 1e-3, weight_decay: float = 0.0) -> None:
        super().__init__(weights, lr, (0.95, 0.999), 1e-5, weight_decay, decoupled_weight_decay=True)
        for group in self.param_groups:
            group.update(slow=[weight.detach().clone() for weight in group["params"]], steps=0)
        self.register_step_post_hook(_look_ahead)


@torch.no_grad()
def _look_ahead(optimiser: torch.optim.Optimizer, *_: Any) -> None:
    """Every sixth step, the slow weights move halfway to the fast ones, and replace them."""
    for group in optimiser.param_groups:
        group["steps"] += 1
        if group["steps"] % _SYNC_STEPS == 0:
            for slow, fast in zip(group["slow"], group["params"], strict=True):
                fast.copy_(slow.lerp_(fast, _SHARE))
