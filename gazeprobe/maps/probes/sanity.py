"""Checks that maps depend on the weights and the class (Adebayo et al., 2018), and mark what the model uses."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import nn

from gazeprobe.choices import MASKED_AREA
from gazeprobe.data.substitutes import seeded
from gazeprobe.maps.engine import set_up
from gazeprobe.maps.feed import Window
from gazeprobe.maps.network import private_copy
from gazeprobe.maps.probes.base import Arrays, Batch, Probe


class Sanity(Probe):
    """Adds ``map_random_weights`` and ``map_wrong_class``, and the logits with part of the video masked.

    ``most-active`` and ``least-active`` mask by the map of the window's own top class, so that no label leaks in.
    ``elsewhere`` is the first mask, moved to a random place.
    """

    def prepare(self, first: Sequence[Window]) -> None:
        net, generator = private_copy(self.model.net, torch.device("cpu")), torch.Generator().manual_seed(self.seed)
        for weight in net.parameters():
            if weight.ndim > 1:  # noise of the same size; biases and norms stay, so that activations keep theirs
                weight.data = torch.randn(weight.shape, generator=generator) * weight.square().mean().sqrt()
        random = replace(self.model, net=net, name=f"{self.model.name} with random weights")
        self._random = set_up(random, first, self.device, self.engine.exact.method, "fp32", check=False).explainer

    def batch(self, batch: Batch) -> Arrays:
        clips, explainer = [window.segment.clip for window in batch.windows], batch.explainer
        true, wrong = torch.as_tensor(self.labels[clips]), torch.tensor([self.decoy(clip) for clip in clips])
        top = batch.logits.argmax(dim=1).cpu()
        explained = batch.explained
        if not (explained.holds(wrong) and explained.holds(top)):
            explained = explainer(batch.map_inputs, lambda _: torch.stack([wrong, top], dim=1))
        arrays = {
            "map_wrong_class": explained.of(wrong),
            "map_random_weights": self._random(batch.map_inputs, lambda _: true[:, None]).of(true),
        }

        pixels = nn.functional.interpolate(explained.of(top)[:, None], batch.inputs[0].shape[2:], mode="trilinear")
        order = pixels.nan_to_num().flatten(3).argsort(dim=3)
        count = round(MASKED_AREA * order.shape[3])
        masks = {
            name: torch.zeros_like(order, dtype=torch.bool).scatter_(3, chosen, True).view_as(pixels)
            for name, chosen in (("most-active", order[..., -count:]), ("least-active", order[..., :count]))
        }
        masks["elsewhere"] = torch.stack(
            [
                mask.roll(self._shift(window), (2, 3))
                for mask, window in zip(masks["most-active"], batch.windows, strict=True)
            ]
        )
        for name, mask in masks.items():
            inputs = zip(self.model.inputs, batch.inputs, strict=True)
            with explainer.network.same_video():  # a new video: nothing may be shared with the last
                arrays[name] = explainer.logits(tuple(one if kind == "gaze" else one * ~mask for kind, one in inputs))
        return arrays

    def _shift(self, window: Window) -> list[int]:
        return (
            seeded(self.seed, "mask", self.study.clips[window.segment.clip].name)
            .integers(self.model.crop, size=2)
            .tolist()
        )
