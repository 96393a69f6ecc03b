"""Generated tasks for training, each of which one kind of evidence solves, and small recipes for them."""

import json
from pathlib import Path

import numpy as np
from scipy import ndimage

from tests.studies import blob_pictures, write_table, write_video

LENGTH = 18
SMALL = {
    "input": {"frames": 8, "stride": 2, "resize": 64, "crop": 64, "gaze_sigma": 6},
    "data": {"flow": "dis"},
    "training": {"steps": 80, "rate": 0.05, "schedule": "cosine", "precision": "fp32", "batch_norm_momentum": 0.1},
    "test": {"windows": 2},
}
RESNET = {"depths": [1, 1], "width": 8, "dropout": 0.0}
INCEPTION = {"width": 8, "dropout": 0.0}


def two_places(rng):
    while np.hypot(*np.diff(places := rng.uniform((24, 8), (72, 56), (2, 2)), axis=0)[0]) < 28:
        pass
    return np.repeat(places[:, None], LENGTH, axis=1)


def colour(label, rng):
    """One blob, whose colour is the label. Gaze is on it."""
    place, _ = two_places(rng)
    return blob_pictures(place, channel=label), place


def looked_at(label, rng):
    """A red and a green blob, always. The label is the one under gaze."""
    places = two_places(rng)
    return blob_pictures(places[0], channel=0) | blob_pictures(places[1], channel=1), places[label]


def shaking(label, rng):
    """A texture that shakes along the label's axis. Every second frame is the same, so only flow shows it."""
    texture = ndimage.gaussian_filter(rng.normal(size=(64, 96, 3)), (2, 2, 0), mode="wrap")
    texture = (128 + 300 * texture).clip(0, 255).astype(np.uint8)
    return [np.roll(texture, 4 * (frame % 2), axis=label) for frame in range(LENGTH)], two_places(rng)[0]


def task_study(folder, task, train=48, test=24):
    rng, rows = np.random.default_rng(0), []
    for index in range(train + test):
        pictures, gaze = task(index % 2, rng)
        write_video(folder / f"c{index}.mp4", pictures)
        write_table(folder / f"c{index}.csv", "frame,x,y", [(i, *xy) for i, xy in enumerate(gaze)])
        rows.append(
            (f"c{index}.mp4", f"c{index}.csv", "ab"[index % 2], f"P{index % 3}", "train" if index < train else "test")
        )
    return write_table(folder / "manifest.csv", "video,gaze,label,participant,split", rows)


def recipe(name, network, **sections):
    """Write a small recipe, with these sections over ``SMALL``."""
    merged = {key: SMALL.get(key, {}) | sections.get(key, {}) for key in (*SMALL, *sections)} | {"network": network}
    lines = [
        line
        for key, own in merged.items()
        for line in (f"[{key}]", *(f"{k} = {json.dumps(v)}" for k, v in own.items()))
    ]
    Path(f"{name}.toml").write_text("\n".join(lines))
    return Path(f"{name}.toml")
