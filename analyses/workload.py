"""The benchmark's work: generated clips of EGTEA's size and lengths, and full-size networks."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from analyses.tasks import write_table
from gazeprobe.data.encoding import write_mp4
from gazeprobe.models import InceptionI3D, Model, ResNetI3D, StreamNet, save_checkpoint
from gazeprobe.models.pretrained import imagenet

# Frames a clip, at 40 evenly spaced quantiles of EGTEA's test split 1. Of the paper's ten windows a clip, 44.5% differ
# on these lengths, and 44.3% on the whole split.
LENGTHS = (
    *(18, 20, 21, 25, 26, 28, 29, 30, 31, 33, 36, 37, 38, 40, 41, 42, 44, 46, 49, 52),
    *(54, 57, 62, 64, 67, 73, 77, 84, 88, 97, 103, 112, 123, 137, 169, 196, 237, 301, 442, 763),
)
CLASSES = [f"action {index}" for index in range(106)]
_RATE = 24


def write_model(path: Path) -> None:
    """Inflate ImageNet's ResNet-50. Its first 106 classes stand in for EGTEA's actions."""
    start, net = imagenet("resnet"), ResNetI3D(len(CLASSES))
    start.load_into(net, "backbone", fresh=("head.",))
    net.head.load_state_dict({key: value[: len(CLASSES)] for key, value in start.parts["head"].items()})
    mean, std = start.scaling
    save_checkpoint(Model(net, net.last_stage, CLASSES, mean=mean, std=std), path, overwrite=True)


def write_inception(path: Path) -> None:
    """Inception I3D with random weights, scaled so that features keep their size from layer to layer."""
    torch.manual_seed(0)
    net = InceptionI3D(len(CLASSES))
    for name, weight in net.named_parameters():
        if name.endswith("conv.weight"):
            torch.nn.init.kaiming_normal_(weight, nonlinearity="relu")
    save_checkpoint(Model(net, net.last_stage, CLASSES, mean=(0.5,) * 3, std=(0.5,) * 3), path, overwrite=True)


def write_gaze_model(path: Path) -> None:
    """The RGB-and-gaze ResNet-50 with CMA after res4 and res5: ImageNet's weights for RGB, and random ones else."""
    start, net = (
        imagenet("resnet"),
        StreamNet(len(CLASSES), streams=("rgb", "gaze"), aggregate="concat", after=("res4", "res5")),
    )
    start.load_into(net.streams["rgb"], "backbone")
    mean, std = start.scaling
    model = Model(net, net.layers, CLASSES, mean=mean, std=std, inputs=("rgb", "gaze"), stages=StreamNet.STAGES)
    save_checkpoint(model, path, overwrite=True)


def write_clips(folder: Path, seed: int = 0) -> Path:
    """Write a video and a gaze table for each length, and their manifest."""
    rng = np.random.default_rng(seed)
    rows = []
    for index, length in enumerate(rng.permutation(LENGTHS)):
        write_mp4(folder / f"{index}.mp4", footage(length, rng, 640, 480), _RATE)
        gaze = np.repeat(rng.normal((320, 300), (70, 60), (length, 2)), 8, axis=0)[:length]
        np.savetxt(
            folder / f"{index}.csv", np.c_[np.arange(length), gaze], "%.6g", ",", header="frame,x,y", comments=""
        )
        rows.append([f"{index}.mp4", f"{index}.csv", CLASSES[rng.integers(len(CLASSES))], f"P{index % 8}"])
    return write_table(folder / "manifest.csv", "video,gaze,label,participant", rows)


def footage(length: int, rng: np.random.Generator, width: int, height: int) -> Iterator[tuple[float, np.ndarray]]:
    """A camera that sways over a scene with detail at every scale, with noise so that decoding has work to do."""
    margin = width // 4
    size = (width + 2 * margin, height + 2 * margin)
    scene = np.zeros((size[1], size[0], 3))
    for cells, contrast in ((5, 130), (17, 70), (60, 40), (240, 25)):
        noise = Image.fromarray(rng.integers(0, 256, (cells, cells, 3), dtype=np.uint8))
        scene += (
            np.asarray(noise.resize(size, Image.Resampling.BICUBIC if cells > 20 else Image.Resampling.NEAREST))
            / 255
            * contrast
        )
    picture, phase = scene.clip(0, 245).astype(np.uint8), rng.uniform(0, 6, 2)
    for frame in range(length):
        left, top = (margin * (1 + np.sin(phase + frame / np.array([23, 31])))).astype(int)
        grain = rng.integers(0, 8, (height, width, 1), dtype=np.uint8)
        yield frame / _RATE, picture[top : top + height, left : left + width] + grain
