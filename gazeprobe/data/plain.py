"""The plain gaze table: ``frame`` or ``time``; ``x, y`` or ``x_norm, y_norm``; optional ``event``, ``confidence``."""

import numpy as np

from gazeprobe.data.columns import read_confidence, read_events, read_frames
from gazeprobe.data.gaze import MAX_GAP_SECONDS, Samples, nearest_frames, tracked
from gazeprobe.data.geometry import inside
from gazeprobe.data.tables import Table
from gazeprobe.data.video import Video
from gazeprobe.errors import GazeprobeError

COLUMNS = ("frame", "time", "x", "y", "x_norm", "y_norm", "event", "confidence")
NEEDS = "frame or time, and x and y (pixels) or x_norm and y_norm (0 to 1)"
# Fewer samples than this say too little about a file's units to refuse it.
_ENOUGH_SAMPLES = 5


def is_header(names: set[str]) -> bool:
    """Whether these are a plain gaze table's column names."""
    return bool(names & {"frame", "time"}) and (names >= {"x", "y"} or names >= {"x_norm", "y_norm"})


def samples(table: Table, video: Video) -> Samples:
    """The table's samples, on the frames of ``video``."""
    event, labelled, warnings = read_events(table, "event")
    frame = read_frames(table, "frame") if "frame" in table else np.full(len(table), -1)
    if "time" in table:
        time = table.numbers("time")
        named = (frame >= 0) & (frame < len(video)) & np.isfinite(time)
        if "frame" not in table:
            _check_clock(table, time[np.isfinite(time)], video)
        elif named.any() and np.ptp(time[named] - video.time[frame[named]]) > 5 * MAX_GAP_SECONDS:
            warnings += (
                f"{table.path}: time and frame disagree about {video.path.name}; frame is used. "
                "If the video was re-encoded at another rate, remove the frame column.",
            )
        frame = np.where(frame < 0, nearest_frames(time, video.time), frame)
    if (beyond := int((frame >= len(video)).sum())) > max(2, 0.1 * len(frame)):
        warnings += (
            f"{table.path}: {beyond:,} samples name frames after the last of {video.path.name}. "
            "If the video was re-encoded at another rate, give time instead of frame.",
        )
    return Samples(frame, _positions(table, video), event, labelled, warnings)


def _check_clock(table: Table, time: np.ndarray, video: Video) -> None:
    if len(time) < _ENOUGH_SAMPLES:
        return
    steps = np.diff(np.unique(time))
    in_other_units = len(steps) and np.median(steps) >= 0.5 and np.ptp(time) > 10 * video.seconds
    if in_other_units or time.min() > 10 * video.seconds + 60:
        raise GazeprobeError(
            f"{table.path} has times from {time.min():g} to {time.max():g}, but {video.path.name} lasts "
            f"{video.seconds:.1f} s. Give seconds from the video's first frame, not milliseconds or a device's clock."
        )


def _positions(table: Table, video: Video) -> np.ndarray:
    in_fractions = "x_norm" in table and "y_norm" in table
    x, y = ("x_norm", "y_norm") if in_fractions else ("x", "y")
    raw = tracked(table.numbers(x), table.numbers(y), read_confidence(table))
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
