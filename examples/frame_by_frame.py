"""A 2D ResNet-18 from torchvision, run on each frame, with the frames' logits averaged.

gazeprobe hitrate --model examples/frame_by_frame.py:build --data DATA --classes CLASSES.txt
"""

import torch
import torchvision
from torch import nn

import gazeprobe

WEIGHTS = "resnet18.pth"


class EveryFrame(nn.Module):
    """Folds time into the batch."""

    def __init__(self, net: nn.Module) -> None:
        super().__init__()
        self.net = net

    def forward(self, video: torch.Tensor) -> torch.Tensor:
        frames = video.transpose(1, 2).flatten(0, 1)
        return self.net(frames).unflatten(0, (len(video), -1)).mean(dim=1)


def build() -> gazeprobe.Model:
    weights = torch.load(WEIGHTS, map_location="cpu")
    classes = len(weights["fc.bias"])
    net = torchvision.models.resnet18(num_classes=classes)
    net.load_state_dict(weights)
    return gazeprobe.Model(
        EveryFrame(net),
        layer="net.layer4",
        layout="(b t) c h w",
        classes=[f"class {index}" for index in range(classes)],
        frames=8,
        stride=1,
        mean=(0.485, 0.456, 0.406),
        std=(0.229, 0.224, 0.225),
    )
