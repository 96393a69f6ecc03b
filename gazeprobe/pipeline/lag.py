"""``gazeprobe lag``: does gaze lead the model's map, or follow it?"""

import math
from functools import partial
from typing import Any

from gazeprobe.errors import GazeprobeError
from gazeprobe.files import PathLike
from gazeprobe.measures.lag import lag_curve
from gazeprobe.pipeline.analysis import Analysis, Inquiry, call_figure, take_scoring
from gazeprobe.pipeline.request import Needs
from gazeprobe.report import tables, text, wording
from gazeprobe.report.text import UNKNOWN, interval, number

_SHOWN_ROWS = 16


def lag(results: PathLike | None = None, *, max_lag: float = 2.0, **options: Any) -> Analysis:
    """Score the map at time t against gaze at t − lag. A positive lag means that gaze leads.

    Args:
        results: A results file, in place of ``model`` and ``data``.
        max_lag: Seconds, either way.
        **options: ``model``, ``data``, ``out``, ``figure``, ``overwrite``, and the options of scoring and of the
            pass, as for ``hitrate``.

    Returns:
        ``rows`` has, for each ``lag_seconds``: ``shuffled_auc``, ``ci_low``, ``ci_high`` and ``frames``. ``summary``
        has ``peak_lag_seconds``, ``peak_ci_low``, ``peak_ci_high`` and ``cell_seconds``.
    """
    if not 0 < max_lag < math.inf:
        raise GazeprobeError(f"--max-lag must be a number of seconds above 0; got {max_lag!r}.")
    with Inquiry("lag", results, Needs(take_scoring(options)), options) as inquiry:
        run, curve = inquiry.run, lag_curve(inquiry.scored, max_lag)
        rows, (peak, low, high) = curve.rows, curve.peak
        cell = curve.step * run.model.get("cell_frames", run.model["frames"] * run.model["stride"] / run.grid[0])
        summary = {"peak_lag_seconds": peak, "peak_ci_low": low, "peak_ci_high": high, "cell_seconds": cell}

        bounds = interval(low, high, 2, signed=True)
        answer = f"Agreement peaks at {number(peak, 2, signed=True)} s{'' if bounds == UNKNOWN else f' {bounds}'}"
        # Where in its span a cell's evidence lies is not known, so less than half a cell is no finding.
        if (low > 0 or high < 0) and abs(peak) > cell / 2:
            answer += ": gaze leads the map." if peak > 0 else ": gaze follows the map."
        else:
            answer += ", which shows no lead or lag."
        answer += f" One temporal cell of this model spans {cell:.2f} s, which limits what can be resolved."
        answer += " The peak is at the end of the range: try a larger --max-lag." * bool(
            abs(peak) == rows["lag_seconds"].max()
        )
        steps = rows.index - len(rows) // 2
        some = rows[(steps % -(-len(rows) // _SHOWN_ROWS) == 0) | (rows["lag_seconds"] == peak)]
        columns = {
            "Lag, s": tables.Number("lag_seconds", 2, signed=True),
            **tables.with_interval("Shuffled AUC", "shuffled_auc", 3),
        }
        notes = [
            f"Positive lags mean that gaze leads. JSON and CSV hold all {len(rows)} lags.",
            f"Each lag has its own frames, and its own donors: {wording.null_name(curve.donors)}.",
            "The peak's interval holds every lag that is not significantly worse. Its height was chosen on these data, "
            "so do not report it as a score.",
            wording.interval_note(curve.units.kind, curve.units.count),
        ]
        shown: text.Document = [tables.formatted(some, columns | {"Frames": "frames"}), answer]
        return inquiry.result(
            "Lag",
            rows,
            summary,
            shown,
            notes,
            partial(call_figure, "lag_figure", rows, curve.peak, cell),
            max_lag=max_lag,
        )
