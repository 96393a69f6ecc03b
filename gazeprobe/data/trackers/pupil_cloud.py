"""Pupil Cloud's timeseries export (Pupil Invisible and Neon)."""

import json
from pathlib import Path

import numpy as np

from gazeprobe.data.gaze import Samples, Status, nearest_frames, tracked
from gazeprobe.data.tables import Table, read_table
from gazeprobe.data.trackers.clocks import checked_frame_times, require_digits
from gazeprobe.data.video import Video
from gazeprobe.errors import GazeprobeError
from gazeprobe.files import open_text

KIND = "Pupil Cloud export"
COLUMNS = ("timestamp_ns", "gaze_x_px", "gaze_y_px", "worn", "fixation_id", "blink_id")
INVISIBLE, NEON = (1088, 1080), (1600, 1200)


def is_header(names: set[str]) -> bool:
    """Whether these are the column names of ``gaze.csv``."""
    return names >= set(COLUMNS[:3])


def samples(table: Table, video: Video | None) -> Samples:
    """The export's samples, on the frames that ``world_timestamps.csv`` times."""
    path = table.path.with_name("world_timestamps.csv")
    if not path.is_file():
        raise GazeprobeError(f"{table.path} needs the world_timestamps.csv of its export beside it.")
    world = read_table(path, is_header={"timestamp_ns"}.issubset, needs="timestamp [ns]", keep=["timestamp_ns"])
    frame_times, time = checked_frame_times(world.numbers("timestamp_ns"), path, video), table.numbers("timestamp_ns")
    require_digits(time, table.path)
    frame_times, time = ((values - frame_times[0]) / 1e9 for values in (frame_times, time))

    xy = tracked(table.numbers("gaze_x_px"), table.numbers("gaze_y_px")) / scene_size(table.path.parent, video)
    xy[np.isin(np.char.lower(table.text("worn")), ("0", "0.0", "0,0", "false"))] = np.nan
    fixating, blinking = (np.isfinite(table.numbers(name)) for name in ("fixation_id", "blink_id"))
    labelled = bool(fixating.any())
    event = np.select([blinking, fixating | (not labelled)], [Status.BLINK, Status.USABLE], Status.OTHER_EVENT)
    return Samples(nearest_frames(time, frame_times), xy, event, labelled, frame_times=frame_times)


def scene_size(folder: Path, video: Video | None) -> tuple[int, int]:
    """The picture that the gaze's pixels refer to. A scaled video is known by its shape."""
    if video:
        for width, height in (INVISIBLE, NEON):
            if abs(video.size[0] / video.size[1] * height / width - 1) < 0.01:
                return width, height
        raise GazeprobeError(
            f"{video.path} is {video.size[0]}×{video.size[1]}, which has the shape of neither Pupil Invisible's scene "
            "video nor Neon's, so its gaze cannot be placed. Use the video as it was exported, or scaled evenly."
        )
    with open_text(folder / "scene_camera.json") as lines:
        try:
            middle = json.loads("".join(lines))["camera_matrix"][0][2]
            return min(INVISIBLE, NEON, key=lambda size: abs(size[0] / 2 - middle))
        except (ValueError, LookupError, TypeError):
            raise GazeprobeError(f"{folder / 'scene_camera.json'} holds no camera matrix.") from None
