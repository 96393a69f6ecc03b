"""Paired differences between runs, on the frames and clips that they share."""

from collections.abc import Sequence
from functools import reduce
from itertools import combinations

import numpy as np
import pandas as pd

from gazeprobe.errors import GazeprobeError
from gazeprobe.measures.accuracy import predictions
from gazeprobe.measures.hitrate import Scores
from gazeprobe.measures.intervals import Units, choose_units
from gazeprobe.measures.paired import paired_interval
from gazeprobe.measures.scored import Scored
from gazeprobe.store.reading import Run

COLUMNS = ("first", "second", "measure", "first_value", "second_value", "difference", "ci_low", "ci_high")


def compare_runs(runs: dict[str, Scored], area: float) -> tuple[pd.DataFrame, dict[str, int], Units]:
    """A row for each pair of runs and each measure, with the second's value minus the first's.

    ``area`` is a share of the smallest crop. A run with a larger crop gets a mask of the same size in the picture.

    Returns:
        The rows, the numbers of shared ``clips`` and ``frames``, and the units of the intervals.
    """
    clips = _shared_clips([scored.run for scored in runs.values()])
    keys = {name: _frame_keys(scored, clips) for name, scored in runs.items()}
    shared = reduce(np.intersect1d, (keys[name][scored.chosen & (keys[name] >= 0)] for name, scored in runs.items()))
    if not len(shared):
        raise GazeprobeError("These runs have no scored frame in common.")
    chosen = {name: scored.only(np.isin(keys[name], shared)) for name, scored in runs.items()}
    sizes = {name: _crop_share(scored) for name, scored in chosen.items()}
    estimates = {}
    for name, scored in chosen.items():
        scores = Scores(scored, [], [area * min(sizes.values()) / sizes[name]])
        estimates[name] = {"hit_rate": scores.hit_rate()[0], "excess": scores.excess()[0], **scores.threshold_free()}
        del estimates[name]["peak_distance"]  # in widths of each run's own crop
    right = {name: _right(scored.run, clips) for name, scored in runs.items()}

    first_run = next(iter(runs.values())).run
    own = {clip.name: clip for clip in first_run.clips}
    clip_units = choose_units([own[name] for name in clips], np.arange(len(clips)), np.zeros(len(clips)))
    rows = []
    for first, second in combinations(runs, 2):
        for measure, one in estimates[first].items():
            other = estimates[second][measure]
            rows.append(
                (
                    first,
                    second,
                    measure,
                    *map(float, (one.value, other.value, (other - one).value, *(other - one).interval())),
                )
            )
        if not np.isnan(change := right[second] - right[first]).any():
            values = (right[first].mean(), right[second].mean(), change.mean())
            rows.append((first, second, "accuracy", *values, *paired_interval(change, clip_units.index)))
    return (
        pd.DataFrame(rows, columns=COLUMNS),
        {"clips": len(clips), "frames": len(shared)},
        next(iter(chosen.values())).units,
    )


def _shared_clips(runs: Sequence[Run]) -> list[str]:
    """The names in every run; an error if one of them is not the same clip, with the same gaze, in each."""
    named = [{clip.name: clip for clip in run.clips} for run in runs]
    shared = sorted(set.intersection(*map(set, named)))
    if not shared:
        raise GazeprobeError(f"{' and '.join(str(run.path) for run in runs)} have no clip in common.")
    for name in shared:
        clips = [own[name] for own in named]
        gaze = [
            run.tracks[clip.recording].any_xy[clip.start : clip.stop] for run, clip in zip(runs, clips, strict=True)
        ]
        if len({(clip.length, clip.participant) for clip in clips}) > 1 or not all(
            np.allclose(one, gaze[0], atol=1e-3, equal_nan=True) for one in gaze
        ):
            raise GazeprobeError(
                f"Clip {name!r} has other frames, gaze or participant in these runs, so they cannot be paired."
            )
    return shared


def _frame_keys(scored: Scored, clips: list[str]) -> np.ndarray:
    """A number for each frame that is the same in every run; negative outside the shared clips."""
    place = {name: index for index, name in enumerate(clips)}
    return np.array([place.get(clip.name, -1) for clip in scored.run.clips])[scored.clip] * 2**32 + scored.frame


def _crop_share(scored: Scored) -> float:
    shares = np.array([crop.side**2 / (crop.width * crop.height) for crop in scored.run.crops])
    return float(shares[scored.clip[scored.chosen]].mean())


def _right(run: Run, clips: list[str]) -> np.ndarray:
    """Whether each of these clips is predicted correctly; NaN where that cannot be known."""
    found = predictions(run)
    right = {
        run.clips[clip].name: float(true == got)
        for clip, true, got in zip(found.clips, found.true, found.predicted, strict=True)
    }
    return np.array([right.get(name, np.nan) if found.known else np.nan for name in clips])
