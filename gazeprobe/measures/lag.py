"""Shuffled AUC of the map at time t against gaze at t − lag. A positive lag means that gaze leads."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd

from gazeprobe import limits
from gazeprobe.data.gaze import nearest_frames
from gazeprobe.data.geometry import inside
from gazeprobe.errors import GazeprobeError
from gazeprobe.measures.donors import Donors
from gazeprobe.measures.intervals import Units
from gazeprobe.measures.lookup import Points, at_own_points
from gazeprobe.measures.masks import Masks
from gazeprobe.measures.scored import Scored
from gazeprobe.measures.tally import Estimate, Tally

# About this many map values are read in all.
_BUDGET = 200_000_000
_FEWEST_DONORS, _MOST_DONORS = 64, 2048


@dataclass(frozen=True)
class Curve:
    """Agreement at each lag, and its peak.

    Attributes:
        rows: ``lag_seconds``, ``shuffled_auc``, ``ci_low``, ``ci_high`` and ``frames``.
        peak: The best lag, then the lowest and highest lag that is not significantly worse; NaN where unknown.
        step: Seconds from one lag to the next.
        units: What the intervals leave out.
        donors: The number of frames scored against each kind of donor.
    """

    rows: pd.DataFrame
    peak: tuple[float, float, float]
    step: float
    units: Units
    donors: Counter[str]


def lag_curve(scored: Scored, max_lag: float) -> Curve:
    """Step by one source frame. Each lag scores the frames whose shifted gaze is usable, against its own donors."""
    run, interpolation = scored.run, scored.scoring.spatial
    if not run.has_rate:
        raise GazeprobeError(f"Lag is in seconds, but {run.path} is of folders of frames. Add fps to the manifest.")
    step = float(np.median([run.tracks[clip.recording].frame_seconds for clip in run.clips]))
    reach = int(max_lag / step + 0.01)
    if not 1 <= reach <= limits.LAG_FRAMES:
        raise GazeprobeError(
            f"--max-lag must be from one frame ({step:.3f} s) to {limits.LAG_FRAMES * step:.0f} s; got {max_lag:g}."
        )
    lags = np.arange(-reach, reach + 1) * step
    shifted = _shifted_gaze(scored, lags)
    usable = inside(shifted)
    scored = scored.only(scored.has_map & usable.any(axis=0)).required()
    if not scored.chosen.all():
        shifted, usable = (values.compress(scored.chosen, axis=1) for values in (shifted, usable))
    np.copyto(shifted, 0, where=~usable[..., None])
    clip, units = scored.clip[scored.chosen], scored.units

    most = int(np.clip(_BUDGET // usable.size, _FEWEST_DONORS, _MOST_DONORS))
    donors, tally = Donors(run.clips, clip, scored.seconds[scored.chosen], most), Tally(1, units.count, len(lags))
    for frames, rows, own in scored.blocks():
        if not (drawn := donors.draw(clip[own[0]], own)):
            continue
        maps, (chosen, weights) = frames.maps[rows], drawn
        ties = Masks.around(at_own_points(maps, shifted.take(own, axis=1), interpolation), tie=0.5)
        values = Points(shifted.take(chosen, axis=1).reshape(-1, 2), run.grid[1:], interpolation).read_by_point(maps)
        values = values.reshape(len(lags), len(chosen), len(own))
        below = (values < ties.low[:, None]).view(np.int8) + (values <= ties.high[:, None]).view(np.int8)
        # At each lag, a frame's weights are shared out among the donors whose own shifted gaze is usable.
        offered = usable[:, chosen].astype(np.float32)
        reached = offered @ weights.T
        share = usable[:, own] / np.where(reached > 0, reached, np.inf)
        sums = ((below * weights.T) @ share[..., None])[..., 0] / 2
        tally.add_against(
            0,
            units.index[own[0]],
            units.index[chosen],
            (offered * sums).astype(float),
            (offered * (share @ weights)).astype(float),
        )

    curve = tally.mean()
    if donors.kinds["none"] or np.isnan(curve.value).all():
        raise GazeprobeError(
            f"Lag needs donor gaze: other clips, or over 10 s of one recording. {run.path} has neither."
        )
    low, high = np.clip(curve.interval(), 0, 1)
    table = {
        "lag_seconds": lags,
        "shuffled_auc": curve.value,
        "ci_low": low,
        "ci_high": high,
        "frames": tally.count().astype(int),
    }
    return Curve(pd.DataFrame(table), _peak(lags, curve), step, units, donors.kinds)


def _shifted_gaze(scored: Scored, lags: np.ndarray) -> np.ndarray:
    """(lags, N, 2): each frame's gaze, from anywhere in its recording, as fractions of its crop."""
    run = scored.run
    shifted = np.empty((len(lags), len(scored.clip), 2), dtype=np.float32)
    for clip, crop, stop in zip(run.clips, run.crops, np.cumsum([clip.length for clip in run.clips]), strict=True):
        track = run.tracks[clip.recording]
        wanted = track.time[clip.start : clip.stop] - lags[:, None]
        # Only the stretch of the recording that these times can reach is searched and converted.
        low, high = np.searchsorted(track.time, [wanted.min(), wanted.max()])
        near = slice(max(low - 1, 0), high + 1)
        frame = nearest_frames(wanted, track.time[near])
        frame[
            (wanted <= track.time[0] - track.frame_seconds / 2) | (wanted >= track.time[-1] + track.frame_seconds / 2)
        ] = -1
        gaze = np.vstack([crop.from_picture(track.xy(scored.scoring.events)[near]), [np.nan, np.nan]])
        shifted[:, stop - clip.length : stop] = gaze.astype(np.float32).take(frame, axis=0)
    return shifted


def _peak(lags: np.ndarray, curve: Estimate) -> tuple[float, float, float]:
    """The interval holds every lag whose paired difference from the best has an interval that reaches zero."""
    best = int(np.nanargmax(curve.value))
    shortfall, _ = (Estimate(curve.value[best], curve.replicates[:, [best]], curve.present) - curve).interval()
    if np.isnan(shortfall[best]):
        return float(lags[best]), np.nan, np.nan
    plausible = lags[shortfall <= 1e-9]
    return float(lags[best]), float(plausible.min()), float(plausible.max())
