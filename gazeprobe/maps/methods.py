"""The ways of making a map. Each takes a batch, and gives signed maps on the layer's grid."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial

import torch
from torch import nn

from gazeprobe.errors import GazeprobeError
from gazeprobe.maps.head import LinearHead
from gazeprobe.maps.inputs import Inputs
from gazeprobe.maps.network import Network, as_leaf, gradients

INTEGRATION_STEPS = 32
# Occlusion runs the network once a cell, so it uses no finer a grid than this.
OCCLUSION_GRID = (8, 14, 14)
_INNER_BATCH = 4

# Given a batch's logits, the (B, n) classes to explain.
Wanted = Callable[[torch.Tensor], torch.Tensor]


@dataclass(frozen=True)
class Explained:
    """A batch's (B, classes) logits, its layers' features, and the (B, n, T, H, W) maps of its (B, n) classes.

    ``more`` gives the (B, T, H, W) maps of other (B,) classes, where that needs no second pass.
    """

    logits: torch.Tensor
    grids: list[torch.Tensor]
    classes: torch.Tensor
    maps: torch.Tensor
    more: Callable[[torch.Tensor], torch.Tensor] | None = None

    @classmethod
    def of_all(cls, logits: torch.Tensor, grids: list[torch.Tensor], maps: torch.Tensor) -> "Explained":
        """With a map for every class, or one map that stands for them all."""
        classes = torch.arange(logits.shape[1], device=maps.device).expand_as(logits)
        return cls(logits, grids, classes, maps.expand(-1, logits.shape[1], -1, -1, -1))

    def holds(self, wanted: torch.Tensor) -> bool:
        """Whether each window has the map of its (B,) wanted class."""
        return bool((self.classes == wanted.to(self.classes.device)[:, None]).any(dim=1).all())

    def of(self, wanted: torch.Tensor) -> torch.Tensor:
        """Those (B, T, H, W) maps."""
        column = (self.classes == wanted.to(self.classes.device)[:, None]).int().argmax(dim=1)
        return self.maps[torch.arange(len(column), device=column.device), column]


@dataclass(frozen=True)
class Explainer:
    """One method on one network, whose layer has ``grid`` cells and, if it is linear, this ``head``."""

    network: Network
    method: str
    grid: tuple[int, ...]
    head: LinearHead | None

    @property
    def batches(self) -> bool:
        """Whether windows gain from running together. Methods that run each window many times batch those instead."""
        return self.method not in ("integrated-gradients", "occlusion")

    def logits(self, inputs: Inputs) -> torch.Tensor:
        """Logits alone."""
        return self.forward(inputs)[0]

    def forward(self, inputs: Inputs) -> tuple[torch.Tensor, list[torch.Tensor]]:
        """Logits and the layers' features."""
        if self.method == "cam" and self.head:
            explained = self._cams(self.head, inputs)
            return explained.logits, explained.grids
        with torch.no_grad():
            return self.network.run(inputs)

    def _cams(self, head: LinearHead, inputs: Inputs) -> Explained:
        """Every class's map. Their means are the logits in fp32, and are held against the network's own."""
        with torch.no_grad():
            logits, grids = self.network.run(inputs)
            maps = head.maps(grids)
        tolerance = 1e-3 if self.network.precision == "fp32" else 0.1
        gap = (logits - maps.mean((2, 3, 4))).nan_to_num(0, 0, 0).abs().max()
        if gap > tolerance * maps.abs().max():
            raise GazeprobeError(
                f"The head of {self.network.model.name} was linear on the first window, but is not on a later one. "
                "Pass --method hirescam."
            )
        return Explained.of_all(maps.mean((2, 3, 4)), grids, maps)

    def _attention(self, inputs: Inputs) -> Explained:
        """The network's own map, whatever the class; the mean, if it has several."""
        maps: list[torch.Tensor] = []
        with ExitStack() as hooks:
            for name in self.network.model.attention:
                module = self.network.net.get_submodule(name)
                hooks.enter_context(
                    module.register_forward_hook(lambda _module, _args, out: maps.append(out.float().clone()))
                )
            logits, grids = self.forward(inputs)
        if not maps or any(one.ndim != 5 or one.shape != (len(logits), 1, *maps[0].shape[2:]) for one in maps):
            raise GazeprobeError(f"attention must give (B, 1, T, H, W) maps; got {[tuple(one.shape) for one in maps]}.")
        return Explained.of_all(logits, grids, torch.stack(maps).mean(0))

    def __call__(self, inputs: Inputs, wanted: Wanted) -> Explained:
        """Explain the wanted classes; the classic CAM explains all, at no further cost."""
        if self.method == "cam" and self.head:
            return self._cams(self.head, inputs)
        if self.method == "attention":
            return self._attention(inputs)

        if self.method == "hirescam":
            logits, grids = self.network.run(inputs, as_leaf)
        else:
            logits, grids = self.forward(inputs)
        classes = wanted(logits.detach()).to(logits.device)
        columns: list[torch.Tensor] = []
        for target in classes.T:
            if columns and torch.equal(target, classes[:, 0]):
                columns.append(columns[0])
            elif self.method == "hirescam":
                columns.append(_hirescam(logits, grids, target))
            else:
                columns.append(_THROUGH_CAPTUM[self.method](self, inputs, target).detach().float())
        more = partial(_hirescam, logits, grids) if self.method == "hirescam" else None
        return Explained(logits.detach(), [grid.detach() for grid in grids], classes, torch.stack(columns, dim=1), more)


def _hirescam(logits: torch.Tensor, grids: list[torch.Tensor], target: torch.Tensor) -> torch.Tensor:
    """Gradient times activation, summed over channels (Draelos and Carin, 2020).

    It is multiplied by the number of cells, so that under a linear head it is the classic CAM less the bias.
    """
    slopes = gradients(logits.gather(1, target[:, None]).sum() * grids[0][0, 0].numel(), grids)
    products = [(slope.float() * grid.detach().float()).sum(1) for slope, grid in zip(slopes, grids, strict=True)]
    return torch.stack(products).sum(0)


def _gradcam(explainer: Explainer, inputs: Inputs, target: torch.Tensor) -> torch.Tensor:
    """Grad-CAM (Selvaraju et al., 2017) as captum defines it: gradients averaged over time and space, and no ReLU."""
    from captum.attr import LayerGradCam

    def forward(*tensors: torch.Tensor) -> torch.Tensor:
        return explainer.network.run(tuple(tensor.detach() for tensor in tensors), as_leaf)[0]

    maps = [LayerGradCam(forward, tap).attribute(inputs, target)[:, 0].float() for tap in explainer.network.taps]
    return torch.stack(maps).sum(0) * maps[0][0].numel()


def _of_video(explainer: Explainer, inputs: Inputs) -> tuple[Callable[..., torch.Tensor], Inputs, Inputs | None]:
    """The network as a function of RGB and flow first and of gaze last; then those inputs; then gaze, held fixed."""
    names = list(explainer.network.model.inputs)
    order = sorted(range(len(names)), key=lambda index: names[index] == "gaze")
    arranged, count = tuple(inputs[index].contiguous() for index in order), len(names) - names.count("gaze")

    def forward(*tensors: torch.Tensor) -> torch.Tensor:
        return explainer.network(*(tensors[order.index(index)] for index in range(len(names))))

    return forward, arranged[:count], arranged[count:] or None


def _integrated_gradients(explainer: Explainer, inputs: Inputs, target: torch.Tensor) -> torch.Tensor:
    """Integrated gradients (Sundararajan et al., 2017) from the mean colour to the pixels, summed within each cell."""
    from captum.attr import IntegratedGradients

    forward, video, gaze = _of_video(explainer, inputs)
    shares = IntegratedGradients(forward).attribute(
        video, target=target, additional_forward_args=gaze, n_steps=INTEGRATION_STEPS, internal_batch_size=len(target)
    )
    pixels = torch.cat(shares, dim=1).sum(1)
    means = nn.functional.adaptive_avg_pool3d(pixels, explainer.grid)  # type: ignore[arg-type]
    return means * pixels[0].numel() / means[0].numel()


def _occlusion(explainer: Explainer, inputs: Inputs, target: torch.Tensor) -> torch.Tensor:
    """The drop in the logit when one cell's pixels are set to the mean colour (Zeiler and Fergus, 2014)."""
    from captum.attr import FeatureAblation

    forward, video, gaze = _of_video(explainer, inputs)
    size = video[0].shape[2:]
    grid = [min(sizes) for sizes in zip(explainer.grid, OCCLUSION_GRID, size, strict=True)]
    cells = torch.arange(grid[0] * grid[1] * grid[2], device=target.device).view(1, 1, *grid)
    mask = nn.functional.interpolate(cells.float(), size, mode="nearest-exact").long()
    with torch.no_grad():
        drops = FeatureAblation(forward).attribute(
            video,
            target=target,
            additional_forward_args=gaze,
            feature_mask=(mask,) * len(video),
            perturbations_per_eval=max(1, _INNER_BATCH // len(target)),
        )
    return nn.functional.interpolate(drops[0][:, :1], grid, mode="nearest-exact")[:, 0]


_THROUGH_CAPTUM = {"gradcam": _gradcam, "integrated-gradients": _integrated_gradients, "occlusion": _occlusion}
