"""How often the model names the right action."""

from dataclasses import dataclass

import numpy as np

from gazeprobe.data.labels import NO_CLASS
from gazeprobe.store.reading import Run


@dataclass(frozen=True)
class Accuracy:
    """Accuracy over a run's labelled clips; NaN where it cannot be known.

    Attributes:
        top1: The share of clips predicted correctly.
        mean_class: The same within each class that has clips, averaged.
        clips: How many clips that is over.
        near_chance: Whether top-1 is within two standard errors of guessing among the model's classes, or below it.
    """

    top1: float = np.nan
    mean_class: float = np.nan
    clips: int = 0
    near_chance: bool = False


def accuracy(run: Run) -> Accuracy:
    """The run's accuracy. Unknown if a label is not among the model's classes, or the model has only one."""
    clip = np.array([segment.clip for segment in run.segments])
    labelled = np.array([bool(run.clips[index].label) for index in clip])
    true, predicted = run.true_classes[clip][labelled], run.predicted_classes[labelled]
    if not len(true) or (true == NO_CLASS).any() or len(run.classes) < 2:
        return Accuracy()
    right = true == predicted
    group = np.unique(true, return_inverse=True)[1]
    guess = 1 / len(run.classes)
    near_chance = right.mean() <= guess + 2 * np.sqrt(guess * (1 - guess) / len(true))
    mean_class = (np.bincount(group, right) / np.bincount(group)).mean()
    return Accuracy(float(right.mean()), float(mean_class), len(true), bool(near_chance and not right.all()))
