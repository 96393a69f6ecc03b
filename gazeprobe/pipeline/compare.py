"""``gazeprobe compare``: which of several models looks more where people look?"""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

from gazeprobe import limits
from gazeprobe.choices import SUPPLIED
from gazeprobe.display import wording
from gazeprobe.errors import GazeprobeError
from gazeprobe.files import PathLike
from gazeprobe.measures.comparison import compare_runs
from gazeprobe.measures.hitrate import HEADLINE_AREA
from gazeprobe.pipeline.analysis import Analysis, Inquiry, fractions, take_scoring
from gazeprobe.pipeline.request import Needs, flattened, run_names


def compare(*results: PathLike | Sequence[PathLike], area: float = HEADLINE_AREA, **options: Any) -> Analysis:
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
    paths = flattened(results)
    if not 2 <= len({path.resolve() for path in paths}) == len(paths) <= limits.RUNS:
        raise GazeprobeError(f"compare takes 2 to {limits.RUNS} different results files.")
    (area,), needs = fractions("areas", [area], zero=False), Needs(take_scoring(options))
    with ExitStack() as stack:
        inquiries = [stack.enter_context(Inquiry("comparison", path, needs, dict(options))) for path in paths]
        return compare_inquiries(inquiries, area)


def compare_inquiries(inquiries: list[Inquiry], area: float = HEADLINE_AREA) -> Analysis:
    """The comparison of runs that are open, as a result of the first."""
    named = dict(zip(run_names([one.run for one in inquiries], by_file=True), inquiries, strict=True))
    if len({one.scored.scoring.target for one in inquiries if one.settings["method"] != SUPPLIED}) > 1:
        raise GazeprobeError("Only some of these runs have labels. Pass --target predicted.")
    rows, shared, units = compare_runs({name: one.scored for name, one in named.items()}, area)
    notes = [
        *(
            f"{name}: {one.settings['model']}, {wording.METHODS[one.settings['method']]}."
            for name, one in named.items()
        ),
        f"Masks cover {100 * area:g}% of the smallest crop, and the same part of the picture in every run. "
        "AUC and NSS are over each run's own crop.",
        "Differences are the second minus the first, and are not corrected for the number of pairs.",
        wording.interval_note(units.kind, units.count),
    ]
    first = inquiries[0]
    first.subject = ", ".join(named)
    first.warnings = [f"{name}: {warning}" for name, one in named.items() for warning in one.warnings]
    return first.result(rows, shared, notes, area=area, runs={name: one.run.fingerprint for name, one in named.items()})
