"""How clips are cut into the windows that a model sees."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from gazeprobe import limits
from gazeprobe.data.study import Clip
from gazeprobe.errors import require_count


@dataclass(frozen=True)
class Segment:
    """The unit of prediction and resuming: a labelled clip, or one window's length of an unlabelled one.

    Frames are counted in the recording.

    Attributes:
        clip: Its clip's index.
        start: Its first frame.
        stop: The frame after its last.
        first_window: The row of its first window among all of a run's.
        starts: The first frame of each distinct window.
        weights: How many of the protocol's windows each stands for.
    """

    clip: int
    start: int
    stop: int
    first_window: int
    starts: tuple[int, ...]
    weights: tuple[int, ...]

    @property
    def rows(self) -> slice:
        """Its windows' rows among all of a run's."""
        return slice(self.first_window, self.first_window + len(self.starts))

    def frames(self, window: int, count: int, stride: int) -> np.ndarray:
        """The (count,) frames that one window shows the model."""
        return window_frames(self.starts[window], self.stop, count, stride)


@dataclass(frozen=True)
class SegmentMaps:
    """What a model made of a segment's distinct windows.

    Attributes:
        segment: The segment.
        predicted: The class with the highest mean probability; -1 if the logits are not finite.
        logits: (windows, classes).
        map_true: (windows, T, H, W) raw, signed maps of the true class; NaN if there is none.
        map_predicted: The same for the predicted class.
        log_sum_exp: The same for the log of the sum over classes of ``exp(map)``; for classic CAMs only.
        extras: What a probe adds, each array with a row for each window.
    """

    segment: Segment
    predicted: int
    logits: np.ndarray
    map_true: np.ndarray
    map_predicted: np.ndarray
    log_sum_exp: np.ndarray | None
    extras: dict[str, np.ndarray] = field(default_factory=dict)


def window_frames(start: int, stop: int, count: int, stride: int) -> np.ndarray:
    """The (count,) frames of a window. From ``stop`` on, the last frame is repeated."""
    return np.minimum(start + np.arange(count) * stride, stop - 1)


def require_protocol(windows: object) -> None:
    """Refuse anything but ``cover``, ``every:N`` or a number of windows."""
    if not (isinstance(windows, str) and re.fullmatch(r"cover|every:[1-9]\d*", windows)):
        require_count("windows, unless cover or every:N,", windows, high=limits.WINDOWS_PER_CLIP)


def window_starts(length: int, span: int, windows: int | str) -> Counter[int]:
    """Window starts spread evenly from 0 to ``length - span`` and rounded down, each with its number of repeats.

    ``windows`` is their number, or ``cover`` for the fewest that reach every frame. ``every:N`` instead starts one
    every N frames, as long as it fits.
    """
    if isinstance(windows, str) and windows != "cover":
        return Counter(range(0, max(length - span, 0) + 1, int(windows.partition(":")[2])))
    count = -(-length // span) if isinstance(windows, str) else windows
    return Counter(index * max(length - span, 0) // max(count - 1, 1) for index in range(count))


def plan_segments(clips: Sequence[Clip], span: int, windows: int | str) -> list[Segment]:
    """Every segment of a run, with its distinct windows."""
    segments, row = [], 0
    for index, clip in enumerate(clips):
        step = clip.length if clip.label else span
        for start in range(clip.start, clip.stop, step):
            stop = min(start + step, clip.stop)
            starts = window_starts(stop - start, span, windows)
            segments.append(Segment(index, start, stop, row, tuple(start + s for s in starts), tuple(starts.values())))
            row += len(starts)
    return segments
