"""The spatiotemporal attention module (Lu, Liao and Li, "Learning Spatiotemporal Attention for Egocentric Action
Recognition", 2019), with the expanded attention and activations of Straminsky et al."""

from collections.abc import Sequence

import torch
from torch import nn

from gazeprobe import choices
from gazeprobe.errors import GazeprobeError, require_choice, require_count
from gazeprobe.models.backbone import GlobalAverage, classifier
from gazeprobe.models.inception import LAST_BLOCK, InceptionBlock, InceptionI3D, unit

NORMALISATIONS = ("min-max", "subtract-min")


class Attention(nn.Module):
    """Features to a (B, 1, T, H, W) map, normalised over each window's time and space together."""

    def __init__(self, channels: int, blocks: int, width: int, activation: str, normalisation: str) -> None:
        super().__init__()
        require_choice("normalisation", normalisation, NORMALISATIONS)
        self.blocks = nn.Sequential(*(InceptionBlock(channels, LAST_BLOCK, width, activation) for _ in range(blocks)))
        # With one output, the usual initial weights would be huge, and behind a batch norm would barely learn.
        self.predict = unit(channels, 1, 1, activation)
        self.predict.get_submodule("conv").reset_parameters()  # type: ignore[operator]
        self.normalisation = normalisation
        self.copy_first_block(to=range(1, blocks))

    def copy_first_block(self, to: Sequence[int]) -> None:
        """Give later blocks the first one's convolutions, leaving their batch norms as they are."""
        convolutions = {key: value for key, value in self.blocks[0].state_dict().items() if ".conv." in key}
        for index in to:
            self.blocks[index].load_state_dict(convolutions, strict=False)

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        raw = self.predict(self.blocks(features))
        shifted = raw - raw.amin(dim=(2, 3, 4), keepdim=True)
        if self.normalisation == "subtract-min":
            return shifted
        highest = shifted.amax(dim=(2, 3, 4), keepdim=True)
        return shifted / torch.where(highest > 0, highest, 1)


class _Stream(nn.Module):
    def __init__(
        self, name: str, classes: int, blocks: int, width: int, activation: str, normalisation: str, dropout: float
    ) -> None:
        super().__init__()
        self.backbone = InceptionI3D(width=width, channels=choices.INPUT_CHANNELS[name], activation=activation)
        channels = self.backbone.channels[self.backbone.last_stage]
        self.attention = Attention(channels, blocks, width, activation, normalisation) if blocks else None
        self.features = nn.Identity()
        self.head = classifier(channels, classes, dropout, GlobalAverage())

    def forward(self, video: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor | None]:
        features = self.backbone(video)
        attention = self.attention(features) if self.attention else None
        return self.head(self.features(features if attention is None else features * attention)), attention


class STAM(nn.Module):
    """Called with one (B, C, T, H, W) tensor for each stream; gives (B, classes) logits, the mean of the streams'.

    Args:
        classes: The number of outputs.
        streams: ``rgb``, ``flow`` or both. They share nothing, and are fused late.
        attention_blocks: Inception blocks in the attention module: Lu's 1, Straminsky's 3, or 0 for plain I3D.
        normalisation: The paper's ``min-max``, or ``subtract-min``, which Lu's code computes and Lu's weights need.
        activation: ``relu``, ``leaky-relu``, ``swish``, ``gelu`` or ``mish``, in the backbone too.
        width: The backbones' width.
        dropout: The share of pooled features dropped in training.
    """

    def __init__(
        self,
        classes: int,
        *,
        streams: Sequence[str] = ("rgb",),
        attention_blocks: int = 1,
        normalisation: str = "min-max",
        activation: str = "relu",
        width: int = 64,
        dropout: float = 0.5,
    ) -> None:
        super().__init__()
        self.config = {name: value for name, value in locals().items() if name not in ("self", "__class__")}
        require_count("attention_blocks", attention_blocks, 0, 16)
        if sorted(streams) not in (["rgb"], ["flow"], ["flow", "rgb"]):
            raise GazeprobeError(f"STAM's streams are rgb, flow or both; got {list(streams)}. Gaze only supervises it.")
        settings = (classes, attention_blocks, width, activation, normalisation, dropout)
        self.streams = nn.ModuleDict({name: _Stream(name, *settings) for name in streams})
        self.layers = [f"streams.{name}.features" for name in streams]
        self.attention_layers = [f"streams.{name}.attention" for name in streams if attention_blocks]

    def each(self, *inputs: torch.Tensor) -> list[tuple[torch.Tensor, torch.Tensor | None]]:
        """Each stream's own logits and attention map."""
        return [stream(video) for stream, video in zip(self.streams.values(), inputs, strict=True)]

    def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
        return torch.stack([logits for logits, _ in self.each(*inputs)]).mean(dim=0)
