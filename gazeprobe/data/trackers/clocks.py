"""Puts samples that are timed by a device's clock, or by the video's, on frames."""

from pathlib import Path

import numpy as np

from gazeprobe.data.gaze import nearest_frames
from gazeprobe.data.video import Video
from gazeprobe.errors import GazeprobeError


def on_video_clock(seconds: np.ndarray, video: Video | None) -> np.ndarray:
    """The frame of each time, which counts from the video's first frame; -1 for none."""
    if video is None:
        return np.full(len(seconds), -1)
    video.require_rate("gaze that is given by time")
    return nearest_frames(seconds, video.time)


def checked_frame_times(times: np.ndarray, source: Path, video: Video | None) -> np.ndarray:
    """A device's time for each frame; an error unless they are those of ``video``."""
    if times.ndim != 1 or not len(times) or (video and len(times) != len(video)):
        has = f", but {video.path} has {len(video):,}" if video else ""
        raise GazeprobeError(f"{source} lists {times.size:,} frames{has}. Use those of one export.")
    if not (np.diff(times) >= 0).all():
        raise GazeprobeError(f"{source} has times that are missing or out of order. Export the recording again.")
    require_digits(times, source)
    return times


def require_digits(times: np.ndarray, source: Path) -> None:
    """Refuse times that a spreadsheet has rounded, as it does to long numbers."""
    known = times[np.isfinite(times)]
    if len(known) > 4 and (np.diff(known) == 0).mean() > 0.6:
        raise GazeprobeError(
            f"Most times in {source} repeat, as when a spreadsheet has rounded them. Use the file as it was exported."
        )


def during(time: np.ndarray, start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """Whether each time lies within an event, which runs from its first sample to its last, both included."""
    return np.searchsorted(np.sort(start), time + 1e-6) > np.searchsorted(np.sort(end), time - 1e-6)
