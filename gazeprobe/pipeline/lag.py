"""``gazeprobe lag``: does gaze lead the model's map, or follow it?"""

import math
from typing import Any

from gazeprobe.display import wording
from gazeprobe.errors import GazeprobeError
from gazeprobe.files import PathLike
from gazeprobe.measures.lag import lag_curve
from gazeprobe.pipeline.analysis import Analysis, Inquiry, take_scoring
from gazeprobe.pipeline.request import Needs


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

        notes = [
            f"Positive lags mean that gaze leads. JSON and CSV hold all {len(rows)} lags.",
            f"Each lag has its own frames, and its own donors: {wording.null_name(curve.donors)}.",
            "The peak's interval holds every lag that is not significantly worse. Its height was chosen on these data, "
            "so do not report it as a score.",
            wording.interval_note(curve.units.kind, curve.units.count),
        ]
        return inquiry.result(rows, summary, notes, max_lag=max_lag)
