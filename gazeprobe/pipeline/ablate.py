"""``gazeprobe ablate``: does the model use its gaze input?"""

from typing import Any

import numpy as np
import pandas as pd

from gazeprobe.data.substitutes import SHIFT_SECONDS
from gazeprobe.display import wording
from gazeprobe.errors import GazeprobeError
from gazeprobe.files import PathLike
from gazeprobe.measures.paired import Conditions, stream_share
from gazeprobe.pipeline.analysis import Analysis, Inquiry
from gazeprobe.pipeline.request import Needs, ProbeRequest

_CONDITIONS = {
    "real": "the recorded gaze",
    "uniform": "no gaze, as in the CMA paper. A model may be upset by an input unlike any in training",
    "donor": "another clip's gaze, the same person's where possible. Conclude from this row",
    "shifted": f"the recording's gaze {SHIFT_SECONDS} s later",
    "centre": "the median gaze",
}


def ablate(results: PathLike | None = None, *, margin: float = 2.0, seed: int = 0, **options: Any) -> Analysis:
    """Measure the change in accuracy when the gaze input is replaced.

    Args:
        results: A results file that holds an ablation, in place of ``model`` and ``data``.
        margin: The change in accuracy, in points, within which a condition is ``equivalent``.
        seed: Of the donors.
        **options: ``model``, ``data``, ``out``, ``figure``, ``overwrite`` and the pass's options, as for ``hitrate``.

    Returns:
        ``rows`` has, for each ``condition``: ``accuracy``, ``delta``, ``ci_low``, ``ci_high``, ``verdict``, ``clips``,
        ``clips_left_out``, ``right_to_wrong``, ``wrong_to_right``, ``log_probability_change`` and
        ``largest_logit_change``. ``summary`` has the donor row's ``verdict``, and ``gaze_share``.
    """
    if not 0.1 <= margin <= 100:
        raise GazeprobeError(f"--margin is in points, from 0.1 to 100, like 2 for 2%; got {margin:g}.")
    probe = ProbeRequest("ablation", seed)
    with Inquiry("ablation", results, Needs(labels=True, probe=probe), options) as inquiry:
        run, logits = inquiry.run, inquiry.run.read("logits")
        conditions = Conditions(run, logits)
        found = [conditions.row(logits) | {"ci_low": 0.0, "ci_high": 0.0}]
        found += [
            conditions.row(inquiry.probed(name), inquiry.probed(f"has_{name}"), margin / 100)
            for name in list(_CONDITIONS)[1:]
        ]
        columns = ["accuracy", "delta", "ci_low", "ci_high", "verdict", *list(found[0])[4:]]
        rows = pd.DataFrame(found, columns=columns)
        rows.insert(0, "condition", list(_CONDITIONS))
        has_share = run.has(f"{probe.name}/gaze_logits")
        share = stream_share(inquiry.probed("gaze_logits"), logits) if has_share else np.nan

        donor = rows.iloc[2]
        notes = [
            *(f"{name.capitalize()}: {meaning}." for name, meaning in list(_CONDITIONS.items())[1:]),
            f"Equivalent: the 90% interval lies within {margin:g} points of no change.",
            *wording.paired_notes(conditions.units),
        ]
        summary = {"verdict": donor["verdict"] if donor["clips"] else None, "gaze_share": share}
        return inquiry.result(rows, summary, notes, margin=margin, seed=seed)
