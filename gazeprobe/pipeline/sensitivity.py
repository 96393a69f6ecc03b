"""``gazeprobe sensitivity``: how far the headline moves under each choice that the CMA paper leaves open."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import pandas as pd

from gazeprobe import choices
from gazeprobe.display import wording
from gazeprobe.files import PathLike
from gazeprobe.measures.frames import Scoring
from gazeprobe.measures.hitrate import HEADLINE_AREA, Scores
from gazeprobe.measures.scored import Scored
from gazeprobe.pipeline.analysis import Analysis, Inquiry, fractions, take_scoring
from gazeprobe.pipeline.request import Needs
from gazeprobe.store.reading import Run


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
        base, found = Scores(inquiry.scored, [0.5], [HEADLINE_AREA]), []
        for choice, value, scoring in _variants(inquiry.run, inquiry.scored.scoring, errors):
            row: dict[str, Any] = {"choice": choice, "value": value, "frames": 0}
            scored = base.scored if choice == "baseline" else Scored.of(inquiry.run, scoring)
            if scored.chosen.any():
                scores = base if choice == "baseline" else Scores(scored, [0.5], [HEADLINE_AREA])
                half, headline = scores.table().to_dict("records")
                row |= {name: headline[name] for name in ("excess", "excess_ci_low", "excess_ci_high")}
                row |= {"change": headline["excess"] - base.excess().value[1], "frames": scores.frames()}
                if scored.units.same_as(base.scored.units):
                    row["ci_low"], row["ci_high"] = map(float, (scores.excess() - base.excess())[1].interval())
                row |= {"hit_rate_at_half": half["hit_rate"], "area_at_half": half["area"]}
            found.append(row)
        rows = pd.DataFrame(found)

        spans = {name: (rows[name].min(), rows[name].max()) for name in ("excess", "hit_rate_at_half")}
        summary = {
            f"{name}_{end}": value
            for name, span in spans.items()
            for end, value in zip(("lowest", "highest"), span, strict=True)
        }
        notes = [
            "Baseline: " + ", ".join(f"{name} {value}" for name, value in base.scored.scoring.options().items()) + ".",
            "A scale that keeps the order of a frame's cells cannot move a mask of fixed area.",
            "Corners: the outermost cells' values lie at the crop's edges, as with align_corners=True.",
            "Gaze error: each recording's gaze is moved that share of the picture's width, in a random direction.",
            wording.interval_note(base.scored.units.kind, base.scored.units.count),
        ]
        return inquiry.result(rows, summary, notes, gaze_errors=errors)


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
