"""``gazeprobe hitrate``: does gaze fall where the model finds its evidence?"""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from gazeprobe import limits
from gazeprobe.errors import GazeprobeError, counted
from gazeprobe.files import PathLike, check_output
from gazeprobe.measures.accuracy import accuracy, predictions
from gazeprobe.measures.frames import Scoring
from gazeprobe.measures.hitrate import Scores, score_run
from gazeprobe.pipeline.request import find_results
from gazeprobe.pipeline.result import FIGURE_ENDINGS, Drawn, run_warnings
from gazeprobe.report import tables, text, wording
from gazeprobe.store.reading import Run, open_run

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from gazeprobe.models.model import Model

THRESHOLDS = tuple(step / 20 for step in range(10, 20))
HEADLINE_AREA = 0.1
CURVE_AREAS = (0.02, 0.05, HEADLINE_AREA, 0.2, 0.3, 0.5)


@dataclass(frozen=True, repr=False, eq=False)
class HitRate(Drawn):
    """The result of ``hitrate``. Rates and areas are fractions; NaN is what cannot be computed.

    Attributes:
        rows: The rows asked for: ``threshold``, ``hit_rate``, ``ci_low``, ``ci_high``, ``area``, ``chance``,
            ``excess``, ``excess_ci_low``, ``excess_ci_high`` and ``disc_hit_rate``.
        by_threshold: The same columns at each threshold.
        by_area: The same at fixed areas, with no threshold.
        summary: ``value``, ``ci_low`` and ``ci_high`` of the threshold-free scores and of accuracy.
        frames: The number of frames in ``total``, ``scored``, and left out for each reason.
        per_frame: A row for each frame: its outcome, gaze as fractions of the crop, and threshold-free scores.
        settings: What was run and how it was scored.
        warnings: What a reader of the numbers must know.
        path: The results file.
    """

    rows: pd.DataFrame
    by_threshold: pd.DataFrame
    by_area: pd.DataFrame
    summary: pd.DataFrame
    frames: pd.Series
    per_frame: pd.DataFrame
    settings: dict[str, Any]
    warnings: list[str]
    path: Path

    @property
    def headline(self) -> pd.Series:
        """The row at 10% area, which can be compared between models."""
        return self.by_area[self.by_area["area"] == HEADLINE_AREA].iloc[0]

    @property
    def title(self) -> str:
        """The model and the data."""
        settings, data = self.settings, Path(self.settings["data"])
        name = data.parent.name if data.name == "manifest.csv" else data.name
        split = f", split {settings['split']}" if settings["split"] else ""
        people = f", {counted(settings['participants'], 'participant')}" if settings["participants"] else ""
        return f"{settings['model']} on {name}{split}: {counted(settings['clips'], 'clip')}{people}"

    def document(self) -> text.Document:
        """The tables and notes of the formats that people read."""
        return [
            f"Hit rate of {self.title}",
            *self.warnings,
            tables.rows_table(self.rows),
            tables.headline_sentence(self.headline),
            tables.summary_table(self.summary),
            tables.frames_table(self.frames.to_dict()),
            wording.method_notes(self.settings),
        ]

    def to_frame(self) -> pd.DataFrame:
        """The rows, with the summary, the frame counts and the settings that decide them repeated on each."""
        shown = ("method", "target", "scale", "interpolation", "events", "windows", "null", "interval_unit")
        return self.rows.assign(
            **self.summary["value"],
            **self.frames.add_prefix("frames_"),
            **{name: self.settings[name] for name in shown},
            warnings=" ".join(self.warnings),
        )

    def to_dict(self) -> dict[str, Any]:
        """The JSON format, as plain values."""
        bounds = self.summary.drop(index=["accuracy", "mean_class_accuracy"], columns="value")
        summary = self.summary["value"].to_dict() | {
            f"{measure}_{bound}": value for measure, row in bounds.iterrows() for bound, value in row.items()
        }
        return text.with_nulls(
            {
                "rows": self.rows.to_dict("records"),
                "headline": self.headline.to_dict(),
                "summary": summary,
                "frames": self.frames.to_dict(),
                "settings": self.settings,
                "warnings": self.warnings,
                "notes": wording.method_notes(self.settings),
                "results": str(self.path),
            }
        )

    def plot(self, axes: "Sequence[Axes] | None" = None) -> "tuple[Axes, Axes]":
        """Draw hit rate and chance against threshold and against area, on a new figure or on two given axes."""
        from gazeprobe.report.figures import hit_rate_figure

        title = f"{self.title}\n{wording.CIRCULAR}" if self.settings["circular"] else self.title
        return hit_rate_figure(self.by_threshold, self.by_area, title, axes)


def hitrate(
    results: PathLike | None = None,
    *,
    model: "Model | PathLike | None" = None,
    data: PathLike | None = None,
    thresholds: Iterable[float] | None = None,
    areas: Iterable[float] | None = None,
    target: str = "true",
    scale: str = "frame",
    interpolation: str = "linear",
    events: str = "fixations",
    out: PathLike | None = None,
    figure: PathLike | None = None,
    overwrite: bool = False,
    **options: Any,
) -> HitRate:
    """Measure how often gaze falls inside a model's thresholded map, beside chance and a baseline with no model.

    Args:
        results: A results file to score again, in place of ``model`` and ``data``.
        model: A ``Model``, a gazeprobe checkpoint, a Hugging Face name or folder, or ``file.py:function``.
        data: A manifest, an EGTEA Gaze+ folder or a Pupil Player export.
        thresholds: Levels of the scaled map, from 0 to 1. By default 0.50 to 0.95, unless ``areas`` is given.
        areas: Shares of the crop at which to cut each frame's map instead.
        target: The class explained, ``true`` or ``predicted``. Unlabelled data has only the predicted.
        scale: ``frame``, ``clip``, ``sigmoid`` or ``class-softmax``.
        interpolation: ``linear`` or ``nearest``.
        events: ``fixations``, or ``all`` to admit saccades.
        out: Where to store the model pass. By default under ``cache/``, named by its fingerprint.
        figure: Also write the figure here.
        overwrite: Let ``out`` and ``figure`` replace files that exist.
        **options: The model pass's other options (see ``gazeprobe.pipeline.request.Request``): ``split``,
            ``classes``, ``method``, ``windows``, ``gaze_input``, ``flow``, ``other_flow``, ``device``,
             ``precision``, ``batch_size``,
            ``workers``, ``gaze_offset`` and ``skip_missing``.

    Raises:
        GazeprobeError: For bad input, with the file, the cause and the remedy.
    """
    scoring = Scoring(target, scale, interpolation, events)
    asked_areas = [] if areas is None else fractions("areas", areas, zero=False)
    levels = list(THRESHOLDS) if thresholds is None else fractions("thresholds", thresholds, zero=True)
    if figure is not None:
        check_output(Path(figure), FIGURE_ENDINGS, overwrite=overwrite)
    path = find_results(results, {"model": model, "data": data, **options}, scoring, out, overwrite)

    with open_run(path) as run:
        scoring = scoring.fitted_to(run)
        scores = score_run(run, scoring, levels, sorted({*CURVE_AREAS, *asked_areas}))
        found, settings = predictions(run), _settings(run, scoring, scores)
        warnings = [wording.CIRCULAR] * settings["circular"] + run_warnings(run, found)
    parts = [scores.by_threshold] if thresholds is not None or areas is None else []
    parts += [scores.by_area[scores.by_area["area"] == area] for area in asked_areas]
    summary = scores.summary.copy()
    for name, value in zip(("accuracy", "mean_class_accuracy"), accuracy(found), strict=True):
        summary.loc[name] = [value, np.nan, np.nan]
    frames = pd.Series({"total": len(scores.per_frame), **scores.counts})
    rows = pd.concat(parts, ignore_index=True)
    result = HitRate(
        rows, scores.by_threshold, scores.by_area, summary, frames, scores.per_frame, settings, warnings, path
    )
    if figure is not None:
        result.save_figure(figure, overwrite=overwrite)
    return result


def fractions(name: str, values: Iterable[float], *, zero: bool) -> list[float]:
    """Distinct numbers up to 1, in the order given; from 0 or, without ``zero``, above it."""
    try:
        numbers = list(dict.fromkeys(float(value) for value in values))
    except (TypeError, ValueError):
        raise GazeprobeError(f"{name} must be a list of numbers; got {values!r}.") from None
    if not 0 < len(numbers) <= limits.TABLE_ROWS:
        raise GazeprobeError(f"{name} takes 1 to {limits.TABLE_ROWS} numbers; got {len(numbers):,}.")
    for value in numbers:
        if not (0 < value <= 1 or (zero and value == 0)):
            bounds = "from 0 to 1" if zero else "above 0 and at most 1"
            raise GazeprobeError(f"{name} are fractions {bounds}, like 0.1 for 10%; got {value:g}.")
    return numbers


def _settings(run: Run, scoring: Scoring, scores: Scores) -> dict[str, Any]:
    return {
        **{
            name: run.provenance[name]
            for name in ("model", "method", "windows", "precision", "device", "gaze_input", "flow")
        },
        "circular": run.provenance["gaze_input"] == "real",
        "layer": run.model["layer"],
        "grid": list(run.grid),
        "data": run.data["source"],
        "split": run.data["split"],
        "clips": len(run.clips),
        "skipped_clips": len(run.data["skipped_clips"]),
        "participants": len({clip.participant for clip in run.clips} - {""}),
        "recordings_without_events": sum(not track.labels_fixations for track in run.tracks.values()),
        **asdict(scoring),
        "null": wording.null_name(scores.donors),
        "interval_unit": scores.units.kind,
        "interval_units": scores.units.count,
        "fingerprint": run.fingerprint,
    }
