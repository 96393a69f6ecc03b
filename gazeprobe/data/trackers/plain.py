"""The plain gaze table: ``frame`` or ``time``; ``x, y`` or ``x_norm, y_norm``; optional ``event``, ``confidence``."""

import numpy as np

from gazeprobe.data.gaze import MAX_GAP_SECONDS, Samples, tracked
from gazeprobe.data.geometry import inside
from gazeprobe.data.tables import Table
from gazeprobe.data.trackers.clocks import on_video_clock
from gazeprobe.data.trackers.columns import read_confidence, read_events, read_frames
from gazeprobe.data.video import Video
from gazeprobe.errors import GazeprobeError

KIND = "gaze table"
# Headings that state their unit, with the column that each is and its factor.
_UNITS = {
    **{f"time_{unit}": ("time", 1.0) for unit in ("s", "sec", "seconds")},
    "time_ms": ("time", 1e-3),
    **{f"{axis}_{unit}": (axis, 1.0) for axis in "xy" for unit in ("px", "pixels")},
}
COLUMNS = ("frame", "time", "x", "y", "x_norm", "y_norm", "event", "confidence", *_UNITS)
NEEDS = "frame or time, and x and y (pixels) or x_norm and y_norm (0 to 1)"
# Fewer samples than this say too little about a file's units to refuse it.
_ENOUGH_SAMPLES = 5


def is_header(names: set[str]) -> bool:
    """Whether these are a plain gaze table's column names."""
    names = {_UNITS.get(name, (name,))[0] for name in names}
    return bool(names & {"frame", "time"}) and (names >= {"x", "y"} or names >= {"x_norm", "y_norm"})


def samples(table: Table, video: Video | None) -> Samples:
    """The table's samples, on the frames of ``video``."""
    event, labelled, warnings = read_events(table, "event")
    frame = read_frames(table, "frame") if "frame" in table else np.full(len(table), -1)
    if video is None:
        if "x_norm" not in table:  # pixels mean nothing without the picture's size
            return Samples.unlabelled(frame[:0], np.empty((0, 2)))
        xy = tracked(table.numbers("x_norm"), table.numbers("y_norm"), read_confidence(table))
        return Samples(frame, xy, event, labelled)
    time = _numbers(table, "time")
    if np.isfinite(time).any() and (video.has_rate or "frame" not in table):
        timed = on_video_clock(time, video)
        named = (frame >= 0) & (frame < len(video)) & np.isfinite(time)
        if "frame" not in table:
            _check_clock(table, time[np.isfinite(time)], video)
        elif named.any() and np.ptp(time[named] - video.time[frame[named]]) > 5 * MAX_GAP_SECONDS:
            warnings += (
                f"{table.path}: time and frame disagree about {video.path.name}; frame is used. "
                "If the video was re-encoded at another rate, remove the frame column.",
            )
        frame = np.where(frame < 0, timed, frame)
    if (beyond := int((frame >= len(video)).sum())) > max(2, 0.1 * len(frame)):
        warnings += (
            f"{table.path}: {beyond:,} samples name frames after the last of {video.path.name}. "
            "If the video was re-encoded at another rate, give time instead of frame.",
        )
    return Samples(frame, _positions(table, video), event, labelled, warnings)


def _numbers(table: Table, name: str) -> np.ndarray:
    """A column, under its own heading or one with a unit."""
    heading = next((one for one in (name, *_UNITS) if _UNITS.get(one, (name,))[0] == name and one in table), name)
    return table.numbers(heading) * _UNITS.get(heading, (name, 1.0))[1]


def _check_clock(table: Table, time: np.ndarray, video: Video) -> None:
    if len(time) < _ENOUGH_SAMPLES:
        return
    steps = np.diff(np.unique(time))
    in_other_units = len(steps) and np.median(steps) >= 0.5 and np.ptp(time) > 10 * video.seconds
    if in_other_units or time.min() > 10 * video.seconds + 60:
        raise GazeprobeError(
            f"{table.path} has times from {time.min():g} to {time.max():g}, but {video.path.name} lasts "
            f"{video.seconds:.1f} s. Give seconds from the video's first frame, not a device's clock. "
            "If they are milliseconds, call the column time_ms."
        )


def _positions(table: Table, video: Video) -> np.ndarray:
    in_fractions = "x_norm" in table and "y_norm" in table
    x, y = ("x_norm", "y_norm") if in_fractions else ("x", "y")
    raw = tracked(_numbers(table, x), _numbers(table, y), read_confidence(table))
    xy = raw if in_fractions else raw / video.size
    seen = np.isfinite(raw).all(axis=1)
    if seen.sum() < _ENOUGH_SAMPLES:
        return xy
    small = np.median(np.abs(raw[seen]).max(axis=1)) <= 2
    if in_fractions and not small:
        raise GazeprobeError(
            f"{table.path}: x_norm and y_norm lie far beyond 0 to 1. If they are pixels, call them x, y."
        )
    if small and not in_fractions:
        raise GazeprobeError(
            f"{table.path}: x and y are to be pixels, but look like fractions. If so, call them x_norm, y_norm."
        )
    if not in_fractions and _on_larger_area(xy[seen]):
        middle = np.median(raw[seen], axis=0)
        raise GazeprobeError(
            f"{table.path}: most gaze (median {middle[0]:.0f}, {middle[1]:.0f}) lies beyond the "
            f"{video.size[0]}×{video.size[1]} picture of {video.path.name}. "
            "If it refers to a larger picture or calibration area, divide by that size and call it x_norm, y_norm."
        )
    return xy


def _on_larger_area(xy: np.ndarray) -> bool:
    beyond = (xy >= 0).all(axis=1) & ~inside(xy)
    return bool(beyond.mean() > 0.6)
