"""``gazeprobe evaluate``: how often a model is right, under the window protocol that it records."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from gazeprobe import ranks
from gazeprobe.data.labels import require_labels
from gazeprobe.display import tables, text, views, wording
from gazeprobe.errors import GazeprobeError
from gazeprobe.files import FIGURE_ENDINGS, PathLike, check_output
from gazeprobe.measures.accuracy import Predictions, accuracy_table, predictions
from gazeprobe.pipeline.request import RECORDED, Needs, find_results, listed
from gazeprobe.pipeline.result import Drawn, run_warnings
from gazeprobe.store.reading import Run, open_run

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from gazeprobe.models.model import Model


@dataclass(frozen=True, repr=False, eq=False)
class Evaluation(Drawn):
    """The result of ``evaluate``. Accuracies are fractions.

    Attributes:
        rows: A row for each model and, for several splits, one for their ``mean``: ``accuracy`` (top-1) and
            ``mean_class_accuracy``, each with its interval.
        per_class: A row for each class: its clips, accuracy and interval. For several splits, the mean over them.
        confusion: Clips by true class (rows) and predicted class (columns), over all splits.
        notes: The protocol and the intervals, in words.
        warnings: What a reader of the numbers must know.
        paths: The results files.
    """

    rows: pd.DataFrame
    per_class: pd.DataFrame
    confusion: pd.DataFrame
    notes: list[str]
    warnings: list[str]
    paths: list[Path]

    def document(self) -> text.Document:
        """The tables and notes of the formats that people read."""
        return [*self.warnings, tables.accuracy_table(self.rows), tables.per_class_table(self.per_class), self.notes]

    def to_frame(self) -> pd.DataFrame:
        """The rows, with the notes and warnings repeated on each."""
        return self.rows.assign(notes=" ".join(self.notes), warnings=" ".join(self.warnings))

    def to_dict(self) -> dict[str, Any]:
        """The JSON format, as plain values. ``summary`` is the last row: the only model's, or the mean."""
        rows = self.rows.to_dict("records")
        return text.with_nulls(
            {
                "rows": rows,
                "summary": rows[-1],
                "per_class": self.per_class.to_dict("records"),
                "confusion": self.confusion.to_numpy().tolist(),
                "warnings": self.warnings,
                "notes": self.notes,
                "results": [str(path) for path in self.paths],
            }
        )

    def plot(self, axes: "Axes | None" = None) -> "Axes":
        """Draw the confusion matrix, each row as shares of its class's clips."""
        last = self.rows.iloc[-1]
        return views.figure("confusion", self.confusion)(
            title=f"{last['model']}, {last['split'] or 'all clips'}", axes=axes
        )


def evaluate(
    results: PathLike | Sequence[PathLike] | None = None,
    *,
    model: "Model | PathLike | Sequence[Model | PathLike] | None" = None,
    data: PathLike | None = None,
    out: PathLike | None = None,
    figure: PathLike | None = None,
    overwrite: bool = False,
    **options: Any,
) -> Evaluation:
    """Measure top-1 and mean-class accuracy. Given one model for each split, also their mean.

    Args:
        results: One or more results files, in place of ``model`` and ``data``.
        model: As for ``hitrate``, or a list of models. Each is tested on the split that it records.
        data: As for ``hitrate``. Gaze is needed only by a model with a gaze input.
        out: Where to store one model's pass. By default under ``cache/``.
        figure: Also write the confusion figure here.
        overwrite: Let ``out`` and ``figure`` replace files that exist.
        **options: As for ``hitrate``; but ``windows`` is by default the model's own protocol.
    """
    files, models = listed(results), listed(model)
    if out is not None and len(models) > 1:
        raise GazeprobeError("--out holds one model's pass. Leave it out to evaluate several.")
    figure = None if ranks.own() else figure
    if figure is not None:
        check_output(Path(figure), FIGURE_ENDINGS, overwrite=overwrite)
    if files == [None] and options.get("windows") is None:
        options["windows"] = RECORDED
    paths = [
        find_results(file, {"model": one, "data": data, **options}, Needs(gaze="unused", labels=True), out, overwrite)
        for file in files
        for one in models
    ]
    with ExitStack() as stack:
        result = _evaluate([stack.enter_context(open_run(path)) for path in paths])
    if figure is not None:
        result.save_figure(figure, overwrite=overwrite)
    return result


def _evaluate(runs: list[Run]) -> Evaluation:
    found = [_predictions(run) for run in runs]
    classes, splits = runs[0].classes, [run.data["split"] for run in runs]
    if any(run.classes != classes for run in runs):
        raise GazeprobeError("These models have different classes, so they have no mean. Evaluate them one by one.")
    if len({(run.data["source"], run.data["split"]) for run in runs}) < len(runs):
        raise GazeprobeError(
            "The mean is over splits, but two of these are tested on the same one. Evaluate them one by one."
        )

    groups = [
        ([run], [own], run.provenance["model"], split) for run, own, split in zip(runs, found, splits, strict=True)
    ]
    groups += [(runs, found, "mean", " + ".join(splits))] * (len(runs) > 1)
    rows = []
    for members, theirs, name, split in groups:
        table, units = accuracy_table(members, theirs)
        top1, mean_class = table.iloc[:2].drop(columns="clips").to_dict("records")
        rows.append(
            {"model": name, "split": split, "clips": table["clips"][0], **top1}
            | {f"mean_class_{key}": value for key, value in mean_class.items()}
        )
    per_class = table.iloc[2:].reset_index(drop=True)
    per_class.insert(0, "class", classes)

    confusion = np.zeros((len(classes), len(classes)), dtype=int)
    for own in found:
        np.add.at(confusion, (own.true[own.predicted >= 0], own.predicted[own.predicted >= 0]), 1)
    protocols = (
        f"Protocol: {wording.protocol(run.provenance)}; "
        f"the mean of their {run.model['consensus']}; {run.provenance['precision']}."
        for run in runs
    )
    notes = [*dict.fromkeys(protocols), wording.interval_note(units.kind, units.count), wording.WILSON]
    warnings = [warning for run, own in zip(runs, found, strict=True) for warning in run_warnings(run, own)]
    paths = [run.path for run in runs]
    return Evaluation(pd.DataFrame(rows), per_class, pd.DataFrame(confusion, classes, classes), notes, warnings, paths)


def _predictions(run: Run) -> Predictions:
    require_labels(run.clips, run.classes, run.data["source"])
    return predictions(run, run.model["consensus"])
