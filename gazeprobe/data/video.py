"""What is known of a video once it is indexed. Scoring needs this, and no decoder."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gazeprobe.data.gaze import typical_step
from gazeprobe.errors import GazeprobeError


@dataclass(frozen=True)
class Video:
    """What is in a video file, found from its packets and never from its header's frame count.

    Attributes:
        path: The file.
        time: (N,) presentation times, in seconds from the first frame.
        size: The displayed (width, height), after rotation and with square pixels.
        turn: How to bring a decoded picture upright: (transpose, flip x, flip y).
        pts: (N,) presentation stamps, where frames can be sought by them.
        keyframes: The frames at which decoding can start.
        stamp: The file's size in bytes and modification time in nanoseconds; for a folder, their sums.
        pictures: The names in a folder of frames.
        has_rate: False for a folder of frames whose rate nobody gave: its times only put the frames in order.
    """

    path: Path
    time: np.ndarray
    size: tuple[int, int]
    turn: tuple[bool, bool, bool]
    pts: np.ndarray | None
    keyframes: np.ndarray
    stamp: tuple[int, int]
    pictures: Sequence[str] = ()
    has_rate: bool = True

    def __len__(self) -> int:
        return len(self.time)

    @property
    def rate(self) -> float:
        """Typical frames a second."""
        return 1 / typical_step(self.time)

    @property
    def seconds(self) -> float:
        """Length, to the end of the last frame."""
        return float(self.time[-1]) + 1 / self.rate

    def require_rate(self, purpose: str) -> None:
        """Refuse to count in seconds where they are not known."""
        if not self.has_rate:
            raise GazeprobeError(
                f"{self.path} is a folder of frames, whose rate is needed for {purpose}. Add fps to the manifest."
            )
