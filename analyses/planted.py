"""Models whose use of gaze, and of the label, is known beforehand. Everything here is generated."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

import gazeprobe
from analyses import tasks
from gazeprobe.data.encoding import write_mp4
from gazeprobe.data.sources import read_study
from gazeprobe.maps.inputs import model_inputs
from gazeprobe.training.samples import Samples

_TRAINING = {"steps": 300, "optimiser": "ranger", "rate": 0.02}


class IgnoresGaze(nn.Module):
    """Names the brighter colour, and never reads its gaze input."""

    def __init__(self) -> None:
        super().__init__()
        self.features = nn.AdaptiveAvgPool3d((1, 4, 4))

    def forward(self, rgb: torch.Tensor, gaze: torch.Tensor) -> torch.Tensor:
        return 50 * self.features(rgb).mean(dim=(2, 3, 4))[:, :2]


class Logistic(nn.Module):
    """A linear fit, without a bias, on the picture's red and on the gaze input's energy.

    That energy is the same wherever gaze is, so training makes it the bias. Uniform gaze has far less of it.
    """

    def __init__(self) -> None:
        super().__init__()
        self.features, self.fc = nn.AdaptiveAvgPool3d((1, 4, 4)), nn.Linear(2, 2, bias=False)

    def forward(self, rgb: torch.Tensor, gaze: torch.Tensor) -> torch.Tensor:
        return self.fc(self.features(torch.cat([30 * rgb[:, :1], gaze**2 / 80], dim=1)).mean(dim=(2, 3, 4)))


def _model(net: nn.Module) -> gazeprobe.Model:
    settings: dict[str, Any] = {"frames": 8, "resize": 64, "crop": 64, "mean": (0, 0, 0), "std": (1, 1, 1)}
    return gazeprobe.Model(net, "features", ["a", "b"], inputs=("rgb", "gaze"), gaze_sigma=2, **settings)


def _trained_logistic(data: Path) -> gazeprobe.Model:
    torch.manual_seed(0)
    model, study = _model(Logistic()), read_study(data, split="train")
    batch = list(Samples(study, model, None, None, 0).read(range(len(study.clips)), 2, 8))
    inputs, labels = model_inputs(model, batch, torch.device("cpu")), torch.tensor([one.label for one in batch])
    optimiser = torch.optim.LBFGS(model.net.parameters(), max_iter=50, line_search_fn="strong_wolfe")

    def loss() -> torch.Tensor:
        optimiser.zero_grad()
        (value := nn.functional.cross_entropy(model.net(*inputs), labels)).backward()
        return value

    optimiser.step(loss)
    return model


def ablations(folder: Path) -> dict[str, gazeprobe.Analysis]:
    """Ablate a model that ignores gaze, one that needs it, and one trained on gaze that tells nothing."""
    useless = tasks.task_study(folder / "useless", tasks.brighter, train=200, test=400, people=9)
    needed = tasks.task_study(folder / "needed", tasks.looked_at, train=200, test=100, people=9)
    recipe = tasks.recipe(folder / "needs", tasks.WITH_GAZE, training=_TRAINING)
    cases: dict[str, tuple[gazeprobe.Model | Path, Path]] = {
        "ignores gaze": (_model(IgnoresGaze()), useless),
        "needs gaze": (gazeprobe.train(recipe, data=needed, out=folder / "needs").checkpoint, needed),
        "trained on gaze that tells nothing": (_trained_logistic(useless), useless),
    }
    return {
        name: gazeprobe.ablate(model=model, data=data, split="test", out=folder / f"{name}.h5")
        for name, (model, data) in cases.items()
    }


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
