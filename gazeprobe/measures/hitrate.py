"""The hit rate, with chance, excess, the fixed-disc baseline and the threshold-free scores."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from gazeprobe.data.geometry import centres
from gazeprobe.errors import GazeprobeError
from gazeprobe.measures.donors import Chance, Donors
from gazeprobe.measures.frames import OUTCOMES, SCORED, Frames, Scoring, read_frames
from gazeprobe.measures.intervals import Units, choose_units, jackknife, means_without
from gazeprobe.measures.lookup import Points, at_own_points, lattice, spread_over_crop
from gazeprobe.measures.masks import Masks
from gazeprobe.progress import working
from gazeprobe.store.reading import Run

# About this many map values are read for areas, and as many for chance: finely for small runs, quickly for large.
_BUDGET = 12_000_000
_FEWEST_DONORS = 512
_BLOCK_FRAMES = 64
_PER_FRAME = ("auc", "nss", "peak_distance")


@dataclass(frozen=True)
class Scores:
    """Everything measured on one run.

    Attributes:
        by_threshold: A row for each threshold.
        by_area: A row for each fixed area.
        summary: The threshold-free scores, with ``value``, ``ci_low`` and ``ci_high``.
        per_frame: A row for each source frame, scored or not.
        counts: The number of frames with each outcome.
        units: What the intervals leave out.
        donors: The number of frames scored against each kind of donor.
    """

    by_threshold: pd.DataFrame
    by_area: pd.DataFrame
    summary: pd.DataFrame
    per_frame: pd.DataFrame
    counts: dict[str, int]
    units: Units
    donors: Counter[str]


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


def score_run(run: Run, scoring: Scoring, thresholds: Sequence[float], areas: Sequence[float]) -> Scores:
    """Score every frame of a run."""
    table = _frame_table(run, scoring)
    counts = dict(zip(OUTCOMES, np.bincount(table["outcome"], minlength=len(OUTCOMES)).tolist(), strict=True))
    scored = table["outcome"] == SCORED
    if not scored.any():
        reasons = ", ".join(f"{count:,} {reason.replace('_', ' ')}" for reason, count in counts.items() if count)
        raise GazeprobeError(f"No frame of {run.path} can be scored: {reasons}. `gazeprobe check` shows the gaze.")
    clip, seconds, gaze = (table[name][scored] for name in ("clip", "seconds", "gaze"))
    units = choose_units(run.clips, clip, seconds)
    donors = Donors(run.clips, clip, seconds, most=max(_FEWEST_DONORS, _BUDGET // len(gaze)))
    points = lattice(_BUDGET / len(gaze))
    crop = Points(points, run.grid[1:], scoring.interpolation)

    masks = len(thresholds) + len(areas)
    chance = Chance(units, masks + 1)
    totals, area = np.zeros((units.count, masks + len(_PER_FRAME))), np.zeros(masks)
    each = np.empty((len(gaze), len(_PER_FRAME)))
    for frames, rows, own in _blocks(run, scoring, units):
        maps = frames.maps[rows]
        block = measure_block(frames, rows, np.array(thresholds), np.array(areas), crop, scoring.interpolation)
        mean, deviation = spread_over_crop(maps, scoring.interpolation)
        nss = (block.at_gaze - mean) / np.where(deviation > 0, deviation, np.inf)
        each[own] = np.stack([block.auc, nss, np.hypot(*(_peaks(maps) - gaze[own]).T)], axis=1)
        totals[units.index[own[0]]] += np.concatenate([block.hits.sum(axis=1), each[own].sum(axis=0)])
        area += block.areas.sum(axis=1) / len(gaze)
        if drawn := donors.draw(clip[own[0]], own):
            values = Points(gaze[drawn[0]], run.grid[1:], scoring.interpolation).read(maps)
            above_gaze = Masks.around(block.at_gaze[None], tie=0.5)
            chance.add(own, *drawn, Masks.joined(block.masks, above_gaze).tally(values, drawn[1]))

    rows_table, summary = _tabulate(totals, units, chance, area)
    rows_table.insert(0, "threshold", [*thresholds, *[np.nan] * len(areas)])
    rows_table["area"] = [*area[: len(thresholds)], *areas]
    rows_table["disc_hit_rate"] = disc_hit_rates(gaze, rows_table["area"].to_numpy())
    by_threshold, by_area = rows_table[: len(thresholds)], rows_table[len(thresholds) :].reset_index(drop=True)
    return Scores(by_threshold, by_area, summary, _per_frame(run, table, each), counts, units, donors.kinds)


def disc_hit_rates(gaze: np.ndarray, areas: np.ndarray) -> np.ndarray:
    """The hit rate of a disc at the median of (N, 2) gaze, sized so that its part within the crop has each area."""
    centre = np.median(gaze, axis=0)
    radii = np.quantile(np.hypot(*(lattice(np.inf) - centre).T), areas.clip(0, 1))
    radii = np.select([areas <= 0, areas >= 1 - 1e-9], [-1, np.inf], radii)
    return np.searchsorted(np.sort(np.hypot(*(gaze - centre).T)), radii, side="right") / len(gaze)


def _frame_table(run: Run, scoring: Scoring) -> dict[str, np.ndarray]:
    """Every source frame's clip, number and time in the clip, gaze in the crop, and outcome."""
    parts = []
    for segment in run.segments:
        clip, frames = run.clips[segment.clip], read_frames(run, segment, scoring)
        time, numbers = run.tracks[clip.recording].time, np.arange(segment.start, segment.stop)
        owner = np.full(len(numbers), segment.clip)
        parts.append((owner, numbers - clip.start, time[numbers] - time[clip.start], frames.gaze, frames.outcome))
    names = ("clip", "frame", "seconds", "gaze", "outcome")
    return {name: np.concatenate(column) for name, column in zip(names, zip(*parts, strict=True), strict=True)}


def _blocks(run: Run, scoring: Scoring, units: Units) -> Iterator[tuple[Frames, np.ndarray, np.ndarray]]:
    """Scored frames of one segment and one unit, a few at a time: their rows in it, and among all scored frames."""
    done = 0
    with working("Scoring frames", len(units.index)) as advance:
        for segment in run.segments:
            frames = read_frames(run, segment, scoring)
            rows = np.flatnonzero(frames.outcome == SCORED)
            own = done + np.arange(len(rows))
            cuts = np.union1d(np.flatnonzero(np.diff(units.index[own])) + 1, np.arange(0, len(rows), _BLOCK_FRAMES))
            for part in np.split(np.arange(len(rows)), cuts)[1:]:
                yield frames, rows[part], own[part]
            done += len(rows)
            advance(len(rows))


def _peaks(maps: np.ndarray) -> np.ndarray:
    """(N, 2) the centre of each map's highest cell, as fractions of the crop."""
    row, column = np.unravel_index(maps.reshape(len(maps), -1).argmax(axis=1), maps.shape[1:])
    return np.stack([centres(maps.shape[2])[column], centres(maps.shape[1])[row]], axis=1)


def _tabulate(totals: np.ndarray, units: Units, chance: Chance, area: np.ndarray) -> tuple[pd.DataFrame, pd.DataFrame]:
    masks = len(area)
    mean, without = totals.sum(axis=0) / len(units.index), means_without(totals, np.bincount(units.index))
    null, null_without = chance.result()
    low, high = jackknife(mean, without)
    excess = mean[:masks] - null[:masks]
    excess_low, excess_high = jackknife(excess, without[:, :masks] - null_without[:, :masks])
    rows = pd.DataFrame(
        {
            "hit_rate": mean[:masks],
            "ci_low": low[:masks].clip(0, 1),
            "ci_high": high[:masks].clip(0, 1),
            "area": area,
            "chance": null[:masks].clip(0, 1),
            "excess": excess,
            "excess_ci_low": excess_low.clip(-1, 1),
            "excess_ci_high": excess_high.clip(-1, 1),
        }
    )
    auc, nss, distance = np.stack([mean, low, high], axis=1)[masks:]
    shuffled = np.array([1 - null[-1], *jackknife(1 - null[-1], 1 - null_without[:, -1])])
    summary = {
        "auc": auc.clip(0, 1),
        "shuffled_auc": shuffled.clip(0, 1),
        "nss": nss,
        "peak_distance": distance.clip(0),
    }
    return rows, pd.DataFrame.from_dict(summary, orient="index", columns=["value", "ci_low", "ci_high"])


def _per_frame(run: Run, table: dict[str, np.ndarray], each: np.ndarray) -> pd.DataFrame:
    scores = np.full((len(table["clip"]), len(_PER_FRAME)), np.nan)
    scores[table["outcome"] == SCORED] = each
    return pd.DataFrame(
        {
            "clip": pd.Categorical.from_codes(table["clip"], [clip.name for clip in run.clips]),
            "frame": table["frame"],
            "seconds": table["seconds"],
            "outcome": pd.Categorical.from_codes(table["outcome"], OUTCOMES),
            "x": table["gaze"][:, 0],
            "y": table["gaze"][:, 1],
            **dict(zip(_PER_FRAME, scores.T, strict=True)),
        }
    )
