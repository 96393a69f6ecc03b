"""Which of a run's frames are scored, and a walk over them in blocks."""

from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from gazeprobe.errors import GazeprobeError
from gazeprobe.measures.frames import OUTCOMES, SCORED, Frames, Scoring, read_frames
from gazeprobe.measures.intervals import Units, choose_units
from gazeprobe.progress import working
from gazeprobe.store.reading import Run

_BLOCK_FRAMES = 64


@dataclass(frozen=True, eq=False)
class Scored:
    """Every source frame of a run under one scoring, and the ones that are ``chosen`` to be measured.

    Attributes:
        run: The run.
        scoring: How it is read.
        clip: (N,) each frame's clip.
        frame: (N,) its number in that clip.
        seconds: (N,) its time in that clip.
        gaze: (N, 2) its gaze, as fractions of the crop.
        outcome: (N,) index into ``OUTCOMES``.
        has_map: (N,) whether it has a usable map.
        chosen: (N,) by default, whether it is scored.
        by_clip: Whether intervals leave out clips even where there are participants.
    """

    run: Run
    scoring: Scoring
    clip: np.ndarray
    frame: np.ndarray
    seconds: np.ndarray
    gaze: np.ndarray
    outcome: np.ndarray
    has_map: np.ndarray
    chosen: np.ndarray
    by_clip: bool = False

    @classmethod
    def of(cls, run: Run, scoring: Scoring) -> Self:
        """Find what becomes of each frame."""
        parts = []
        for segment in run.segments:
            clip, frames = run.clips[segment.clip], read_frames(run, segment, scoring)
            time, numbers = run.tracks[clip.recording].time, np.arange(segment.start, segment.stop)
            place = (np.full(len(numbers), segment.clip), numbers - clip.start, time[numbers] - time[clip.start])
            parts.append((*place, frames.gaze, frames.outcome, frames.has_map))
        clips, numbers, seconds, gaze, outcome, has_map = map(np.concatenate, zip(*parts, strict=True))
        return cls(run, scoring, clips, numbers, seconds, gaze, outcome, has_map, outcome == SCORED)

    @property
    def counts(self) -> dict[str, int]:
        """The number of frames in ``total``, and with each outcome."""
        each = np.bincount(self.outcome, minlength=len(OUTCOMES)).tolist()
        return {"total": len(self.outcome), **dict(zip(OUTCOMES, each, strict=True))}

    def only(self, chosen: np.ndarray) -> Self:
        """The same, with other frames chosen."""
        return replace(self, chosen=chosen)

    def required(self) -> Self:
        """The same; an error if no frame is chosen."""
        if not self.chosen.any():
            left_out = {reason: count for reason, count in self.counts.items() if count and reason != "total"}
            reasons = ", ".join(f"{count:,} {reason.replace('_', ' ')}" for reason, count in left_out.items())
            raise GazeprobeError(
                f"No frame of {self.run.path} can be scored: {reasons}. `gazeprobe check` shows the gaze."
            )
        return self

    @cached_property
    def units(self) -> Units:
        """What intervals leave out, for each chosen frame."""
        return choose_units(self.run.clips, self.clip[self.chosen], self.seconds[self.chosen], by_clip=self.by_clip)

    def blocks(
        self, group: np.ndarray | None = None, shown: bool = True
    ) -> Iterator[tuple[Frames, np.ndarray, np.ndarray]]:
        """Chosen frames of one segment, unit and group, a few at a time: their rows in it, and among the chosen."""
        keys = self.units.index + (0 if group is None else group * self.units.count)
        done = seen = 0
        with working("Scoring frames", len(keys)) if shown else nullcontext(int) as advance:
            for segment in self.run.segments:
                rows = np.flatnonzero(self.chosen[seen : seen + segment.stop - segment.start])
                seen += segment.stop - segment.start
                if len(rows):
                    frames, own = read_frames(self.run, segment, self.scoring), done + np.arange(len(rows))
                    cuts = np.union1d(np.flatnonzero(np.diff(keys[own])) + 1, np.arange(0, len(rows), _BLOCK_FRAMES))
                    for part in np.split(np.arange(len(rows)), cuts)[1:]:
                        yield frames, rows[part], own[part]
                    done += len(rows)
                    advance(len(rows))


def similarity(first: Scored, second: Scored) -> float:
    """The mean, over frames chosen in both, of Pearson's correlation between their maps' cells. They are of one run."""
    total, both = 0.0, first.only(first.chosen & second.chosen)
    if not both.chosen.any():
        return np.nan
    for (one, rows, _), (other, *_) in zip(both.blocks(), second.only(both.chosen).blocks(shown=False), strict=True):
        a, b = (
            (maps := frames.maps[rows].reshape(len(rows), -1)) - maps.mean(axis=1, keepdims=True)
            for frames in (one, other)
        )
        total += ((a * b).sum(axis=1) / np.sqrt((a * a).sum(axis=1) * (b * b).sum(axis=1))).sum()
    return float(total / both.chosen.sum())
