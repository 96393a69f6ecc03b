"""The networks of Zhang et al. (2022): a backbone for each input, attention between stages, and one head."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import nn

from gazeprobe import choices
from gazeprobe.errors import GazeprobeError, require_choice
from gazeprobe.models.attention import AGGREGATES, CrossModalityAttention
from gazeprobe.models.backbone import Backbone, classifier
from gazeprobe.models.inception import InceptionI3D
from gazeprobe.models.resnet import ResNetI3D


class _NonLocalInEach(nn.ModuleList):
    def forward(self, features: Sequence[torch.Tensor]) -> list[torch.Tensor]:
        return [block([one])[0] for block, one in zip(self, features, strict=True)]


class StreamNet(nn.Module):
    """Called with one (B, C, T, H, W) tensor for each stream; gives (B, classes) logits.

    Args:
        classes: The number of outputs.
        streams: Any of ``rgb``, ``flow`` and, last, ``gaze``. The gaze stream has a quarter of the width and, in a
            ResNet, half of the depth.
        backbone: ``resnet`` or ``inception``.
        fusion: ``cma`` across the streams, or ``non-local`` within each.
        after: The stages that such a block follows, like ``res4`` or ``Mixed_4f``; none by default.
        aggregate: How streams join, in those blocks and before the head: ``sum`` or ``concat``.
        width: The backbones' width.
        depths: A ResNet's depths.
        variant: A ResNet's variant.
        activation: An Inception network's activation.
        dropout: The share of pooled features dropped in training.
    """

    STAGES = ("before_gaze", "after_gaze", "classify")

    def __init__(
        self,
        classes: int,
        *,
        streams: Sequence[str] = ("rgb",),
        backbone: str = "resnet",
        fusion: str = "cma",
        after: Sequence[str] = (),
        aggregate: str = "sum",
        width: int = 64,
        depths: Sequence[int] = (3, 4, 6, 3),
        variant: str = "original",
        activation: str = "relu",
        dropout: float = 0.7,
    ) -> None:
        super().__init__()
        self.config = {name: value for name, value in locals().items() if name not in ("self", "__class__")}
        require_choice("backbone", backbone, ("resnet", "inception"))
        require_choice("fusion", fusion, ("cma", "non-local"))
        require_choice("aggregate", aggregate, AGGREGATES)
        if not streams or len(set(streams)) < len(streams) or "gaze" in (*streams[:-1], streams[0]):
            raise GazeprobeError(f"streams names rgb, flow or both, then gaze if at all; got {list(streams)}.")
        if "gaze" in streams and aggregate == "sum":
            raise GazeprobeError("The gaze stream is narrower than the others, so aggregate must be 'concat'.")

        def stream(name: str) -> Backbone:
            require_choice("a stream", name, choices.INPUT_CHANNELS)
            channels, own_width = choices.INPUT_CHANNELS[name], max(1, width // 4) if name == "gaze" else width
            if backbone == "inception":
                return InceptionI3D(width=own_width, channels=channels, activation=activation)
            halved = [max(1, round(sum(depths) / len(depths) / 2))] * len(depths)
            return ResNetI3D(
                depths=halved if name == "gaze" else depths, width=own_width, channels=channels, variant=variant
            )

        self.backbones = [stream(name) for name in streams]
        self.streams = nn.ModuleDict(zip(streams, self.backbones, strict=True))  # type: ignore[arg-type]
        stages = self.backbones[0].channels
        for stage in after:
            require_choice("after", stage, stages)
        self.fusions = nn.ModuleDict()
        for stage in (stage for stage in stages if stage in after):
            widths = [one.channels[stage] for one in self.backbones]
            across = fusion == "cma"
            self.fusions[stage] = (
                CrossModalityAttention(widths, aggregate)
                if across
                else _NonLocalInEach(map(CrossModalityAttention.non_local, widths))
            )
        self.features = nn.ModuleDict({name: nn.Identity() for name in streams})
        self.aggregate = aggregate
        final = [one.channels[one.last_stage] for one in self.backbones]
        self.head = classifier(final[0] if aggregate == "sum" else sum(final), classes, dropout)

    @property
    def layers(self) -> list[str]:
        """Each stream's final features, whose maps add."""
        return [f"features.{name}" for name in self.streams]

    def before_gaze(self, *video: torch.Tensor) -> list[torch.Tensor]:
        """Every stream but gaze, as far as the first attention block."""
        first = next(iter(self.fusions), None)
        return [backbone.run(one, through=first) for backbone, one in zip(self.backbones, video, strict=False)]

    def after_gaze(self, shared: Sequence[torch.Tensor], *gaze: torch.Tensor) -> list[torch.Tensor]:
        """Each stream's final features, from the result of ``before_gaze`` and any gaze input."""
        stops = [*self.fusions, None]
        features = [*shared, *(self.backbones[-1].run(one, through=stops[0]) for one in gaze)]
        for stage, following in pairwise(stops):
            fused = self.fusions[str(stage)](features)
            features = [
                backbone.run(one, stage, following) for backbone, one in zip(self.backbones, fused, strict=True)
            ]
        return [mark(one) for mark, one in zip(self.features.values(), features, strict=True)]

    def classify(self, pooled: Sequence[torch.Tensor]) -> torch.Tensor:
        """Logits from each stream's (B, C) pooled features."""
        return self.head(sum(pooled[1:], pooled[0]) if self.aggregate == "sum" else torch.cat(list(pooled), dim=1))

    def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
        count = len(self.streams) - ("gaze" in self.streams)
        features = self.after_gaze(self.before_gaze(*inputs[:count]), *inputs[count:])
        return self.classify([one.mean(dim=(2, 3, 4)) for one in features])
