"""``gazeprobe hitrate``: does gaze fall where the model finds its evidence?"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from gazeprobe.display import tables, text, views, wording
from gazeprobe.files import PathLike
from gazeprobe.measures.accuracy import accuracy
from gazeprobe.measures.breakdown import break_down
from gazeprobe.measures.frames import Scoring
from gazeprobe.measures.hitrate import HEADLINE_AREA, Scores, disc_hit_rates
from gazeprobe.pipeline.analysis import Inquiry, fractions
from gazeprobe.pipeline.request import Needs
from gazeprobe.pipeline.result import Drawn

if TYPE_CHECKING:
    from gazeprobe.models.model import Model

THRESHOLDS = tuple(step / 20 for step in range(10, 20))
CURVE_AREAS = (0.02, 0.05, HEADLINE_AREA, 0.2, 0.3, 0.5)


@dataclass(frozen=True, repr=False, eq=False)
class HitRate(Drawn):
    """The result of ``hitrate``. Rates and areas are fractions; NaN is what cannot be computed.

    Attributes:
        title: The model and the data.
        rows: The rows asked for: ``threshold``, ``hit_rate``, ``ci_low``, ``ci_high``, ``area``, ``chance``,
            ``excess``, ``excess_ci_low``, ``excess_ci_high`` and ``disc_hit_rate``.
        by_threshold: The same columns at each threshold.
        by_area: The same at fixed areas, with no threshold.
        groups: With ``by``, a row for each ``group`` and mask: its counts, the same columns, its ``difference`` in
            excess from all other groups, and the Holm-corrected ``p_excess`` and ``p_difference``.
        summary: ``value``, ``ci_low`` and ``ci_high`` of the threshold-free scores and of accuracy.
        frames: The number of frames in ``total``, ``scored``, and left out for each reason.
        per_frame: A row for each frame: its outcome, gaze as fractions of the crop, and threshold-free scores.
        density: On a grid of ``x`` and ``y`` over the crop: ``gaze_density`` (1 is uniform) and the ``mean_map``.
        settings: What was run and how it was scored.
        warnings: What a reader of the numbers must know.
        path: The results file.
    """

    title: str
    rows: pd.DataFrame
    by_threshold: pd.DataFrame
    by_area: pd.DataFrame
    groups: pd.DataFrame | None
    summary: pd.DataFrame
    frames: pd.Series
    per_frame: pd.DataFrame
    density: pd.DataFrame
    settings: dict[str, Any]
    warnings: list[str]
    path: Path

    @property
    def headline(self) -> pd.Series:
        """The row at 10% area, which can be compared between models."""
        return self.by_area[self.by_area["area"] == HEADLINE_AREA].iloc[0]

    def document(self) -> text.Document:
        """The tables and notes of the formats that people read."""
        return [
            f"Hit rate of {self.title}",
            *self.warnings,
            tables.rows_table(self.rows),
            tables.headline_sentence(self.headline),
            *([] if self.groups is None else tables.breakdown(self.groups, self.settings)),
            tables.summary_table(self.summary),
            tables.frames_table(self.frames.to_dict()),
            wording.method_notes(self.settings),
        ]

    def to_frame(self) -> pd.DataFrame:
        """The rows or groups, with the summary, the frame counts and the settings that decide them repeated on each."""
        shown = ("method", "target", "scale", "interpolation", "events", "windows", "null", "interval_unit")
        return (self.rows if self.groups is None else self.groups).assign(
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
                **({} if self.groups is None else {"groups": self.groups.to_dict("records")}),
                "headline": self.headline.to_dict(),
                "summary": summary,
                "frames": self.frames.to_dict(),
                "settings": self.settings,
                "warnings": self.warnings,
                "notes": wording.method_notes(self.settings),
                "results": str(self.path),
            }
        )

    def plot(self, axes: Any = None) -> Any:
        """Draw hit rate and chance against threshold and against area, on a new figure or on two given axes.

        With ``by``, draw instead a forest plot of the groups' excess at the first mask, on one. Returns the axes.
        """
        title = wording.figure_title(self.title, self.warnings)
        if self.groups is None:
            return views.figure("hit_rate", self.by_threshold, self.by_area)(title=title, axes=axes)
        return views.VIEWS["breakdown"]({"rows": self.groups}, {}, self.settings).draw(title=title, axes=axes)

    def plot_density(self, axes: Any = None) -> Any:
        """Draw the mean gaze density beside the mean map, on a new figure or on two given axes. Returns the axes."""
        return views.figure("density", self.density)(title=wording.figure_title(self.title, self.warnings), axes=axes)


def hitrate(
    results: PathLike | None = None,
    *,
    model: "Model | PathLike | None" = None,
    data: PathLike | None = None,
    thresholds: Iterable[float] | None = None,
    areas: Iterable[float] | None = None,
    by: str | None = None,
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
        model: A ``Model``, a checkpoint, a Hugging Face name or folder, or ``file.py:function``.
        data: A manifest, an EGTEA Gaze+ folder or a tracker's recording.
        thresholds: Levels of the scaled map, from 0 to 1. By default 0.50 to 0.95, unless ``areas`` is given.
        areas: Shares of the crop at which to cut each frame's map instead.
        by: Also break the result down by ``action``, ``verb``, ``noun``, ``participant``, ``prediction`` (right or
            wrong), ``position`` within the clip, or any manifest column: at the masks asked for, else at 10% area.
        target: The class explained, ``true`` or ``predicted``. Unlabelled data has only the predicted.
        scale: ``frame``, ``clip``, ``sigmoid`` or ``class-softmax``.
        interpolation: ``linear`` or ``nearest``.
        events: ``fixations``, or ``all`` to admit saccades.
        out: Where to store the model pass. By default under ``cache/``, named by its fingerprint.
        figure: Also write the figure here.
        overwrite: Let ``out`` and ``figure`` replace files that exist.
        **options: The model pass's other options (see ``gazeprobe.pipeline.request.Request``): ``maps``,
            ``settings``, ``split``, ``classes``, ``method``, ``windows``, ``gaze_input``, ``flow``, ``other_flow``,
            ``device``, ``precision``, ``batch_size``, ``workers``, ``gaze_offset`` and ``skip_missing``.

    Raises:
        GazeprobeError: For bad input, with the file, the cause and the remedy.
    """
    asked_areas = [] if areas is None else fractions("areas", areas, zero=False)
    levels = [] if thresholds is None else fractions("thresholds", thresholds, zero=True)
    needs = Needs(Scoring(target, scale, interpolation, events), by=by)
    options |= {"model": model, "data": data, "out": out, "figure": figure, "overwrite": overwrite}
    with Inquiry("breakdown", results, needs, options) as inquiry:
        result = measure_hit_rate(inquiry, levels, asked_areas, by)
        stored = {} if result.groups is None else {"rows": result.groups}
        inquiry.keep(result, stored, result.settings, {"summary": {}, "notes": [wording.maps_note(result.settings)]})
        return result


def measure_hit_rate(
    inquiry: Inquiry, thresholds: list[float], areas: Sequence[float] = (), by: str | None = None
) -> HitRate:
    """The hit rate of an open run, at the masks asked for; without any, at the usual thresholds."""
    run, scored, groups, levels = inquiry.run, inquiry.scored, None, thresholds or list(THRESHOLDS)
    scores = Scores(scored, levels, sorted({*CURVE_AREAS, *areas}))
    table = scores.table()
    table["disc_hit_rate"] = disc_hit_rates(scored.gaze[scored.chosen], table["area"].to_numpy())
    by_threshold, by_area = table[: len(levels)], table[len(levels) :].reset_index(drop=True)
    parts = [by_threshold] if thresholds or not areas else []
    rows = pd.concat(parts + [by_area[by_area["area"] == area] for area in areas], ignore_index=True)
    summary = scores.summary()
    for name, value in zip(("accuracy", "mean_class_accuracy"), accuracy(inquiry.predictions), strict=True):
        summary.loc[name] = [value, np.nan, np.nan]
    settings = inquiry.settings | {
        "recordings_without_events": sum(not track.labels_fixations for track in run.tracks.values()),
        "null": wording.null_name(scores.donors),
        "interval_unit": scored.units.kind,
        "interval_units": scored.units.count,
    }
    if by:
        masks = (thresholds, list(areas) or [HEADLINE_AREA] * (not thresholds))
        groups, units = break_down(scored, by, *masks)
        settings |= {"by": by, "by_masks": masks, "by_interval_unit": units.kind}
    frames = (pd.Series(scored.counts), scores.per_frame(), scores.density())
    return HitRate(
        inquiry.subject, rows, by_threshold, by_area, groups, summary, *frames, settings, inquiry.warnings, run.path
    )
