"""The definitions in docs/measures.md as slow float64 loops. Shares no code with gazeprobe."""

import json
import math

import h5py
import numpy as np
import torch
from scipy import stats


def read_at(cells, x, y, nearest):
    """A map's value at fractions of the crop; x and y may be arrays."""
    height, width = cells.shape
    if nearest:
        return cells[np.floor(y * height).astype(int), np.floor(x * width).astype(int)]
    weights = [
        np.array([np.interp(at, (np.arange(n) + 0.5) / n, unit) for unit in np.eye(n)])
        for at, n in ((y, height), (x, width))
    ]
    return np.einsum("h...,hw,w...->...", weights[0], cells, weights[1])


def upsample(cells, nearest, side=224):
    mode = {"mode": "nearest-exact"} if nearest else {"mode": "bilinear", "align_corners": False}
    return torch.nn.functional.interpolate(torch.tensor(cells)[None, None], (side, side), **mode)[0, 0].numpy()


def frame_map(file, rows, frame, time, model, scale, nearest):
    total, weight = 0, 0
    for row in rows:
        start = file["frames"][row][0]
        if not start <= frame < start + model["frames"] * model["stride"]:
            continue
        cells = file["map_true"][row].astype(float)
        if scale == "class-softmax":
            cells = np.exp(cells - file["log_sum_exp"][row])
        shown = [time(start + model["stride"] * i) for i in range(model["frames"])]
        each = len(shown) // len(cells)
        centres = np.array([np.mean(shown[k * each : (k + 1) * each]) for k in range(len(cells))])
        if nearest:
            value = cells[np.abs(centres - time(frame)).round(9).argmin()]
        else:
            value = sum(
                np.interp(time(frame), centres, unit) * cell
                for unit, cell in zip(np.eye(len(cells)), cells, strict=True)
            )
        total, weight = total + file["weight"][row] * value, weight + file["weight"][row]
    return total / weight if weight else None


def scored_frames(path, scale="frame", nearest=False):
    """A dict for each scored frame, with its cells and the function that scales their interpolated values."""
    frames = []
    with h5py.File(path) as file:
        model, clips = json.loads(file.attrs["model"]), file["clips"]
        windows = {name: values[:] for name, values in file["windows"].items()}
        for index, (clip, start, stop) in enumerate(
            zip(*(file["segments"][k][:] for k in ("clip", "start", "stop")), strict=True)
        ):
            recording = clips["recording"][clip]
            first = file["recordings/first_row"][recording]
            times = file["gaze/time"][first : first + file["recordings/frames"][recording]]

            def time(frame, times=times, stop=stop):
                return times[frame] if frame < stop else times[stop - 1] + (frame - stop + 1) * np.diff(times).mean()

            rows = np.flatnonzero(windows["segment"] == index)
            maps = {frame: frame_map(windows, rows, frame, time, model, scale, nearest) for frame in range(start, stop)}
            maps = {frame: cells for frame, cells in maps.items() if cells is not None}
            whole = np.array(list(maps.values()))
            width, height, left, top, side = clips["crop"][clip]
            for frame, cells in maps.items():
                x, y = file["gaze/fixation_xy"][first + frame]
                x, y = (x * width - left) / side, (y * height - top) / side
                if 0 <= x < 1 and 0 <= y < 1:
                    low, high = {"frame": (cells.min(), cells.max()), "clip": (whole.min(), whole.max())}.get(
                        scale, (0, 1)
                    )
                    frames.append(
                        {
                            "cells": cells,
                            "scale": (lambda v: 1 / (1 + np.exp(-v)))
                            if scale == "sigmoid"
                            else lambda v, a=low, b=high: (v - a) / (b - a),
                            "x": x,
                            "y": y,
                            "clip": clip,
                            "person": clips["participant"][clip],
                            "recording": recording,
                            "span": (clips["start"][clip], clips["start"][clip] + clips["length"][clip]),
                            "time": times[frame],
                        }
                    )
    return frames


def donors_of(frame, frames):
    def apart(other):
        return (
            other["recording"] != frame["recording"]
            or other["span"][0] >= frame["span"][1]
            or other["span"][1] <= frame["span"][0]
        )

    others = [i for i, other in enumerate(frames) if apart(other)]
    own = [i for i in others if frame["person"] and frames[i]["person"] == frame["person"]]
    return own or others or [i for i, other in enumerate(frames) if abs(other["time"] - frame["time"]) >= 5 - 1e-9]


def interval(estimate, replicates):
    n, replicates = len(replicates), np.array(replicates)
    margin = stats.t.ppf(0.975, n - 1) * np.sqrt((n - 1) / n * ((replicates - replicates.mean(0)) ** 2).sum(0))
    return estimate - margin, estimate + margin


def score(path, thresholds=(), areas=(), scale="frame", nearest=False):
    """Each column of the table, for the thresholds and then the areas, and the threshold-free scores."""
    frames = scored_frames(path, scale, nearest)
    xs, ys = (np.array([frame[axis] for frame in frames]) for axis in "xy")
    for key in (lambda f: f["person"], lambda f: f["clip"], lambda f: math.floor(f["time"] / 30)):
        units = np.array([key(frame) for frame in frames])
        if len(set(units)) > 1:
            break
    hits, pixel_hits, area, chance, without, free = [], [], [], [], {unit: [] for unit in set(units)}, []
    for index, frame in enumerate(frames):
        raw_pixels, raw = upsample(frame["cells"], nearest), read_at(frame["cells"], xs, ys, nearest)
        pixels, values = frame["scale"](raw_pixels), frame["scale"](raw)
        levels = np.array([*thresholds, *np.quantile(pixels, 1 - np.array(areas))])
        donors = np.array(donors_of(frame, frames))
        inside = values[donors, None] >= levels
        hits.append(values[index] >= levels)
        pixel_hits.append(pixels[int(frame["y"] * 224), int(frame["x"] * 224)] >= levels)
        area.append([(pixels >= level).mean() for level in levels])
        chance.append(inside.mean(0))
        for unit in set(units) - {units[index]}:
            if (units[donors] != unit).any():
                without[unit].append(inside[units[donors] != unit].mean(0))
        ranks = [(np.sign(np.round(raw[index] - others, 10)).mean() + 1) / 2 for others in (raw_pixels, raw[donors])]
        free.append([*ranks, (raw[index] - raw_pixels.mean()) / raw_pixels.std()])

    hits, rate, null = np.array(hits), np.mean(hits, 0), np.mean(chance, 0)
    replicates = {unit: hits[units != unit].mean(0) for unit in without}
    low, high = interval(rate, list(replicates.values()))
    excess = interval(rate - null, [replicates[unit] - np.mean(without[unit], 0) for unit in without])
    return {
        "scored": len(frames),
        "hit_rate": rate,
        "pixel_hit_rate": np.mean(pixel_hits, 0),
        "ci_low": low.clip(0, 1),
        "ci_high": high.clip(0, 1),
        "area": np.mean(area, 0),
        "chance": null,
        "excess": rate - null,
        "excess_ci_low": excess[0].clip(-1, 1),
        "excess_ci_high": excess[1].clip(-1, 1),
        **dict(zip(("auc", "shuffled_auc", "nss"), np.mean(free, 0), strict=True)),
    }
