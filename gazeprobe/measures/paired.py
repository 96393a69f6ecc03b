"""The change in accuracy on the same clips, with its interval and a verdict."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq
from scipy.special import log_softmax, logsumexp, ndtri

from gazeprobe.data.labels import NO_CLASS
from gazeprobe.measures.intervals import Units, choose_units, jackknife, means_without
from gazeprobe.store.reading import Run


def tango(gained: int, lost: int, pairs: int, level: float) -> tuple[float, float]:
    """Tango's (1998) score interval for the difference of paired proportions, ``(gained − lost) / pairs``."""

    def beyond(delta: float, side: int) -> float:
        """How far the score at ``delta`` lies beyond the critical value on one side; zero at that limit."""
        linear = -gained - lost + (2 * pairs - gained + lost) * delta
        share_lost = (np.sqrt(max(linear**2 + 8 * pairs * lost * delta * (1 - delta), 0)) - linear) / (4 * pairs)
        spread = np.sqrt(max(pairs * (2 * share_lost + delta * (1 - delta)), 0))
        return side * (pairs * delta - gained + lost) - ndtri((1 + level) / 2) * spread

    estimate = (gained - lost) / pairs
    low, high = (
        side if estimate == side else brentq(beyond, estimate + side * 1e-12, side, args=(side,)) for side in (-1, 1)
    )
    return float(low), float(high)


def paired_interval(change: np.ndarray, unit: np.ndarray, level: float = 0.95) -> tuple[float, float]:
    """The wider of the jackknife's interval and Tango's, for clips whose (N,) change is −1, 0 or 1."""
    unit = np.unique(unit, return_inverse=True)[1]
    low, high = jackknife(change.mean(), means_without(np.bincount(unit, change), np.bincount(unit)), level)
    score = tango(int((change > 0).sum()), int((change < 0).sum()), len(change), level)
    return (max(float(low), -1), min(float(high), 1)) if high - low > score[1] - score[0] else score


def verdict(change: np.ndarray, unit: np.ndarray, margin: float) -> str:
    """``effect`` or ``improves`` if the 95% interval excludes 0; ``equivalent`` if the 90% one is within the margin."""
    (low, high), (inner_low, inner_high) = paired_interval(change, unit), paired_interval(change, unit, 0.9)
    if high < 0 or low > 0:
        return "effect" if high < 0 else "improves"
    return "equivalent" if -margin <= inner_low and inner_high <= margin else "inconclusive"


@dataclass(frozen=True)
class Outcome:
    """Each clip's (N,) predicted class, and log-probability of its true class, under one condition."""

    predicted: np.ndarray
    log_probability: np.ndarray


class Conditions:
    """Sets a labelled run's logits under other conditions against those under a baseline."""

    def __init__(self, run: Run, baseline: np.ndarray) -> None:
        self._run, self._logits = run, baseline
        self.true = run.true_classes
        self.units: Units = choose_units(run.clips, np.arange(len(run.clips)), np.zeros(len(run.clips)))
        self.first_windows = np.array([segment.first_window for segment in run.segments])
        self.baseline = self.outcome(baseline)

    def outcome(self, logits: np.ndarray) -> Outcome:
        """From (windows, classes) logits, by the mean of each clip's windows' probabilities."""
        with np.errstate(invalid="ignore"):
            windows = log_softmax(logits, axis=1)
            clips = np.stack(
                [
                    logsumexp(
                        windows[segment.rows], axis=0, b=np.array(segment.weights)[:, None] / sum(segment.weights)
                    )
                    for segment in self._run.segments
                ]
            )
        predicted = np.where(np.isnan(clips).any(axis=1), NO_CLASS, clips.argmax(axis=1))
        return Outcome(predicted, clips[np.arange(len(clips)), self.true])

    def row(self, logits: np.ndarray, has: np.ndarray | None = None, margin: float | None = None) -> dict[str, object]:
        """One condition's row, over the clips whose windows it ``has``; with a ``margin``, also its verdict."""
        has = np.ones(len(logits), dtype=bool) if has is None else has > 0
        kept = has[self.first_windows]
        row: dict[str, object] = {"clips": int(kept.sum()), "clips_left_out": int((~kept).sum())}
        if not kept.any():
            return row
        outcome, unit = self.outcome(logits), self.units.index[kept]
        right, was_right = ((one.predicted == self.true)[kept] for one in (outcome, self.baseline))
        change = right.astype(int) - was_right
        low, high = paired_interval(change, unit)
        return {
            "accuracy": right.mean(),
            "delta": change.mean(),
            "ci_low": low,
            "ci_high": high,
            **({} if margin is None else {"verdict": verdict(change, unit, margin)}),
            **row,
            "right_to_wrong": int((change < 0).sum()),
            "wrong_to_right": int((change > 0).sum()),
            "log_probability_change": (outcome.log_probability - self.baseline.log_probability)[kept].mean(),
            "largest_logit_change": np.abs(logits - self._logits)[has].max(),
        }


def stream_share(part: np.ndarray, logits: np.ndarray) -> float:
    """One stream's share of (windows, classes) logits: the size of its part, over that plus the size of the rest.

    Both are first centred over windows and over classes, since a constant in either changes no comparison.
    """
    sizes = [
        np.linalg.norm((rows := one - one.mean(axis=0)) - rows.mean(axis=1, keepdims=True))
        for one in (part, logits - part)
    ]
    return float(sizes[0] / sum(sizes)) if sum(sizes) > 0 else np.nan
