"""What every analysis of one run does first and last: find the run, and store, draw and return the result."""

from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from gazeprobe import limits, ranks
from gazeprobe.data.labels import require_labels
from gazeprobe.display import text, wording
from gazeprobe.display.views import VIEWS, View
from gazeprobe.errors import GazeprobeError, counted
from gazeprobe.files import FIGURE_ENDINGS, PathLike, check_output
from gazeprobe.measures.accuracy import predictions
from gazeprobe.measures.frames import Scoring
from gazeprobe.measures.scored import Scored
from gazeprobe.pipeline.request import Needs, find_results
from gazeprobe.pipeline.result import Drawn, run_warnings
from gazeprobe.progress import say
from gazeprobe.store.additions import add_tables, read_tables
from gazeprobe.store.reading import open_run

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False, eq=False)
class Analysis(Drawn):
    """The result of ``ablate``, ``pool``, ``lag``, ``sensitivity``, ``sanity``, ``saliency`` or ``compare``.

    Rates are fractions, and NaN is what cannot be computed. Each function describes its own columns.

    Attributes:
        title: The analysis, the model and the data.
        rows: The main table.
        tables: Any further tables.
        summary: The single figures.
        settings: What was run and how.
        notes: The method, in words.
        warnings: What a reader of the numbers must know.
        path: The results file, which also holds these tables.
    """

    title: str
    rows: pd.DataFrame
    tables: dict[str, pd.DataFrame]
    summary: dict[str, Any]
    settings: dict[str, Any]
    notes: list[str]
    warnings: list[str]
    path: Path
    _view: View

    def document(self) -> text.Document:
        """The tables and notes of the formats that people read."""
        return [self.title, *self.warnings, *self._view.shown, self.notes]

    def to_frame(self) -> pd.DataFrame:
        """The rows, then those of any further table, with the summary and warnings repeated on each."""
        rows = pd.concat([self.rows, *self.tables.values()], ignore_index=True)
        return rows.assign(
            **{name: value for name, value in self.summary.items() if name not in rows},
            warnings=" ".join(self.warnings),
        )

    def to_dict(self) -> dict[str, Any]:
        """The JSON format, as plain values."""
        tables = {name: table.to_dict("records") for name, table in ({"rows": self.rows} | self.tables).items()}
        words = {"settings": self.settings, "warnings": self.warnings, "notes": self.notes, "results": str(self.path)}
        return text.with_nulls(tables | self.summary | words)

    def plot(self, axes: "Axes | None" = None) -> Any:
        """Draw the figure, on a new one or on the axes given (two, for ``sanity``), and return the axes."""
        return self._view.draw(title=wording.figure_title(self.title, self.warnings), axes=axes)


def take_scoring(options: dict[str, Any]) -> Scoring:
    """Remove the options of scoring from ``options``, and return them."""
    return Scoring(**{name: options.pop(name) for name in Scoring().options() if name in options})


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


class Inquiry(ExitStack):
    """One analysis of one run. Entering it finds the run or makes it; leaving it stores the tables and the figure.

    Attributes:
        run: The open results file.
        subject: The model and the data, in words.
        settings: What was run.
        predictions: The labelled clips' classes.
        warnings: What a reader of any of its numbers must know.
    """

    def __init__(
        self, name: str, results: PathLike | None, needs: Needs, options: dict[str, Any], *, read_only: bool = False
    ) -> None:
        super().__init__()
        self._name, self._needs, self._stores = name, needs, not (read_only or ranks.own())
        self._figure, self._overwrite = options.pop("figure", None), options.pop("overwrite", False)
        self._figure = None if ranks.own() else self._figure
        if self._figure is not None:
            check_output(Path(self._figure), FIGURE_ENDINGS, overwrite=self._overwrite)
        out = options.pop("out", None)
        self._path = find_results(results, options, needs, out, self._overwrite)
        self._kept: list[Callable[[], None]] = []

    def __enter__(self) -> Self:
        with ExitStack() as opening:
            run = self.run = opening.enter_context(open_run(self._path))
            probe = self._needs.probe
            if probe and not run.has(probe.name):
                raise GazeprobeError(
                    f"{run.path} holds no {probe.kind} with seed {probe.seed}, which needs the model. "
                    f"Give --model with the run's options, and --out {run.path}, to add it."
                )
            if self._needs.labels:
                require_labels(run.clips, run.classes, run.data["source"])
            self.push(self._keep)
            self.push(opening.pop_all())
        self.settings: dict[str, Any] = {
            **{
                name: run.provenance[name]
                for name in ("model", "method", "windows", "precision", "device", "gaze_input", "flow")
            },
            "layer": run.model["layer"],
            "grid": list(run.grid),
            "data": run.data["source"],
            "split": run.data["split"],
            "clips": len(run.clips),
            "skipped_clips": len(run.data["skipped_clips"]),
            "participants": len({clip.participant for clip in run.clips} - {""}),
            "fingerprint": run.fingerprint,
        }
        data, split, people = Path(run.data["source"]), run.data["split"], self.settings["participants"]
        self.subject = (
            f"{self.settings['model']} on {data.parent.name if data.name == 'manifest.csv' else data.name}"
            f"{f', split {split}' if split else ''}: {counted(len(run.clips), 'clip')}"
        ) + f", {counted(people, 'participant')}" * bool(people)
        self.predictions = predictions(run)
        self.warnings = run_warnings(run, self.predictions)
        return self

    @cached_property
    def scored(self) -> Scored:
        """The run's frames, under the scoring asked for. An analysis that reads them reports that scoring."""
        scoring = self._needs.scoring.fitted_to(self.run)
        self.settings |= {"circular": self.settings["gaze_input"] == "real", **scoring.options()}
        self.warnings = [wording.CIRCULAR] * self.settings["circular"] + self.warnings
        return Scored.of(self.run, scoring)

    def probed(self, array: str) -> np.ndarray:
        """One of the probe's arrays."""
        return self.run.read(f"{self._needs.probe and self._needs.probe.name}/{array}")

    def result(
        self,
        rows: pd.DataFrame,
        summary: dict[str, Any],
        notes: list[str],
        tables: dict[str, pd.DataFrame] | None = None,
        **settings: Any,
    ) -> Analysis:
        """The analysis's result, to be stored and drawn."""
        notes = [
            *notes,
            wording.maps_note(self.settings) if "scale" in self.settings else wording.protocol_note(self.settings),
        ]
        settings, tables = self.settings | settings, tables or {}
        view = VIEWS[self._name]({"rows": rows, **tables}, summary, settings)
        title = f"{view.heading} of {self.subject}"
        result = Analysis(title, rows, tables, summary, settings, notes, self.warnings, self._path, view)
        self.keep(
            result, {"rows": rows, **tables}, settings, {"summary": summary, "notes": notes, "warnings": self.warnings}
        )
        return result

    def keep(
        self, result: Drawn, tables: dict[str, pd.DataFrame], settings: dict[str, Any], about: dict[str, Any]
    ) -> None:
        """Once the run is closed, add any tables to its file, and write the figure if one was asked for."""

        def store() -> None:
            try:
                add_tables(self._path, self._name, settings, tables, text.with_nulls(about))
            except GazeprobeError as error:  # a file that may only be read can still be analysed
                say(f"Warning: the result is not stored. {error}")

        self._kept += [store] * bool(tables and self._stores)
        self._kept += [lambda: result.save_figure(self._figure, overwrite=self._overwrite)] * (self._figure is not None)

    def _keep(self, error: type[BaseException] | None, *_: object) -> None:
        for action in () if error else self._kept:
            action()


def stored(results: PathLike) -> dict[str, pd.DataFrame]:
    """Every table that analyses have stored in a results file, by ``<analysis>-<key>/<table>``.

    Each table's ``attrs`` holds the analysis's ``settings``, ``summary`` and ``notes``.
    """
    with open_run(Path(results)) as run:
        return read_tables(run.file)
