"""How often the model names the right action."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import softmax

from gazeprobe.data.labels import NO_CLASS
from gazeprobe.measures.intervals import Units, choose_units, jackknife, wilson
from gazeprobe.store.reading import Run


@dataclass(frozen=True)
class Predictions:
    """A run's labelled clips: their (N,) indices, true classes, and predicted classes (-1 for logits not finite)."""

    clips: np.ndarray
    true: np.ndarray
    predicted: np.ndarray
    classes: int

    @property
    def known(self) -> bool:
        """Whether accuracy can be known: there are labels, all among the model's two or more classes."""
        return bool(len(self.true) and (self.true != NO_CLASS).all() and self.classes > 1)

    @property
    def near_chance(self) -> bool:
        """Whether there are errors, and top-1 is below guessing or within two standard errors of it."""
        right, guess = self.true == self.predicted, 1 / self.classes
        return self.known and not right.all() and right.mean() <= guess + 2 * np.sqrt(guess * (1 - guess) / len(right))

    def tallies(self, unit: np.ndarray, units: int) -> np.ndarray:
        """(units, 2, classes): each unit's right predictions, and its clips, in each class."""
        counts = np.zeros((units, 2, self.classes))
        np.add.at(counts[:, 0], (unit, self.true), self.true == self.predicted)
        np.add.at(counts[:, 1], (unit, self.true), 1)
        return counts


def predictions(run: Run, consensus: str = "probabilities") -> Predictions:
    """Each labelled clip's class, by the mean of its windows' ``probabilities`` or ``logits``."""
    segments = [segment for segment in run.segments if run.clips[segment.clip].label]
    clips, predicted = np.array([segment.clip for segment in segments], dtype=int), np.full(len(segments), NO_CLASS)
    for index, segment in enumerate(segments):
        if np.isfinite(logits := run.read("logits", segment)).all():
            predicted[index] = (
                segment.weights @ (logits if consensus == "logits" else softmax(logits, axis=1))
            ).argmax()
    return Predictions(clips, run.true_classes[clips], predicted, len(run.classes))


def scores(tallies: np.ndarray) -> np.ndarray:
    """From (..., 2, classes) tallies: top-1, then mean-class accuracy, then each class's; NaN without clips."""
    right, clips = tallies[..., 0, :], tallies[..., 1, :]
    with np.errstate(invalid="ignore"):
        each = right / clips
        overall = [right.sum(-1) / clips.sum(-1), np.nansum(each, axis=-1) / (clips > 0).sum(-1)]
    return np.concatenate([np.stack(overall, axis=-1), each], axis=-1)


def accuracy(found: Predictions) -> tuple[float, float]:
    """Top-1 and mean-class accuracy; NaN if they cannot be known."""
    if not found.known:
        return np.nan, np.nan
    top1, mean_class = scores(found.tallies(np.zeros_like(found.true), 1)[0])[:2].tolist()
    return top1, mean_class


def accuracy_table(runs: Sequence[Run], found: Sequence[Predictions]) -> tuple[pd.DataFrame, Units]:
    """The mean of these runs' accuracies, with intervals: rows for top-1, mean-class, and then each class.

    A participant is left out of all the runs at once. The interval is the jackknife's, widened to Wilson's over clips
    where that reaches further, so that a few clips that are all right do not pass for certainty.
    """
    clips = [run.clips[index] for run, own in zip(runs, found, strict=True) for index in own.clips]
    units = choose_units(clips, np.arange(len(clips)), np.zeros(len(clips)))
    parts = np.split(units.index, np.cumsum([len(own.clips) for own in found])[:-1])
    tallies = [own.tallies(unit, units.count) for own, unit in zip(found, parts, strict=True)]
    estimate: np.ndarray = np.mean([scores(tally.sum(0)) for tally in tallies], axis=0)
    replicates: np.ndarray = np.mean([scores(tally.sum(0) - tally) for tally in tallies], axis=0)
    low, high = jackknife(estimate, np.where(np.isnan(replicates), estimate, replicates))

    counts = np.array(tallies)[:, :, 1].sum(axis=(0, 1))
    present = counts[counts > 0]
    # As many clips as would make a plain share as uncertain as the mean over classes.
    effective = np.array([counts.sum(), len(present) ** 2 / (1 / present).sum(), *counts])
    floor, ceiling = wilson(estimate, effective)
    table = {
        "accuracy": estimate,
        "ci_low": np.fmin(low, floor).clip(0, 1),
        "ci_high": np.fmax(high, ceiling).clip(0, 1),
    }
    return pd.DataFrame({"clips": np.array([counts.sum()] * 2 + [*counts], dtype=int), **table}), units
