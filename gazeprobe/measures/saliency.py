"""The measures of gaze prediction that papers on EGTEA report, laid out as Lai et al. compute them for GLC."""

import numpy as np
import pandas as pd

from gazeprobe.data.geometry import centres
from gazeprobe.measures.lookup import Points
from gazeprobe.measures.masks import Masks
from gazeprobe.measures.scored import Scored
from gazeprobe.measures.tally import Estimate, Tally

SIDE = 64
CANDIDATES = np.arange(1, 20) / 20
_FOCAL_LENGTH = SIDE / 2 / np.tan(np.radians(30))
_KERNEL = np.exp(-(np.mgrid[-9:10, -9:10] ** 2).sum(axis=0) / (2 * 3.2**2))
# The (x, y) offsets of the pixels that count as looked at: where a 19×19 Gaussian that sums to 1 exceeds 0.001.
_LOOKED_AT = np.argwhere(_KERNEL / _KERNEL.sum() > 0.001) - 9


def saliency_scores(scored: Scored, threshold: float | None) -> tuple[pd.DataFrame, pd.DataFrame, list[float]]:
    """F1, precision, recall and angular error.

    Without a ``threshold``, each unit is scored at the one that gives the best F1 on the others.

    Returns:
        The four measures with their intervals; precision, recall and F1 at each threshold; and the thresholds used.
    """
    levels = CANDIDATES if threshold is None else np.union1d(CANDIDATES, [threshold])
    units, count = scored.required().units, len(levels)
    pixels = np.stack(np.meshgrid(centres(SIDE), centres(SIDE)), axis=-1).reshape(-1, 2)
    grid, sums = Points(pixels, scored.run.grid[1:], scored.scoring.spatial), np.zeros((units.count, 2 * count + 1))
    for frames, rows, own in scored.blocks():
        values, gaze = grid.read(frames.maps[rows]), frames.gaze[rows]
        values -= values.min(axis=1, keepdims=True)
        values /= np.maximum(values.max(axis=1, keepdims=True), np.finfo(np.float32).tiny)
        mass = values @ pixels / np.maximum(values.sum(axis=1, keepdims=True), 1)

        around = np.floor(gaze * SIDE).astype(int)[:, None] + _LOOKED_AT
        within = ((around >= 0) & (around < SIDE)).all(axis=2)
        looked_at = np.where(within, np.take_along_axis(values, around.clip(0, SIDE - 1) @ (1, SIDE), axis=1), -1)
        masks = Masks.around(np.repeat(levels[:, None], len(rows), axis=1), tie=1)
        both, predicted = (masks.share(np.sort(one, axis=1)) * one.shape[1] for one in (looked_at, values))
        each = [both / np.maximum(predicted, 1), both / within.sum(axis=1), _degrees_apart(mass, gaze)[None]]
        sums[units.index[own[0]]] += np.concatenate(each).sum(axis=1)

    sizes = np.bincount(units.index)
    if threshold is not None:
        used = np.full(units.count, np.searchsorted(levels, threshold))
    else:
        others = sums.sum(axis=0) - sums
        used = _f1(others[:, :count], others[:, count:-1]).argmax(axis=1)
    held_out = Tally(1, units.count, 3)
    for unit, level in enumerate(used):
        known = 1 if threshold is not None or units.count > 1 else np.nan  # one unit has no others to choose on
        held_out.add(0, unit, sums[unit].take([int(level), count + int(level), -1]) * (known, known, 1), sizes[unit])
    mean = held_out.mean()
    f1 = Estimate(_f1(*mean.value[:2]), _f1(*mean.replicates.T[:2]), mean.present)
    measures = {"f1": f1, "precision": mean[0], "recall": mean[1], "angular_error": mean[2]}
    table = pd.DataFrame(
        [
            (name, *np.clip([one.value, *one.interval()], 0, 180 if name == "angular_error" else 1))
            for name, one in measures.items()
        ],
        columns=["measure", "value", "ci_low", "ci_high"],
    )
    precision, recall = (sums.sum(axis=0)[:-1] / sizes.sum()).reshape(2, count)
    curve = pd.DataFrame({"threshold": levels, "precision": precision, "recall": recall, "f1": _f1(precision, recall)})
    return table, curve, [] if np.isnan(f1.value) else np.unique(levels[used]).tolist()


def _f1(precision: np.ndarray, recall: np.ndarray) -> np.ndarray:
    return 2 * precision * recall / np.maximum(precision + recall, 1e-300)


def _degrees_apart(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The angle between rays through (N, 2) fractions of the crop, taken to span 60 degrees."""
    one, other = (np.c_[(xy - 0.5) * SIDE, np.full(len(xy), _FOCAL_LENGTH)] for xy in (first, second))
    return np.degrees(np.arctan2(np.linalg.norm(np.cross(one, other), axis=1), (one * other).sum(axis=1)))
