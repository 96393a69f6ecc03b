"""``gazeprobe sensitivity``: how far the headline moves under each choice that the CMA paper leaves open."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
from joblib import Parallel, delayed

from gazeprobe import choices
from gazeprobe.data.study import processors
from gazeprobe.display import wording
from gazeprobe.files import PathLike
from gazeprobe.measures.frames import Scoring
from gazeprobe.measures.hitrate import HEADLINE_AREA, Scores
from gazeprobe.measures.intervals import Units
from gazeprobe.measures.scored import Scored
from gazeprobe.measures.tally import Estimate
from gazeprobe.pipeline.analysis import Analysis, Inquiry, fractions, take_scoring
from gazeprobe.pipeline.request import Needs
from gazeprobe.progress import quiet, working
from gazeprobe.store.reading import Run, open_run

_FRAMES_WORTH_PROCESSES = 20_000
_COLUMNS = "choice value frames excess excess_ci_low excess_ci_high change ci_low ci_high hit_rate_at_half area_at_half"


def sensitivity(
    results: PathLike | None = None, *, gaze_errors: Iterable[float] = (0.02, 0.05), **options: Any
) -> Analysis:
    """Score a run again with one choice changed at a time.

    Args:
        results: A results file, in place of ``model`` and ``data``.
        gaze_errors: Sizes of a calibration error, as shares of the picture's width.
        **options: ``model``, ``data``, ``out``, ``figure``, ``overwrite``, and the options of scoring and of the
            pass, as for ``hitrate``. The options of scoring are the baseline.

    Returns:
        ``rows`` has, for each ``choice`` and ``value``: the ``excess`` at 10% area with its interval, its ``change``
        from the baseline with a paired interval, the ``hit_rate_at_half`` with its ``area_at_half``, and ``frames``.
    """
    errors = fractions("gaze errors", gaze_errors, zero=False)
    with Inquiry("sensitivity", results, Needs(take_scoring(options)), options) as inquiry:
        scored, found = inquiry.scored.required(), []
        variants = list(_variants(inquiry.run, scored.scoring, errors))
        jobs = min(processors(), len(variants)) if len(scored.clip) > _FRAMES_WORTH_PROCESSES else 1
        work = (delayed(_score)(inquiry.run.path.resolve(), scoring) for *_, scoring in variants)
        with working("Scoring choices", len(variants)) as advance:
            for (choice, value, _), scores in zip(variants, Parallel(jobs, return_as="generator")(work), strict=True):
                row: dict[str, Any] = {"choice": choice, "value": value, "frames": 0}
                if scores:
                    own, excess, units = scores
                    if choice == "baseline":
                        base = excess
                    row |= own | {"change": float(excess.value - base.value)}
                    if units.same_as(scored.units):
                        row["ci_low"], row["ci_high"] = map(float, (excess - base).interval())
                found.append(row)
                advance(1)
        rows = pd.DataFrame(found, columns=_COLUMNS.split())

        spans = {name: (rows[name].min(), rows[name].max()) for name in ("excess", "hit_rate_at_half")}
        summary = {
            f"{name}_{end}": value
            for name, span in spans.items()
            for end, value in zip(("lowest", "highest"), span, strict=True)
        }
        notes = [
            "Baseline: " + ", ".join(f"{name} {value}" for name, value in scored.scoring.options().items()) + ".",
            "A scale that keeps the order of a frame's cells cannot move a mask of fixed area.",
            "Corners: the outermost cells' values lie at the crop's edges, as with align_corners=True.",
            "Gaze error: each recording's gaze is moved that share of the picture's width, in a random direction.",
            wording.interval_note(scored.units.kind, scored.units.count),
        ]
        return inquiry.result(rows, summary, notes, gaze_errors=errors)


def _score(path: Path, scoring: Scoring) -> tuple[dict[str, float], Estimate, Units] | None:
    """One choice's figures, and its excess with the units of that; None if it scores no frame."""
    with open_run(path) as run, quiet():
        if not (scored := Scored.of(run, scoring)).chosen.any():
            return None
        scores = Scores(scored, [0.5], [HEADLINE_AREA])
    half, headline = scores.table().to_dict("records")
    row = {name: headline[name] for name in ("excess", "excess_ci_low", "excess_ci_high")}
    row |= {"frames": scores.frames(), "hit_rate_at_half": half["hit_rate"], "area_at_half": half["area"]}
    return row, scores.excess()[1], scored.units


def _variants(run: Run, base: Scoring, errors: list[float]) -> Iterator[tuple[str, str, Scoring]]:
    yield "baseline", "", base
    scales = [scale for scale in choices.SCALES if scale != "class-softmax" or run.has("log_sum_exp")]
    targets = choices.TARGETS if (run.true_classes >= 0).all() else ()
    for name, values in {
        "scale": scales,
        "interpolation": choices.INTERPOLATIONS,
        "target": targets,
        "events": choices.EVENTS,
    }.items():
        for value in values:
            if value != getattr(base, name):
                change: dict[str, Any] = {name: value}
                yield name, value, replace(base, **change)
    yield "cell centres", "at corners", replace(base, corners=True, interpolation="linear")
    for error in errors:
        yield "gaze error", f"{100 * error:g}%", replace(base, gaze_error=error)
