"""Sums of frames' scores and of their chance levels, kept by group and by unit, from which every estimate follows."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import stdtr

from gazeprobe.measures.intervals import jackknife


@dataclass(frozen=True)
class Estimate:
    """(measures,) values, with their (units, measures) values when each unit is left out.

    ``present`` marks the units that have frames in it. Only they count toward its interval.
    """

    value: np.ndarray
    replicates: np.ndarray
    present: np.ndarray

    def __sub__(self, other: Self) -> "Estimate":
        """The paired difference."""
        return Estimate(self.value - other.value, self.replicates - other.replicates, self.present | other.present)

    def __getitem__(self, measures: int | slice) -> "Estimate":
        return Estimate(self.value[measures], self.replicates[:, measures], self.present)

    def interval(self) -> tuple[np.ndarray, np.ndarray]:
        """The 95% limits."""
        return jackknife(self.value, self.replicates[self.present])

    def p_value(self) -> np.ndarray:
        """Two-sided, against zero, by the same t as the interval."""
        units = int(self.present.sum())
        if units < 2:
            return self.value * np.nan
        error = np.sqrt((units - 1) * self.replicates[self.present].var(axis=0))
        with np.errstate(invalid="ignore", divide="ignore"):
            return np.where(self.value == 0, 1, 2 * stdtr(units - 1, -np.abs(self.value) / error))


class Tally:
    """Means over frames of several measures: for any set of groups, and with each unit left out."""

    def __init__(self, groups: int, units: int, measures: int) -> None:
        self._total, self._count = np.zeros((2, groups, measures))
        # What leaving out each unit takes from the total, and from the count.
        self._less, self._fewer = np.zeros((2, groups, units, measures))
        self._present = np.zeros((groups, units), dtype=bool)

    def add(self, group: int, unit: int, total: np.ndarray, count: np.ndarray | int) -> None:
        """Add the (measures,) sums of ``count`` frames of one unit."""
        self._total[group] += total
        self._count[group] += count
        self._less[group, unit] += total
        self._fewer[group, unit] += count
        self._present[group, unit] = True

    def add_against(
        self, group: int, unit: int, donor_units: np.ndarray, sums: np.ndarray, weights: np.ndarray
    ) -> None:
        """Add frames that were scored against donors, so that a unit is also left out as a donor.

        Args:
            group: The frames' group.
            unit: Their unit.
            donor_units: (donors,) each donor's unit.
            sums: (measures, donors) weighted scores, summed over the frames.
            weights: (measures or 1, donors) the weights alone, likewise. Each frame's weights sum to 1.
        """
        weight, total = weights.sum(axis=1), sums.sum(axis=1)
        count = weight.round()
        mean = total / np.where(count > 0, weight, 1)
        self.add(group, unit, mean * count, count)

        order = np.argsort(donor_units, kind="stable")
        units, firsts = np.unique(donor_units[order], return_index=True)
        others = units != unit
        weight_left = (weight - np.add.reduceat(weights[:, order].T, firsts))[others]
        total_left = (total - np.add.reduceat(sums[:, order].T, firsts))[others]
        orphaned = weight_left < 1e-9
        self._less[group, units[others]] += count * (mean - total_left / np.where(orphaned, np.inf, weight_left))
        self._fewer[group, units[others]] += count * orphaned

    def count(self, groups: np.ndarray | slice = slice(None)) -> np.ndarray:
        """(measures,) frames in these groups."""
        return self._count[groups].sum(axis=0)

    def mean(self, groups: np.ndarray | slice = slice(None)) -> Estimate:
        """The mean over these groups' frames; NaN without any."""
        total, count = self._total[groups].sum(axis=0), self.count(groups)
        left = count - self._fewer[groups].sum(axis=0)
        replicates = (total - self._less[groups].sum(axis=0)) / np.where(left > 0, left, np.nan)
        return Estimate(total / np.where(count > 0, count, np.nan), replicates, self._present[groups].sum(axis=0) > 0)


def holm(p_values: np.ndarray) -> np.ndarray:
    """Holm's (1979) adjustment, over the tests that are not NaN."""
    order = np.argsort(p_values)[: np.isfinite(p_values).sum()]
    adjusted = np.full(len(p_values), np.nan)
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1)).clip(max=1)
    return adjusted
