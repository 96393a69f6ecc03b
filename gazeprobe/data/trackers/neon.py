"""Neon's recordings as they come off the phone: packed arrays, in parts numbered ``ps1``, ``ps2`` and so on."""

import ast
from pathlib import Path

import numpy as np

from gazeprobe.data.gaze import Samples, Status, nearest_frames, tracked
from gazeprobe.data.trackers.clocks import checked_frame_times, during
from gazeprobe.data.trackers.pupil_cloud import NEON, scene_size
from gazeprobe.data.video import Video
from gazeprobe.errors import GazeprobeError

_SPAN = [("start_timestamp_ns", "<i8"), ("end_timestamp_ns", "<i8")]
# For a recording without a stream's own .dtype file.
_FIELDS = {
    "gaze": [("x", "<f4"), ("y", "<f4")],
    "worn": [("worn", "u1")],
    "blinks": _SPAN,
    "fixations": [("event_type", "<i4"), *_SPAN, ("measures", "(10,)<f4")],
}
_SACCADE, _FIXATION = 0, 1


def samples(path: Path, video: Video | None) -> Samples:
    """The samples of all parts, or those that Pupil Cloud recomputed at 200 Hz, as Pupil's own library chooses."""
    folder = path.parent
    recomputed = folder / "gaze_200hz.raw"
    files = [recomputed] if recomputed.is_file() and recomputed.with_suffix(".time").is_file() else []
    times, points = [], []
    for file in files or _parts(folder, "gaze"):
        stamps, gaze = _array(file.with_suffix(".time"), np.dtype("<i8")), _stream(file, "gaze")
        count = min(len(stamps), len(gaze))  # a recording that was cut off has more of one
        xy = tracked(gaze["x"][:count], gaze["y"][:count]) / (scene_size(folder, video) if video else NEON)
        if (worn := file.with_name(file.name.replace("gaze", "worn"))).is_file():
            xy[np.flatnonzero(_stream(worn, "worn")["worn"][:count] == 0)] = np.nan
        times.append(stamps[:count])
        points.append(xy)
    if not times:
        raise GazeprobeError(f"{path} needs the .time file of the same name beside it.")

    scene = _scene_times(folder, video)
    time, frame_times = ((stamps - scene[0]) / 1e9 for stamps in (np.concatenate(times), scene))

    def within(events: np.ndarray) -> np.ndarray:
        return during(time, *((events[name] - scene[0]) / 1e9 for name, _ in _SPAN))

    movements = [_stream(file, "fixations") for file in _parts(folder, "fixations")]
    labelled = any(map(len, movements))
    event = np.full(len(time), Status.OTHER_EVENT if labelled else Status.USABLE)
    for kind, status in ((_SACCADE, Status.SACCADE), (_FIXATION, Status.USABLE)):
        for part in movements:
            event[within(part[part["event_type"] == kind])] = status
    for file in _parts(folder, "blinks"):
        event[within(_stream(file, "blinks"))] = Status.BLINK
    return Samples(nearest_frames(time, frame_times), np.concatenate(points), event, labelled, frame_times=frame_times)


def _parts(folder: Path, stream: str) -> list[Path]:
    return sorted(folder.glob(f"{stream} ps*.raw"), key=lambda path: (len(path.name), path))


def _array(path: Path, dtype: np.dtype) -> np.ndarray:
    try:
        return np.fromfile(path, dtype)
    except OSError as error:
        raise GazeprobeError(f"Cannot read {path}: {error.strerror}.") from None


def _stream(path: Path, name: str) -> np.ndarray:
    described = path.with_name(f"{name}.dtype")
    try:
        dtype = np.dtype(ast.literal_eval(described.read_text("ascii")) if described.is_file() else _FIELDS[name])
        dtype[[field for field, _ in _FIELDS[name][:3]]]
    except (ValueError, TypeError, SyntaxError, KeyError):
        raise GazeprobeError(f"{described} does not describe Neon's {name}. Copy the recording again.") from None
    return _array(path, dtype)


def _scene_times(folder: Path, video: Video | None) -> np.ndarray:
    parts = sorted(folder.glob("Neon Scene Camera v1 ps*.time"))
    own = [part for part in parts if video and part.stem == video.path.stem] or parts
    if not own or (video and len(own) > 1):
        raise GazeprobeError(
            f"{folder} needs a 'Neon Scene Camera v1 psN.time' for the video, and the video its original name."
        )
    stamps = _array(own[0], np.dtype("<i8"))
    # The phone may stamp a few last frames that it no longer encodes.
    return checked_frame_times(
        stamps[: len(video)] if video and len(stamps) - len(video) <= 5 else stamps, own[0], video
    )
