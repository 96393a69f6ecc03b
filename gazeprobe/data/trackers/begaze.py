"""SMI BeGaze text exports, the gaze format of EGTEA Gaze+."""

import re

import numpy as np

from gazeprobe import limits
from gazeprobe.data.gaze import Samples, tracked
from gazeprobe.data.tables import Table
from gazeprobe.data.trackers.columns import read_events, read_frames
from gazeprobe.data.video import Video
from gazeprobe.errors import GazeprobeError

KIND = "BeGaze export"
# Where an export has the point of regard of both eyes ("b"), the single eyes' columns hold something else.
_EYES = ("b", "l", "r")
COLUMNS = ("time", "frame", *(f"{eye}_{name}" for eye in _EYES for name in ("por_x_px", "por_y_px", "event_info")))
NEEDS = "BeGaze's Frame and POR columns"
_AREA = re.compile(r"calibration area:\W*([1-9]\d*)\W+([1-9]\d*)", re.IGNORECASE)
_TIMECODE = re.compile(r"(\d+):(\d+):(\d+):(\d+)")


def _eye(names: set[str]) -> str | None:
    return next((eye for eye in _EYES if names >= {f"{eye}_por_x_px", f"{eye}_por_y_px"}), None)


def is_header(names: set[str]) -> bool:
    """Whether these are a BeGaze export's column names."""
    return "frame" in names and _eye(names) is not None


def samples(table: Table, video: Video | None) -> Samples:
    """The export's samples. Positions are pixels of the calibration area, whatever the video's size."""
    return at_rate(table, video.rate if video and video.has_rate else None)


def at_rate(table: Table, rate: float | None) -> Samples:
    """Each sample on the frame that its ``Frame`` column names, for a video of ``rate`` frames a second, if known."""
    area = _AREA.search("\n".join(table.preamble))
    if area is None:
        raise GazeprobeError(f"{table.path} lacks its '## Calibration Area' line. Use the export with its header.")
    eye = _eye(set(table.columns))
    xy = tracked(table.numbers(f"{eye}_por_x_px"), table.numbers(f"{eye}_por_y_px"))
    event, labelled, warnings = read_events(table, f"{eye}_event_info")
    frame, own_rate = _frames(table, rate)
    if own_rate and rate and abs(own_rate / rate - 1) > 0.03:
        raise GazeprobeError(
            f"{table.path} counts {own_rate:.0f} frames a second, but its video has {rate:.4g}. Use the original video."
        )
    if backward := int((np.diff(frame[frame >= 0]) < 0).sum()):
        warnings += (f"{table.path}: rows out of order ({backward:,}); each is put on the frame that it names.",)
    count = frame[frame < limits.RECORDING_FRAMES].max(initial=0) + 1
    times = np.arange(count) / own_rate if own_rate else None
    return Samples(frame, xy / [int(side) for side in area.groups()], event, labelled, warnings, times)


def _frames(table: Table, rate: float | None) -> tuple[np.ndarray, float | None]:
    """Frame numbers, and the rate at which the file counts them if it is long enough to tell."""
    cells = table.text("frame")
    if not cells or ":" not in cells[0]:
        frame = read_frames(table, "frame")
        return frame, _rate(frame, table.numbers("time") / 1e6)
    parts = [match.groups() if (match := _TIMECODE.fullmatch(cell)) else None for cell in cells]
    if None in parts:
        row = parts.index(None)
        raise table.error(row, f"Frame is {cells[row]!r}, which is not a timecode like 00:01:02:03.")
    code = np.array(parts, dtype=np.int64)
    second, within = code[:, :3] @ (3600, 60, 1), code[:, 3]
    per_second = round(rate) if rate else within.max() + 1
    conclusive = np.ptp(second) >= 5 or within.max() >= per_second
    if not (rate or conclusive):
        raise GazeprobeError(f"{table.path} is too short to tell its timecodes' rate. Give its video, with its fps.")
    return second * per_second + within, float(within.max() + 1) if conclusive else None


def _rate(frame: np.ndarray, seconds: np.ndarray, rows_apart: int = 150) -> float | None:
    """The median rate over spans of a few seconds, which pauses and stray rows do not move."""
    elapsed = seconds[rows_apart:] - seconds[:-rows_apart]
    valid = elapsed > 0
    return float(np.median((frame[rows_apart:] - frame[:-rows_apart])[valid] / elapsed[valid])) if valid.any() else None
