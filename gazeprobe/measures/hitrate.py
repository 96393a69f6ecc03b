"""The hit rate, with chance, excess, the fixed-disc baseline and the threshold-free scores."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from gazeprobe.data.geometry import centres
from gazeprobe.measures.donors import Donors
from gazeprobe.measures.frames import OUTCOMES, Frames
from gazeprobe.measures.lookup import Points, at_own_points, lattice, spread_over_crop
from gazeprobe.measures.masks import Masks
from gazeprobe.measures.scored import Scored
from gazeprobe.measures.tally import Estimate, Tally

HEADLINE_AREA = 0.1
# About this many map values are read for areas, and as many for chance: finely for small runs, quickly for large.
_BUDGET = 12_000_000
_FEWEST_DONORS = 512
_DENSITY_SIDE = 21
_PER_FRAME = ("auc", "nss", "peak_distance")
Groups = np.ndarray | slice
ALL = slice(None)


@dataclass(frozen=True)
class Block:
    """A few frames' masks, and their own gaze measured against them. Masks are the thresholds', then the areas'."""

    masks: Masks
    at_gaze: np.ndarray
    hits: np.ndarray
    areas: np.ndarray
    auc: np.ndarray


def measure_block(
    frames: Frames, rows: np.ndarray, thresholds: np.ndarray, areas: np.ndarray, crop: Points, interpolation: str
) -> Block:
    """Measure the given rows of a segment's frames. ``crop`` is a lattice over the crop."""
    maps = frames.maps[rows]
    at_gaze = at_own_points(maps, np.nan_to_num(frames.gaze[rows]), interpolation)
    ordered = crop.read(maps)
    ordered.sort(axis=1)
    levels = frames.levels(thresholds, rows)
    by_level, by_area = Masks.around(levels, tie=1), Masks.of_area(ordered, areas)
    shares = Masks.joined(by_level, Masks.around(at_gaze[None], tie=0.5)).share(ordered)
    return Block(
        Masks.joined(by_level, by_area),
        at_gaze,
        hits=np.concatenate([at_gaze >= levels - 1e-12 * np.abs(levels), by_area.holds(at_gaze)]),
        areas=np.concatenate([shares[:-1], np.repeat(areas[:, None], len(rows), axis=1)]),
        auc=1 - shares[-1],
    )


class Scores:
    """The chosen frames of a run, measured against masks: the thresholds', then the areas'.

    Args:
        scored: The frames.
        thresholds: Levels of the scaled map.
        areas: Shares of the crop.
        group: Each chosen frame's group, from 0, for estimates over some of them. Donors are never narrowed by it.
    """

    def __init__(
        self, scored: Scored, thresholds: Sequence[float], areas: Sequence[float], group: np.ndarray | None = None
    ) -> None:
        self.scored, self._thresholds, self._areas = scored.required(), list(thresholds), list(areas)
        run, units, interpolation = scored.run, scored.units, scored.scoring.spatial
        clip, seconds, gaze = (values[scored.chosen] for values in (scored.clip, scored.seconds, scored.gaze))
        group = np.zeros(len(clip), dtype=int) if group is None else group
        donors = Donors(run.clips, clip, seconds, most=max(_FEWEST_DONORS, _BUDGET // len(gaze)))
        crop = Points(lattice(_BUDGET / len(gaze)), run.grid[1:], interpolation)

        masks = self._masks = len(thresholds) + len(areas)
        self._own = Tally(group.max() + 1, units.count, 2 * masks + len(_PER_FRAME))
        self._donated = Tally(group.max() + 1, units.count, masks + 1)
        self._each = np.empty((len(gaze), len(_PER_FRAME)))
        self._map_total = np.zeros(run.grid[1:])
        for frames, rows, own in scored.blocks(group):
            maps, place = frames.maps[rows], (group[own[0]], units.index[own[0]])
            block = measure_block(frames, rows, np.array(thresholds), np.array(areas), crop, interpolation)
            self._map_total += maps.sum(axis=0)
            mean, deviation = spread_over_crop(maps, scored.scoring.interpolation)
            nss = (block.at_gaze - mean) / np.where(deviation > 0, deviation, np.inf)
            self._each[own] = np.stack([block.auc, nss, np.hypot(*(_peaks(maps) - gaze[own]).T)], axis=1)
            self._own.add(*place, np.concatenate([block.hits, block.areas, self._each[own].T]).sum(axis=1), len(own))
            if drawn := donors.draw(clip[own[0]], own):
                chosen, weights = drawn
                values = Points(gaze[chosen], run.grid[1:], interpolation).read(maps)
                sums = Masks.joined(block.masks, Masks.around(block.at_gaze[None], tie=0.5)).tally(values, weights)
                each_weight = weights.sum(axis=0, dtype=float)[None]
                sums[-1] = each_weight - sums[-1]  # from the donors above the gaze point to those below it
                self._donated.add_against(*place, units.index[chosen], sums, each_weight)
        self.donors: Counter[str] = donors.kinds

    def frames(self, groups: Groups = ALL) -> int:
        """How many frames these groups have."""
        return int(self._own.count(groups)[0])

    def hit_rate(self, groups: Groups = ALL) -> Estimate:
        """For each mask."""
        return self._own.mean(groups)[: self._masks]

    def excess(self, groups: Groups = ALL) -> Estimate:
        """For each mask."""
        return self.hit_rate(groups) - self._against_donors(groups)[:-1]

    def threshold_free(self) -> dict[str, Estimate]:
        """AUC, shuffled AUC, NSS and the peak's distance."""
        auc, nss, distance = (self._own.mean()[2 * self._masks + index] for index in range(len(_PER_FRAME)))
        return {"auc": auc, "shuffled_auc": self._against_donors(ALL)[-1], "nss": nss, "peak_distance": distance}

    def _against_donors(self, groups: Groups) -> Estimate:
        """NaN unless every frame had donors."""
        mean = self._donated.mean(groups)
        whole = self._donated.count(groups)[0] == self.frames(groups)
        return mean if whole else Estimate(mean.value * np.nan, mean.replicates * np.nan, mean.present)

    def table(self, groups: Groups = ALL) -> pd.DataFrame:
        """A row for each mask."""
        hit_rate, excess = self.hit_rate(groups), self.excess(groups)
        measured = self._own.mean(groups).value[self._masks :]
        return pd.DataFrame(
            {
                "threshold": [*self._thresholds, *[np.nan] * len(self._areas)],
                "hit_rate": hit_rate.value,
                **dict(zip(("ci_low", "ci_high"), np.clip(hit_rate.interval(), 0, 1), strict=True)),
                "area": [*measured[: len(self._thresholds)], *self._areas],
                "chance": self._against_donors(groups).value[:-1].clip(0, 1),
                "excess": excess.value,
                **dict(zip(("excess_ci_low", "excess_ci_high"), np.clip(excess.interval(), -1, 1), strict=True)),
            }
        )

    def summary(self) -> pd.DataFrame:
        """The threshold-free scores, with ``value``, ``ci_low`` and ``ci_high``."""
        bounds = {"auc": (0, 1), "shuffled_auc": (0, 1), "nss": (-np.inf, np.inf), "peak_distance": (0, np.inf)}
        rows = {
            name: np.clip([one.value, *one.interval()], *bounds[name]) for name, one in self.threshold_free().items()
        }
        return pd.DataFrame.from_dict(rows, orient="index", columns=["value", "ci_low", "ci_high"])

    def density(self) -> pd.DataFrame:
        """On a grid over the crop: the density of the chosen frames' gaze, with 1 for uniform, and their mean map."""
        gaze = self.scored.gaze[self.scored.chosen]
        counts, *_ = np.histogram2d(gaze[:, 1], gaze[:, 0], _DENSITY_SIDE, [(0, 1)] * 2, density=True)
        # Each cell's gaze is spread by a Gaussian one cell wide, and none of it is lost at the edges.
        spread = np.exp(-0.5 * np.subtract.outer(*[np.arange(_DENSITY_SIDE)] * 2) ** 2)
        spread /= spread.sum(axis=0)
        counts = spread @ counts @ spread.T
        x, y = (axis.ravel() for axis in np.meshgrid(*[centres(_DENSITY_SIDE)] * 2))
        points = Points(np.c_[x, y], self._map_total.shape, self.scored.scoring.spatial)
        mean = points.read(self._map_total[None] / len(gaze))[0]
        return pd.DataFrame({"x": x, "y": y, "gaze_density": counts.ravel(), "mean_map": mean})

    def per_frame(self) -> pd.DataFrame:
        """A row for each source frame, scored or not."""
        scored = self.scored
        scores = np.full((len(scored.clip), len(_PER_FRAME)), np.nan)
        scores[scored.chosen] = self._each
        return pd.DataFrame(
            {
                "clip": pd.Categorical.from_codes(scored.clip, [clip.name for clip in scored.run.clips]),
                "frame": scored.frame,
                "seconds": scored.seconds if scored.run.has_rate else np.nan,
                "outcome": pd.Categorical.from_codes(scored.outcome, OUTCOMES),
                "x": scored.gaze[:, 0],
                "y": scored.gaze[:, 1],
                **dict(zip(_PER_FRAME, scores.T, strict=True)),
            }
        )


def disc_hit_rates(gaze: np.ndarray, areas: np.ndarray) -> np.ndarray:
    """The hit rate of a disc at the median of (N, 2) gaze, sized so that its part within the crop has each area."""
    centre = np.median(gaze, axis=0)
    radii = np.quantile(np.hypot(*(lattice(np.inf) - centre).T), areas.clip(0, 1))
    radii = np.select([areas <= 0, areas >= 1 - 1e-9], [-1, np.inf], radii)
    return np.searchsorted(np.sort(np.hypot(*(gaze - centre).T)), radii, side="right") / len(gaze)


def _peaks(maps: np.ndarray) -> np.ndarray:
    """(N, 2) the centre of each map's highest cell, as fractions of the crop."""
    row, column = np.unravel_index(maps.reshape(len(maps), -1).argmax(axis=1), maps.shape[1:])
    return np.stack([centres(maps.shape[2])[column], centres(maps.shape[1])[row]], axis=1)
