"""``gazeprobe compare``: which of several models looks more where people look?"""

from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

from gazeprobe.choices import SUPPLIED
from gazeprobe.errors import GazeprobeError
from gazeprobe.files import PathLike
from gazeprobe.measures.comparison import compare_runs
from gazeprobe.measures.hitrate import HEADLINE_AREA
from gazeprobe.pipeline.analysis import Analysis, Inquiry, forest, fractions, take_scoring
from gazeprobe.pipeline.request import Needs
from gazeprobe.report import tables, wording
from gazeprobe.report.text import Table, interval, number

_MOST_RUNS = 12


def compare(*results: PathLike, area: float = HEADLINE_AREA, **options: Any) -> Analysis:
    """Measure paired differences between runs, on the frames and clips that all share, at equal mask area.

    Args:
        *results: Two or more results files, or a list of them. The comparison is stored in the first.
        area: The masks' share of the smallest crop.
        **options: ``figure``, ``overwrite`` and the options of scoring, as for ``hitrate``.

    Returns:
        ``rows`` has, for each ``first`` and ``second`` run and each ``measure``: ``first_value``, ``second_value``,
        the ``difference`` (second minus first), ``ci_low`` and ``ci_high``. ``summary`` has the shared ``clips`` and
        ``frames``.
    """
    paths = [Path(path) for given in results for path in (given if isinstance(given, list | tuple) else [given])]
    if not 2 <= len({path.resolve() for path in paths}) == len(paths) <= _MOST_RUNS:
        raise GazeprobeError(f"compare takes 2 to {_MOST_RUNS} different results files.")
    (area,), needs = fractions("areas", [area], zero=False), Needs(take_scoring(options))
    names = [path.stem if len({path.stem for path in paths}) == len(paths) else str(path) for path in paths]
    with ExitStack() as stack:
        inquiries = [stack.enter_context(Inquiry("comparison", path, needs, dict(options))) for path in paths]
        explained = [one for one in inquiries if one.settings["method"] != SUPPLIED]
        if len({inquiry.scored.scoring.target for inquiry in explained}) > 1:
            raise GazeprobeError("Only some of these runs have labels. Pass --target predicted.")
        rows, shared, units = compare_runs(
            {name: inquiry.scored for name, inquiry in zip(names, inquiries, strict=True)}, area
        )

        shown: list[Any] = [f"On the {shared['frames']:,} scored frames of {shared['clips']:,} clips that all share."]
        for (first, second), pair in rows.groupby(["first", "second"], sort=False):
            cells = []
            for row in pair.itertuples():
                title, digits, percent = tables.MEASURES[row.measure]
                values = [number(value, digits, percent=percent) for value in (row.first_value, row.second_value)]
                style = {"percent": percent, "signed": True}
                cells.append(
                    [
                        title,
                        *values,
                        number(row.difference, digits, **style),
                        interval(row.ci_low, row.ci_high, digits, **style),
                    ]
                )
            shown.append(Table(["Measure", first, second, "Difference", "95% CI"], cells))
        notes = [
            *(
                f"{name}: {inquiry.settings['model']}, {wording.METHODS[inquiry.settings['method']]}."
                for name, inquiry in zip(names, inquiries, strict=True)
            ),
            f"Masks cover {100 * area:g}% of the smallest crop, and the same part of the picture in every run. "
            "AUC and NSS are over each run's own crop.",
            "Differences are the second minus the first, and are not corrected for the number of pairs.",
            wording.interval_note(units.kind, units.count),
        ]
        excess = rows[rows["measure"] == "excess"].assign(pair=rows["second"] + " − " + rows["first"])
        draw = partial(forest, excess, "pair", "difference", f"Difference in excess at {100 * area:g}% area (points)")
        first_inquiry = inquiries[0]
        first_inquiry.subject = ", ".join(names)
        first_inquiry.warnings = [
            f"{name}: {warning}" for name, one in zip(names, inquiries, strict=True) for warning in one.warnings
        ]
        compared = {name: inquiry.run.fingerprint for name, inquiry in zip(names, inquiries, strict=True)}
        return first_inquiry.result("Comparison", rows, shared, shown, notes, draw, area=area, runs=compared)
