"""95% intervals by the leave-one-unit-out jackknife, and the choice of unit."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, stdtrit

from gazeprobe.data.study import Clip

BLOCK_SECONDS = 30


@dataclass(frozen=True)
class Units:
    """What is left out (``participant``, ``clip`` or ``block``), each frame's (N,) unit, and each unit's key."""

    kind: str
    index: np.ndarray
    keys: np.ndarray

    @property
    def count(self) -> int:
        """How many there are."""
        return len(self.keys)

    def same_as(self, other: "Units") -> bool:
        """Whether two sets of one run's frames have the same units, so that their replicates pair up."""
        return self.kind == other.kind and np.array_equal(self.keys, other.keys)


def choose_units(clips: Sequence[Clip], clip: np.ndarray, seconds: np.ndarray, *, by_clip: bool = False) -> Units:
    """Participants if two or more have scored frames, else clips, else 30 s blocks of the one recording.

    Args:
        clips: A run's clips.
        clip: (N,) each scored frame's clip.
        seconds: (N,) its time from that clip's first frame.
        by_clip: Never take participants.
    """
    # Numbered by name, so that runs over the same frames have the same units whatever their order.
    people, names = (
        np.unique([getattr(one, key) for one in clips], return_inverse=True)[1][clip] for key in ("participant", "name")
    )
    for kind, keys in (("participant", people), ("clip", names), ("block", seconds // BLOCK_SECONDS))[by_clip:]:
        distinct, index = np.unique(keys, return_inverse=True)
        if len(distinct) > 1 or kind == "block":
            break
    return Units(kind, index, distinct)


def means_without(totals: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """(units, ...) means with each unit left out, from each unit's (units, ...) totals and (units,) counts."""
    with np.errstate(invalid="ignore", divide="ignore"):
        return ((totals.sum(axis=0) - totals).T / (counts.sum() - counts)).T


def jackknife(estimate: np.ndarray, replicates: np.ndarray, level: float = 0.95) -> tuple[np.ndarray, np.ndarray]:
    """The interval ``estimate ± t × sqrt((n − 1) / n × Σ (replicate − their mean)²)``; NaN for fewer than two units.

    ``replicates`` is (n, ...), each the estimate without one unit; t is Student's with n − 1 degrees of freedom.
    """
    units = len(replicates)
    if units < 2:
        return estimate * np.nan, estimate * np.nan
    margin = stdtrit(units - 1, (1 + level) / 2) * np.sqrt((units - 1) * replicates.var(axis=0))
    return estimate - margin, estimate + margin


def wilson(share: np.ndarray, count: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Wilson's 95% score interval of a share of ``count`` independent trials."""
    with np.errstate(invalid="ignore", divide="ignore"):
        pull = ndtri(0.975) ** 2 / count
        margin = np.sqrt(pull * share * (1 - share) + pull**2 / 4)
        return (share + pull / 2 - margin) / (1 + pull), (share + pull / 2 + margin) / (1 + pull)
