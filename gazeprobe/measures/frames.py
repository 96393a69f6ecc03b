"""From windows' maps to one scaled map and one gaze point for each source frame."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import logit

from gazeprobe import choices
from gazeprobe.data import gaze
from gazeprobe.data.geometry import centres, inside, neighbours
from gazeprobe.data.labels import resolve_target
from gazeprobe.data.substitutes import seeded
from gazeprobe.data.windows import Segment
from gazeprobe.errors import GazeprobeError, require_choice
from gazeprobe.store.reading import Run

# What can become of a frame. One that is left out is counted under the first reason that applies.
OUTCOMES = ("scored", *gaze.REASONS[1:], "no_window", "outside_crop", "nonfinite_map", "constant_map")
SCORED, NO_WINDOW, OUTSIDE_CROP, NONFINITE_MAP, CONSTANT_MAP = 0, *range(len(gaze.REASONS), len(OUTCOMES))
# Maps are computed in fp32: a range below this share of their size is rounding, not evidence.
_FLAT = 1e-6


@dataclass(frozen=True)
class Scoring:
    """How stored maps and gaze are read. None of these choices needs the model to run again.

    The first four are users' options. The rest serve ``sensitivity`` and ``sanity``.

    Attributes:
        corners: Put the outermost cells' values at the crop's edges (torch's ``align_corners=True``).
        gaze_error: Move each recording's gaze this share of the picture's width, in a direction of its own.
        maps: The stored array to read, in place of the target's maps.
    """

    target: str = "true"
    scale: str = "frame"
    interpolation: str = "linear"
    events: str = "fixations"
    corners: bool = False
    gaze_error: float = 0.0
    maps: str = ""

    def __post_init__(self) -> None:
        require_choice("target", self.target, choices.TARGETS)
        require_choice("scale", self.scale, choices.SCALES)
        require_choice("interpolation", self.interpolation, choices.INTERPOLATIONS)
        require_choice("events", self.events, choices.EVENTS)

    @property
    def spatial(self) -> str:
        """How a map is read in space."""
        return "corners" if self.corners else self.interpolation

    def options(self) -> dict[str, str]:
        """The users' options."""
        return {name: getattr(self, name) for name in ("target", "scale", "interpolation", "events")}

    def fitted_to(self, run: Run) -> "Scoring":
        """These choices as they apply to a run; refuses those that cannot."""
        if self.scale == "class-softmax" and not run.has("log_sum_exp"):
            raise GazeprobeError(
                f"--scale class-softmax needs classic CAMs, but {run.path} holds {run.provenance['method']} maps. "
                "Choose another scale."
            )
        wanted = "predicted" if run.provenance["method"] == choices.SUPPLIED else self.target
        target = resolve_target(wanted, run.clips, run.classes, run.data["source"])
        return replace(self, target=target)


@dataclass(frozen=True)
class Frames:
    """A segment's frames, ready to score.

    Attributes:
        maps: (N, H, W) maps, min-max scaled within each frame; zero where there is no usable map.
        has_map: (N,) whether the frame has a map that is finite and not constant.
        gaze: (N, 2) gaze as fractions of the crop; NaN for none.
        outcome: (N,) index into ``OUTCOMES``.
        low: (N,) the unscaled value that 0 stands for.
        spread: (N,) the unscaled range that 0 to 1 stands for.
        scale: The scale on which thresholds are meant.
    """

    maps: np.ndarray
    has_map: np.ndarray
    gaze: np.ndarray
    outcome: np.ndarray
    low: np.ndarray
    spread: np.ndarray
    scale: str

    @cached_property
    def extent(self) -> tuple[float, float]:
        """The lowest and highest unscaled value in the segment's usable maps."""
        low, high = self.low[self.has_map], (self.low + self.spread)[self.has_map]
        return (low.min(), high.max()) if len(low) else (0.0, 1.0)

    def levels(self, thresholds: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """(thresholds, rows): the value of ``maps`` at which each frame's scaled map reaches each threshold.

        Every scale rises with the map, so one set of maps serves them all.
        """
        wanted = thresholds[:, None]
        if self.scale == "frame":
            return np.repeat(wanted, len(rows), axis=1)
        if self.scale == "clip":
            low, high = self.extent
            wanted = low + wanted * (high - low)
        elif self.scale == "sigmoid":
            wanted = logit(wanted)
        with np.errstate(over="ignore"):
            return ((wanted - self.low[rows]) / self.spread[rows]).clip(-1, 2)


def read_frames(run: Run, segment: Segment, scoring: Scoring) -> Frames:
    """One segment's frames."""
    track = run.tracks[run.clips[segment.clip].recording]
    own = slice(segment.start, segment.stop)
    timing = (segment, track.time[own], track.frame_seconds, run.model["frames"], run.model["stride"])
    windows = run.read(scoring.maps or f"map_{scoring.target}", segment)
    with np.errstate(invalid="ignore", over="ignore"):
        maps, covered = per_frame(windows, *timing, scoring.interpolation)
        finite = np.isfinite(maps).all(axis=(1, 2))
        varies = np.ptp(maps, axis=(1, 2)) > _FLAT * np.abs(maps).max(axis=(1, 2))
        if scoring.scale == "class-softmax":
            maps, _ = per_frame(np.exp(windows - run.read("log_sum_exp", segment)), *timing, scoring.interpolation)
            finite &= np.isfinite(maps).all(axis=(1, 2))
    has_map = finite & varies
    maps[~has_map] = 0
    low, spread = maps.min(axis=(1, 2)), np.ptp(maps, axis=(1, 2))
    spread[spread == 0] = np.finfo(float).tiny

    crop, xy = run.crops[segment.clip], track.xy(scoring.events)[own]
    if scoring.gaze_error:
        angle = seeded(0, "gaze error", run.clips[segment.clip].recording).uniform(0, 2 * np.pi)
        width, height = run.picture(segment.clip)
        xy = xy + scoring.gaze_error * np.array([np.cos(angle), np.sin(angle) * width / height])
    xy = crop.from_picture(xy)
    status = track.statuses(scoring.events, own).astype(int)
    outcome = np.select(
        [status > 0, ~covered, ~inside(xy), ~finite, ~varies],
        [status, NO_WINDOW, OUTSIDE_CROP, NONFINITE_MAP, CONSTANT_MAP],
        SCORED,
    )
    return Frames((maps - low[:, None, None]) / spread[:, None, None], has_map, xy, outcome, low, spread, scoring.scale)


def per_frame(
    windows: np.ndarray, segment: Segment, time: np.ndarray, step: float, frames: int, stride: int, interpolation: str
) -> tuple[np.ndarray, np.ndarray]:
    """Interpolate (windows, T, H, W) maps in time, and average them by weight where windows overlap.

    Args:
        windows: The maps.
        segment: Where they lie.
        time: (N,) the times of the segment's frames.
        step: Seconds a frame, by which time runs on through padding.
        frames: Frames in a window.
        stride: Source frames from one to the next.
        interpolation: ``linear`` or ``nearest``.

    Returns:
        (N, H, W) maps, and (N,) whether any window covers the frame.
    """
    cells, span = windows.shape[1], frames * stride
    clock = np.concatenate([time, time[-1] + step * np.arange(1, span + 1)])
    total, weight = np.zeros((len(time), *windows.shape[2:])), np.zeros(len(time))
    for window, start, repeats in zip(windows, segment.starts, segment.weights, strict=True):
        own = slice(start - segment.start, start - segment.start + span)
        position = np.interp(time[own], cell_times(clock[own][::stride], cells), centres(cells))
        # A frame midway between two cells' times belongs to the earlier, which covers it.
        before, after, share = neighbours(position - 1e-9 * (interpolation == "nearest"), cells, interpolation)
        total[own] += repeats * (window[before] + (window[after] - window[before]) * share[:, None, None])
        weight[own] += repeats
    return total / np.maximum(weight, 1)[:, None, None], weight > 0


def cell_times(shown: np.ndarray, cells: int) -> np.ndarray:
    """Each temporal cell's time: the mean time of the frames that it covers, or its centre's if it splits frames."""
    if len(shown) % cells == 0:
        return shown.reshape(cells, -1).mean(axis=1)
    return np.interp(centres(cells), centres(len(shown)), shown)
