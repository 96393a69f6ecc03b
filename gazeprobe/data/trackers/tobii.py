"""Tobii Pro Glasses 2 and 3: a JSON object a line, with gaze as fractions of the picture from its top-left corner."""

import gzip
import json
import zlib
from array import array
from collections.abc import Callable
from math import nan
from pathlib import Path
from typing import Any

import numpy as np

from gazeprobe import limits
from gazeprobe.data.gaze import Samples, tracked
from gazeprobe.data.trackers.clocks import on_video_clock
from gazeprobe.data.video import Video
from gazeprobe.errors import GazeprobeError

Row = tuple[float, float, float]


def glasses2(path: Path, video: Video | None) -> Samples:
    """Samples are on the device's clock, which rows with ``vts`` tie to the video's. A status ``s`` is a fault."""
    ties = []

    def row(entry: Any) -> Row | None:
        if "vts" in entry and not entry["s"]:
            ties.append((entry["ts"], entry["ts"] - entry["vts"]))
        if "gp" not in entry:
            return None
        x, y = (nan, nan) if entry["s"] else entry["gp"]
        return entry["ts"], x, y

    clock, x, y = _read(path, row)
    if not ties:
        raise GazeprobeError(f"{path} has no vts row, so its gaze cannot be timed against the video.")
    seconds = (clock - np.interp(clock, *np.array(sorted(ties)).T)) / 1e6
    return Samples.unlabelled(on_video_clock(seconds, video), tracked(x, y))


def glasses3(path: Path, video: Video | None) -> Samples:
    """Samples are on the video's clock. One without ``gaze2d`` was not tracked."""

    def row(entry: Any) -> Row | None:
        x, y = entry["data"].get("gaze2d", (nan, nan))
        return (entry["timestamp"], x, y) if entry["type"] == "gaze" else None

    seconds, x, y = _read(path, row)
    return Samples.unlabelled(on_video_clock(seconds, video), tracked(x, y))


def _read(path: Path, row: Callable[[Any], Row | None]) -> np.ndarray:
    """(3, N) times, x and y."""
    values, number, size = array("d"), 0, 0
    try:
        with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as file:
            for number, line in enumerate(iter(lambda: file.readline(1 << 20), b""), 1):  # noqa: B007
                if (size := size + len(line)) > limits.TABLE_BYTES:
                    raise GazeprobeError(f"{path} unpacks to over the limit of {limits.TABLE_BYTES >> 30} GiB.")
                if line.strip():
                    values.extend(row(json.loads(line)) or ())
    except (OSError, EOFError, zlib.error):
        raise GazeprobeError(f"{path} is damaged or cut short after line {number:,}. Copy it again.") from None
    except (ValueError, LookupError, TypeError, AttributeError):
        raise GazeprobeError(f"{path}, line {number:,}: this is not a record of Tobii Pro Glasses.") from None
    return np.array(values).reshape(-1, 3).T
