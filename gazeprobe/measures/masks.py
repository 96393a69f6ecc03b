"""Masks as levels of a map: at a threshold, or at a fixed area."""

from dataclasses import dataclass
from typing import Self

import numpy as np

# Values read in fp32 that differ by less than this share are the same value.
_TIE = 1e-6


@dataclass(frozen=True)
class Masks:
    """Several masks on each of several frames; every array is (masks, frames).

    A value above ``high`` is inside, one below ``low`` is outside, and one between them is a tie, inside with the
    weight ``tie``. That is how a mask keeps to its area where the map has a plateau.
    """

    low: np.ndarray
    high: np.ndarray
    tie: np.ndarray

    @classmethod
    def around(cls, levels: np.ndarray, tie: float) -> Self:
        """Masks of what lies above each level, with this weight for what lies at it."""
        margin = _TIE * np.abs(levels)
        return cls(
            (levels - margin).astype(np.float32), (levels + margin).astype(np.float32), np.full(levels.shape, tie)
        )

    @classmethod
    def of_area(cls, ordered: np.ndarray, areas: np.ndarray) -> Self:
        """Masks that cover these shares of the crop. ``ordered`` is (frames, points): each map all over it, sorted."""
        count = ordered.shape[1]
        at = cls.around(ordered[:, count - np.ceil(areas * count).clip(1, count).astype(int)].T, 1)
        reach, above = at._shares(ordered)
        return cls(at.low, at.high, ((areas[:, None] - above) / (reach - above)).clip(0, 1))

    @classmethod
    def joined(cls, *parts: "Masks") -> Self:
        """Several sets of masks on the same frames, as one."""
        return cls(*(np.concatenate([getattr(part, name) for part in parts]) for name in ("low", "high", "tie")))

    def holds(self, values: np.ndarray) -> np.ndarray:
        """(masks, frames): how far each frame's one value is inside."""
        return self._blend(values >= self.low, values > self.high)

    def share(self, ordered: np.ndarray) -> np.ndarray:
        """(masks, frames): the share of each frame's sorted (frames, points) values that is inside."""
        return self._blend(*self._shares(ordered))

    def tally(self, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """(masks, points): for each point, the weighted sum over frames of its (frames, points) values being inside."""
        totals = np.zeros((len(self.low), values.shape[1]))
        for total, low, high, tie in zip(totals, self.low, self.high, self.tie.astype(np.float32), strict=True):
            total += tie @ ((values >= low[:, None]) * weights)
            if (tie < 1).any():
                total += (1 - tie) @ ((values > high[:, None]) * weights)
        return totals

    def _blend(self, reach: np.ndarray, above: np.ndarray) -> np.ndarray:
        return self.tie * reach + (1 - self.tie) * above

    def _shares(self, ordered: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The shares of values at or over ``low``, and over ``high``."""
        edges = np.concatenate([self.low, np.nextafter(self.high, np.float32(np.inf))]).T
        below = np.array([row.searchsorted(edge) for row, edge in zip(ordered, edges, strict=True)]).T
        shares = 1 - below / ordered.shape[1]
        return shares[: len(self.low)], shares[len(self.low) :]
