"""Chosen frames of a clip, one by one, measured as the hit rate measures them: what overlays and the viewer draw."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from gazeprobe.measures.frames import OUTCOMES, SCORED, Scoring, read_frames
from gazeprobe.measures.hitrate import measure_block
from gazeprobe.measures.lookup import Points, lattice
from gazeprobe.store.reading import Run

_TRAIL_SECONDS = 0.3
_BLOCK = 64


@dataclass(frozen=True)
class Trace:
    """One frame. Masks are the thresholds', then the areas'.

    Attributes:
        frame: Its number in the clip.
        seconds: Its time in the clip; NaN if the rate is unknown.
        outcome: One of ``OUTCOMES``.
        map: (H, W) from 0 to 1; None for no usable map.
        levels: (masks,) the value of ``map`` at which each mask begins.
        hits: (masks,) 1, 0, or a share for a tie; NaN if the frame is not scored.
        trail: (N, 2) the last moments' gaze as fractions of the picture, this frame's last; NaN for none.
        predicted: Its segment's class.
    """

    frame: int
    seconds: float
    outcome: str
    map: np.ndarray | None
    levels: np.ndarray
    hits: np.ndarray
    trail: np.ndarray
    predicted: int


def trace_clip(
    run: Run, clip: int, shown: np.ndarray, scoring: Scoring, thresholds: Sequence[float], areas: Sequence[float]
) -> Iterator[Trace]:
    """The ``shown`` frames, which rise from 0 in the clip."""
    start, track = run.clips[clip].start, run.tracks[run.clips[clip].recording]
    crop, gaze = Points(lattice(10_946), run.grid[1:], scoring.spatial), track.xy(scoring.events)
    earlier = round(_TRAIL_SECONDS / track.frame_seconds)
    for segment, predicted in zip(run.segments, run.predicted_classes, strict=True):
        own = (
            shown[slice(*np.searchsorted(shown + start, [segment.start, segment.stop]))] if segment.clip == clip else ()
        )
        if not len(own):
            continue
        frames = read_frames(run, segment, scoring)
        for numbers in np.array_split(own, -(-len(own) // _BLOCK)):
            rows = numbers + start - segment.start
            block = measure_block(frames, rows, np.array(thresholds), np.array(areas), crop, scoring.spatial)
            # Of a plateau at a mask's edge, draw what is nearer the truth: all of it or none.
            levels = np.where(block.masks.tie >= 0.5, block.masks.low, np.nextafter(block.masks.high, 2))
            hits = np.where(frames.outcome[rows] == SCORED, block.hits, np.nan)
            for column, (row, at) in enumerate(zip(rows, numbers + start, strict=True)):
                yield Trace(
                    int(at - start),
                    float(track.time[at] - track.time[start]) if run.has_rate else np.nan,
                    OUTCOMES[frames.outcome[row]],
                    frames.maps[row] if frames.has_map[row] else None,
                    levels[:, column],
                    hits[:, column],
                    gaze[max(at - earlier, 0) : at + 1],
                    int(predicted),
                )
