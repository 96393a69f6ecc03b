"""Small networks whose maps are known."""

from collections import OrderedDict

import h5py
import torch
from torch import nn

import gazeprobe
from gazeprobe.models.backbone import GlobalAverage
from tests.studies import CLASSES


class BlobNet(nn.Module):
    """Class 0 finds red and class 1 green."""

    def __init__(self, grid=(8, 8, 8), gain=20.0):
        super().__init__()
        self.features = nn.AdaptiveAvgPool3d(grid)
        self.fc = nn.Linear(3, 2)
        self.fc.weight.data, self.fc.bias.data = gain * torch.eye(2, 3), torch.tensor([0.01, -0.01])

    def forward(self, video):
        return self.fc(self.features(video).mean((2, 3, 4)))


def wrap(net, layer="features", classes=CLASSES, **settings):
    plain = {"frames": 8, "stride": 1, "resize": 64, "crop": 64, "mean": (0, 0, 0), "std": (1, 1, 1)}
    return gazeprobe.Model(net, layer, classes, **plain | settings)


def blob_model():
    return wrap(BlobNet())


def conv_net(*, hidden=False, inplace=False):
    """A random network whose head is linear on ``features``, unless it has a hidden layer."""
    torch.manual_seed(1)
    norm = nn.BatchNorm3d(6)
    norm.running_mean.normal_(0, 0.1)
    norm.running_var.uniform_(0.5, 2)
    head = [nn.Linear(8, 16), nn.ReLU(), nn.Linear(16, 2)] if hidden else [nn.Dropout(), nn.Linear(8, 2)]
    return nn.Sequential(
        OrderedDict(
            early=nn.Conv3d(3, 6, (2, 4, 4), (2, 4, 4)),
            norm=norm,
            relu=nn.ReLU(inplace),
            features=nn.Conv3d(6, 8, 3, (1, 2, 2), 1),
            pool=GlobalAverage(),
            head=nn.Sequential(*head),
        )
    )


def stored(result, name="map_true"):
    with h5py.File(result.path) as file:
        return file["windows"][name][:]
