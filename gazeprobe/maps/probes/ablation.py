"""Runs each window again with other gaze. A model that declares its stages runs its video only once."""

import numpy as np
import torch

from gazeprobe.maps.inputs import with_gaze
from gazeprobe.maps.probes.base import Arrays, Batch, Probe


class Ablation(Probe):
    """Adds the (classes,) logits under ``uniform``, ``donor``, ``shifted`` and ``centre`` gaze.

    With each comes ``has_<condition>``, false for a clip without such gaze. Under a linear head, ``gaze_logits`` is
    the part of the real logits that comes from layers with ``gaze`` in their name.
    """

    def batch(self, batch: Batch) -> Arrays:
        explainer, arrays = batch.explainer, Arrays()
        none = np.full((self.model.frames, 2), np.nan)
        for condition in ("uniform", "donor", "shifted", "centre"):
            paths = [
                none if condition == "uniform" else self.gaze(condition, one.segment, one.index)
                for one in batch.windows
            ]
            if condition == "uniform" and explainer.method == "cam" and batch.map_inputs is not batch.inputs:
                arrays[condition] = batch.explained.logits
            else:
                gaze = np.stack([none if path is None else path for path in paths])
                arrays[condition] = explainer.logits(with_gaze(self.model, batch.inputs, gaze))
            arrays[f"has_{condition}"] = torch.tensor([path is not None for path in paths])

        own = ["gaze" in name.casefold() for name in self.model.layers]
        if explainer.head and any(own) and not all(own):
            pooled = [grid.float().mean(dim=(2, 3, 4)) * flag for grid, flag in zip(batch.grids, own, strict=True)]
            arrays["gaze_logits"] = torch.cat(pooled, dim=1) @ explainer.head.weight.T
        return arrays
