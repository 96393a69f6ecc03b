"""From a tracker's samples to one gaze point per frame."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import Self

import numpy as np

from gazeprobe.data.geometry import inside

MIN_CONFIDENCE = 0.6
MAX_GAP_SECONDS = 0.1


class Status(IntEnum):
    """What became of a sample, best first. A frame has the status of its best sample. The numbers are stored."""

    USABLE = 0
    SACCADE = 1
    OTHER_EVENT = 2
    OUTSIDE_PICTURE = 3
    BLINK = 4
    UNTRACKED = 5
    NO_SAMPLE = 6
    NO_GAZE_FILE = 7


REASONS = tuple(status.name.lower() for status in Status)


@dataclass(frozen=True)
class Samples:
    """What every gaze reader returns.

    Attributes:
        frame: (N,) the frame that each sample belongs to; negative for none.
        xy: (N, 2) fractions of the displayed picture; NaN where tracking was lost.
        event: (N,) ``USABLE`` (a fixation, or any sample if events are not labelled), ``SACCADE``, ``OTHER_EVENT``
            or ``BLINK``.
        labels_fixations: Whether the source tells fixations from other events.
        warnings: What looks suspicious in the file.
        frame_times: Each frame's seconds from the first, if the tracker lists its frames.
    """

    frame: np.ndarray
    xy: np.ndarray
    event: np.ndarray
    labels_fixations: bool
    warnings: tuple[str, ...] = ()
    frame_times: np.ndarray | None = None

    @classmethod
    def unlabelled(cls, frame: np.ndarray, xy: np.ndarray) -> Self:
        """Samples of a source that names no events."""
        return cls(frame, xy, np.zeros(len(frame), np.uint8), labels_fixations=False)

    @cached_property
    def status(self) -> np.ndarray:
        """(N,) each sample's ``Status``."""
        return np.select(
            [self.event == Status.BLINK, ~np.isfinite(self.xy).all(axis=1), ~inside(self.xy)],
            [int(Status.BLINK), int(Status.UNTRACKED), int(Status.OUTSIDE_PICTURE)],
            self.event.astype(int),
        ).astype(np.uint8)


@dataclass(frozen=True)
class Track:
    """One gaze point for each frame of a recording.

    Attributes:
        time: (N,) seconds from the first frame.
        status: (N,) each frame's ``Status``, when only fixations are usable.
        fixation_xy: (N, 2) the mean of the frame's usable samples, as fractions of the picture; NaN for none.
        any_xy: (N, 2) the same with saccades and other events admitted.
        labels_fixations: Whether the source tells fixations from other events.
    """

    time: np.ndarray
    status: np.ndarray
    fixation_xy: np.ndarray
    any_xy: np.ndarray
    labels_fixations: bool

    @classmethod
    def from_samples(cls, samples: Samples, time: np.ndarray) -> Self:
        """Average each frame's usable samples. Samples that belong to no frame of ``time`` are dropped."""
        within = (samples.frame >= 0) & (samples.frame < len(time))
        frame, xy, status = samples.frame[within], samples.xy[within], samples.status[within]
        best = np.full(len(time), Status.NO_SAMPLE, dtype=np.uint8)
        np.minimum.at(best, frame, status)

        def mean(worst: Status) -> np.ndarray:
            used = status <= worst
            sums = np.stack([np.bincount(frame[used], axis, len(time)) for axis in xy[used].T], axis=1)
            with np.errstate(invalid="ignore"):
                return sums / np.bincount(frame[used], minlength=len(time))[:, None]

        return cls(time, best, mean(Status.USABLE), mean(Status.OTHER_EVENT), samples.labels_fixations)

    @classmethod
    def absent(cls, time: np.ndarray) -> Self:
        """The track of a recording without a readable gaze file."""
        nowhere = np.broadcast_to(np.nan, (len(time), 2))
        return cls(time, np.full(len(time), Status.NO_GAZE_FILE, dtype=np.uint8), nowhere, nowhere, False)

    @property
    def has_file(self) -> bool:
        """Whether the recording's gaze file was read."""
        return bool(len(self.status) and self.status[0] != Status.NO_GAZE_FILE)

    @cached_property
    def frame_seconds(self) -> float:
        """The typical time from one frame to the next."""
        return typical_step(self.time)

    def xy(self, events: str) -> np.ndarray:
        """The (N, 2) points under ``--events``."""
        return self.any_xy if events == "all" else self.fixation_xy

    def statuses(self, events: str, frames: slice) -> np.ndarray:
        """A range of frames' statuses under ``--events``."""
        status = self.status[frames]
        return np.where(status <= (Status.OTHER_EVENT if events == "all" else Status.USABLE), np.uint8(0), status)


def typical_step(time: np.ndarray) -> float:
    """The mean step between increasing times, leaving out gaps of over twice the median."""
    steps = np.diff(time)
    return float(steps[steps <= 2 * np.median(steps)].mean()) if len(steps) else MAX_GAP_SECONDS


def nearest_frames(seconds: np.ndarray, frame_times: np.ndarray) -> np.ndarray:
    """For each time, the nearest frame within 0.1 s, else -1. A tie goes to the earlier frame."""
    frame = np.searchsorted((frame_times[:-1] + frame_times[1:]) / 2, seconds)
    return np.where(np.abs(seconds - frame_times[frame]) <= MAX_GAP_SECONDS + 1e-9, frame, -1)


def tracked(x: np.ndarray, y: np.ndarray, confidence: np.ndarray | None = None) -> np.ndarray:
    """(N, 2) positions in the file's units, with NaN where tracking was lost: at (0, 0), or with low confidence."""
    lost = (x == 0) & (y == 0)
    if confidence is not None:
        lost |= ~(confidence >= MIN_CONFIDENCE)
    return np.where(lost[:, None], np.nan, np.stack([x, y], axis=1))
