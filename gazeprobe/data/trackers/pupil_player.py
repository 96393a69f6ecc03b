"""Pupil Player exports (Pupil Core)."""

from pathlib import Path

import numpy as np

from gazeprobe.data.gaze import Samples, Status, nearest_frames, tracked
from gazeprobe.data.tables import Table, read_table
from gazeprobe.data.trackers.clocks import checked_frame_times, during
from gazeprobe.data.trackers.columns import read_confidence, read_frames
from gazeprobe.data.video import Video
from gazeprobe.errors import GazeprobeError

KIND = "Pupil Player export"
COLUMNS = ("gaze_timestamp", "world_index", "confidence", "norm_pos_x", "norm_pos_y")


def is_header(names: set[str]) -> bool:
    """Whether these are the column names of ``gaze_positions.csv``."""
    return names >= {"gaze_timestamp", "norm_pos_x", "norm_pos_y"}


def samples(table: Table, video: Video | None) -> Samples:
    """The export's samples, on the frames of ``video``, with the fixations and blinks that lie beside them."""
    folder, time = table.path.parent, table.numbers("gaze_timestamp")
    frame_times = _frame_times(folder, video)
    frame = nearest_frames(time, frame_times)
    if "world_index" in table:
        # The file names frames of the whole recording, of which the video may be a part.
        named = read_frames(table, "world_index")
        if (both := (frame >= 0) & (named >= 0)).any():
            offsets, votes = np.unique((named - frame)[both], return_counts=True)
            if votes.max() > both.sum() / 2:
                frame = np.where(named >= 0, named - offsets[votes.argmax()], frame)

    fixating = _during(folder / "fixations.csv", time, duration_seconds=1e-3)
    event = np.zeros(len(time), np.uint8)
    if fixating is not None:
        event[~fixating] = Status.OTHER_EVENT
    if (blinking := _during(folder / "blinks.csv", time, duration_seconds=1)) is not None:
        event[blinking] = Status.BLINK
    return Samples(frame, positions(table), event, fixating is not None, frame_times=frame_times - frame_times[0])


def positions(table: Table) -> np.ndarray:
    """(N, 2) fractions from the top-left corner. Pupil's origin is at the bottom left."""
    return tracked(table.numbers("norm_pos_x"), table.numbers("norm_pos_y"), read_confidence(table)) * (1, -1) + (0, 1)


def _frame_times(folder: Path, video: Video | None) -> np.ndarray:
    path = folder / "world_timestamps.csv"
    if path.is_file():
        table = read_table(path, is_header=lambda names: "timestamps_seconds" in names, needs="timestamps [seconds]")
        times = table.numbers("timestamps_seconds")
    elif (path := path.with_suffix(".npy")).is_file():
        try:
            times = np.load(path)
        except (ValueError, EOFError):
            raise GazeprobeError(f"{path} is not an array of times. Export the recording again.") from None
    else:
        raise GazeprobeError(f"{folder} has no world_timestamps.csv or .npy. Export with the World Video Exporter on.")
    return checked_frame_times(times, path, video)


def _during(path: Path, time: np.ndarray, duration_seconds: float) -> np.ndarray | None:
    """Whether each time lies within an event of the file; None if there is no such file, or it lists none."""
    if not path.is_file():
        return None
    needed = {"start_timestamp", "duration"}
    table = read_table(path, is_header=needed.issubset, needs="start_timestamp and duration", keep=needed)
    if not len(table):
        return None
    start = table.numbers("start_timestamp")
    return during(time, start, start + table.numbers("duration") * duration_seconds)
