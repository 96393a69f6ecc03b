"""SlowFast R50 from pytorchvideo: two pathways at two rates, whose maps add.

pip install pytorchvideo
gazeprobe hitrate --model examples/slowfast.py:build --data DATA --classes CLASSES.txt
"""

import torch
from pytorchvideo.models.slowfast import create_slowfast
from torch import nn

import gazeprobe

WEIGHTS = "SLOWFAST_8x8_R50.pyth"


class TwoPathways(nn.Module):
    """Gives the fast pathway all 32 frames, and the slow one 8 of them."""

    def __init__(self, net: nn.Module) -> None:
        super().__init__()
        self.net = net

    def forward(self, video: torch.Tensor) -> torch.Tensor:
        return self.net([video[:, :, torch.linspace(0, 31, 8).long()], video])


def build() -> gazeprobe.Model:
    weights = torch.load(WEIGHTS, map_location="cpu")["model_state"]
    classes = len(weights["blocks.6.proj.bias"])
    net = create_slowfast(model_num_class=classes)
    net.load_state_dict(weights)
    return gazeprobe.Model(
        TwoPathways(net),
        # 8 and 32 steps in time. gazeprobe repeats the slow pathway's to match.
        layer=["net.blocks.4.multipathway_blocks.0", "net.blocks.4.multipathway_blocks.1"],
        classes=[f"class {index}" for index in range(classes)],
        frames=32,
        stride=2,
    )
