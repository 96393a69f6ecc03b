"""The benchmarks' other studies, all generated: many clips, long recordings, and a small network to run on them."""

from pathlib import Path

import numpy as np
import torch

from analyses.tasks import write_table
from analyses.workload import CLASSES, LENGTHS, footage
from gazeprobe.data.encoding import write_mp4
from gazeprobe.models import Model, StreamNet, save_checkpoint

_RATE, _GAZE_RATE = 30, 200
_RECIPE = """network = {streams = ["rgb", "gaze"], aggregate = "concat", after = ["res3"], depths = [1, 1], width = 8}
input = {frames = 16, stride = 4, resize = 64, crop = 56}
training = {steps = 50}
"""


def write_small_model(folder: Path) -> None:
    """An RGB-and-gaze network with random weights and ResNet-50's 7×7 maps; and a recipe that trains its like."""
    torch.manual_seed(0)
    net = StreamNet(len(CLASSES), streams=("rgb", "gaze"), aggregate="concat", after=["res3"], depths=[1, 1], width=8)
    window = {"frames": 16, "stride": 4, "resize": 64, "crop": 56}
    model = Model(net, net.layers, CLASSES, inputs=("rgb", "gaze"), stages=StreamNet.STAGES, gaze_sigma=10, **window)  # type: ignore[arg-type]
    save_checkpoint(model, folder / "small.safetensors", overwrite=True)
    (folder / "small.toml").write_text(_RECIPE, encoding="utf-8")


def write_recording(stem: Path, frames: int, rng: np.random.Generator) -> None:
    """A 160×120 video, and gaze at 200 Hz that moves three times a second."""
    loop = [picture for _, picture in footage(900, rng, 160, 120)]
    pictures = ((frame / _RATE, loop[frame % len(loop)]) for frame in range(frames))
    write_mp4(stem.with_suffix(".mp4"), pictures, _RATE, preset="superfast")
    count = frames * _GAZE_RATE // _RATE
    gaze = np.repeat(rng.normal((80, 70), 18, (count // 64 + 1, 2)), 64, axis=0)[:count] + rng.normal(0, 1, (count, 2))
    rows = (
        (f"{i / _GAZE_RATE:.3f}", f"{x:.2f}", f"{y:.2f}", "fixation" if i % 64 > 6 else "saccade")
        for i, (x, y) in enumerate(gaze)
    )
    write_table(stem.with_suffix(".csv"), "time,x,y,event", rows)


def write_studies(folder: Path) -> None:
    """``small.csv`` and ``large.csv`` cut 40 and 2,000 clips from recordings; others are as they are named."""
    rng, rows = np.random.default_rng(1), []
    for recording in range(50):
        edges = np.cumsum([0, *rng.permutation(LENGTHS)])
        write_recording(folder / f"recording-{recording}", edges[-1], rng)
        for clip, (start, end) in enumerate(zip(edges[:-1] / _RATE, edges[1:] / _RATE, strict=True)):
            files = (f"recording-{recording}.{ending}" for ending in ("mp4", "csv"))
            label = rng.integers(len(CLASSES))
            rows.append([*files, CLASSES[label], f"verb {label % 19}", f"P{recording % 25}", start, end, clip])
    header = "video,gaze,label,verb,participant,start,end,number"
    write_table(folder / "small.csv", header, rows[:200:5])
    write_table(folder / "large.csv", header, rows)

    for minutes in (6, 60):
        write_recording(folder / f"long-{minutes}", minutes * 60 * _RATE, rng)
        write_table(folder / f"{minutes}-minutes.csv", "video,gaze", [(f"long-{minutes}.mp4", f"long-{minutes}.csv")])

    header, *lines = (folder / "manifest.csv").read_text(encoding="utf-8").splitlines()
    clips = [line.split(",") for line in lines]
    copies = [[f"copies/{copy}-{video}", *rest] for copy in range(50) for video, *rest in clips]
    (folder / "copies").mkdir(exist_ok=True)
    for (link, *_), (video, *_) in zip(copies, clips * 50, strict=True):
        (folder / link).unlink(missing_ok=True)
        (folder / link).hardlink_to(folder / video)
    for count in (10, 50):
        write_table(folder / f"copies-{count}.csv", header, copies[: count * len(clips)])
