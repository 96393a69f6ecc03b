"""Models whose use of gaze, and of the label, is known beforehand. Everything here is generated."""

from pathlib import Path

import numpy as np
import torch
from torch import nn

import gazeprobe
from analyses import tasks
from gazeprobe.data.encoding import write_mp4

_TRAINING = {"steps": 300, "optimiser": "ranger", "rate": 0.02}


class IgnoresGaze(nn.Module):
    """Names the brighter colour, and never reads its gaze input."""

    def __init__(self) -> None:
        super().__init__()
        self.features = nn.AdaptiveAvgPool3d((1, 4, 4))

    def forward(self, rgb: torch.Tensor, gaze: torch.Tensor) -> torch.Tensor:
        return 50 * self.features(rgb).mean(dim=(2, 3, 4))[:, :2]


def ablations(folder: Path, clips: int = 400) -> dict[str, gazeprobe.Analysis]:
    """Ablate a model that ignores gaze, one that needs it, and one trained on gaze that tells nothing."""
    useless = tasks.task_study(folder / "useless", tasks.brighter, train=600, test=clips, people=9)
    needed = tasks.task_study(folder / "needed", tasks.looked_at, train=200, test=100, people=9)
    ignoring = gazeprobe.Model(
        IgnoresGaze(), "features", ["a", "b"], frames=8, resize=64, crop=64, inputs=("rgb", "gaze")
    )
    results = {"ignores gaze": gazeprobe.ablate(model=ignoring, data=useless, split="test", out=folder / "ignores.h5")}
    for name, data, network in (
        ("needs gaze", needed, tasks.WITH_GAZE),
        ("trained on gaze that tells nothing", useless, tasks.WITH_GAZE),
    ):
        recipe = tasks.recipe(data.parent / "recipe", network, training=_TRAINING)
        trained = gazeprobe.train(recipe, data=data, out=data.parent / "trained")
        results[name] = gazeprobe.ablate(model=trained.checkpoint, out=data.parent / "run.h5")
    return results


def noise_pooling(folder: Path, clips: int = 400, classes: int = 20) -> gazeprobe.Analysis:
    """Pool a random linear head's features of noise video, under labels and gaze drawn at random."""
    rng, frames = np.random.default_rng(0), 4
    noise = rng.integers(0, 256, (clips * frames, 64, 64, 1), dtype=np.uint8).repeat(3, axis=3)
    write_mp4(
        folder / "noise.mp4", ((frame / 4, picture) for frame, picture in enumerate(noise)), 4, preset="ultrafast"
    )
    gaze = rng.uniform(0, 64, (clips, 2)).repeat(frames, axis=0)
    tasks.write_table(folder / "noise.csv", "frame,x,y", [(frame, *xy) for frame, xy in enumerate(gaze)])
    rows = [("noise.mp4", "noise.csv", rng.integers(classes), f"P{clip % 8}", clip, clip + 1) for clip in range(clips)]
    data = tasks.write_table(folder / "manifest.csv", "video,gaze,label,participant,start,end", rows)
    torch.manual_seed(0)
    head = nn.Linear(64, classes, bias=False)
    net = nn.Sequential(nn.Conv3d(3, 64, (1, 8, 8), (1, 8, 8), bias=False), nn.AdaptiveAvgPool3d(1), nn.Flatten(), head)
    names = [f"class {index}" for index in range(classes)]
    model = gazeprobe.Model(net, "0", names, frames=frames, stride=1, resize=64, crop=64, mean=(0.5,) * 3, gaze_sigma=8)
    return gazeprobe.pool(model=model, data=data, out=folder / "noise.h5")
