"""Generated tasks that one kind of evidence solves, and small recipes for them. The tests use them too."""

import csv
import json
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy import ndimage

from gazeprobe.data.encoding import write_mp4

SIZE, LENGTH = (96, 64), 18
SMALL: dict[str, dict[str, Any]] = {
    "input": {"frames": 8, "stride": 2, "resize": 64, "crop": 64, "gaze_sigma": 6},
    "data": {"flow": "dis"},
    "training": {"steps": 80, "rate": 0.05, "schedule": "cosine", "precision": "fp32", "batch_norm_momentum": 0.1},
    "test": {"windows": 2},
}
RESNET = {"depths": [1, 1], "width": 8, "dropout": 0.0}
INCEPTION = {"width": 8, "dropout": 0.0}
WITH_GAZE = RESNET | {"streams": ["rgb", "gaze"], "aggregate": "concat", "after": ["res2"], "width": 16}

# A clip's (frames, height, width, 3) pictures, and its (frames, 2) gaze in pixels.
Scene = tuple[np.ndarray, np.ndarray]


def blob_pictures(
    points: np.ndarray, *, size: tuple[int, int] = SIZE, channel: int = 0, sigma: float = 6
) -> np.ndarray:
    """A blob at each (x, y), in pixels; a black frame for NaN."""
    pictures = np.zeros((len(points), size[1], size[0], 3), np.uint8)
    for picture, point in zip(pictures, np.nan_to_num(points, nan=-1e4), strict=True):
        across, down = (
            np.exp(-0.5 * ((np.arange(n) + 0.5 - at) / sigma) ** 2) for n, at in zip(size, point, strict=True)
        )
        picture[..., channel] = 255 * np.outer(down, across)
    return pictures


def write_table(path: Path | str, header: str, rows: Iterable[Sequence[object]]) -> Path:
    """Write a CSV."""
    with Path(path).open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header.split(","), *rows])
    return Path(path)


def two_places(rng: np.random.Generator) -> np.ndarray:
    """(2, frames, 2): two still points, well apart."""
    while np.hypot(*np.diff(places := rng.uniform((24, 8), (72, 56), (2, 2)), axis=0)[0]) < 28:
        pass
    return np.repeat(places[:, None], LENGTH, axis=1)


def colour(label: int, rng: np.random.Generator) -> Scene:
    """One blob, whose colour is the label. Gaze is on it."""
    place, _ = two_places(rng)
    return blob_pictures(place, channel=label), place


def looked_at(label: int, rng: np.random.Generator) -> Scene:
    """A red and a green blob, always. The label is the one under gaze."""
    places = two_places(rng)
    return blob_pictures(places[0], channel=0) | blob_pictures(places[1], channel=1), places[label]


def brighter(label: int, rng: np.random.Generator) -> Scene:
    """A red and a green blob, of which the label's is usually a little brighter. Gaze is random."""
    levels = (0.7 + 0.08 * (np.arange(2) == label) + rng.normal(0, 0.03, 2)).clip(0, 1)
    blobs = [
        level * blob_pictures(place, channel=index)
        for index, (level, place) in enumerate(zip(levels, two_places(rng), strict=True))
    ]
    return np.maximum(*blobs).astype(np.uint8), two_places(rng)[0]


def shaking(label: int, rng: np.random.Generator) -> Scene:
    """A texture that shakes along the label's axis. Every second frame is the same, so only flow shows it."""
    noise = ndimage.gaussian_filter(rng.normal(size=(64, 96, 3)), (2, 2, 0), mode="wrap")
    texture = (128 + 300 * noise).clip(0, 255).astype(np.uint8)
    return np.stack([np.roll(texture, 4 * (frame % 2), axis=label) for frame in range(LENGTH)]), two_places(rng)[0]


def task_study(
    folder: Path, task: Callable[[int, np.random.Generator], Scene], train: int = 48, test: int = 24, people: int = 3
) -> Path:
    """Write a two-class study of a task, and return its manifest."""
    rng, rows = np.random.default_rng(0), []
    for index in range(train + test):
        pictures, gaze = task(index % 2, rng)
        write_mp4(
            folder / f"c{index}.mp4",
            ((frame / 24, picture) for frame, picture in enumerate(pictures)),
            24,
            preset="ultrafast",
        )
        write_table(folder / f"c{index}.csv", "frame,x,y", [(frame, *xy) for frame, xy in enumerate(gaze)])
        rows.append(
            (
                f"c{index}.mp4",
                f"c{index}.csv",
                "ab"[index % 2],
                f"P{index % people}",
                "train" if index < train else "test",
            )
        )
    return write_table(folder / "manifest.csv", "video,gaze,label,participant,split", rows)


def recipe(name: Path | str, network: dict[str, Any], **sections: dict[str, Any]) -> Path:
    """Write ``<name>.toml``: a small recipe, with these sections over ``SMALL``."""
    merged = {key: SMALL.get(key, {}) | sections.get(key, {}) for key in (*SMALL, *sections)} | {"network": network}
    lines = [
        line
        for key, own in merged.items()
        for line in (f"[{key}]", *(f"{k} = {json.dumps(v)}" for k, v in own.items()))
    ]
    (path := Path(f"{name}.toml")).write_text("\n".join(lines), encoding="utf-8")
    return path
