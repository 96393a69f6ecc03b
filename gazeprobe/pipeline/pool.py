"""``gazeprobe pool``: does pooling by the CAM, or by gaze, help?"""

from typing import Any

import pandas as pd

from gazeprobe.display import wording
from gazeprobe.files import PathLike
from gazeprobe.measures.paired import Conditions, paired_interval
from gazeprobe.pipeline.analysis import Analysis, Inquiry
from gazeprobe.pipeline.request import Needs, ProbeRequest

_WEIGHTINGS = {
    "plain": "",
    "true-cam": "the true class's CAM, as in the CMA paper. It uses the label, so it is no estimate of accuracy",
    "predicted-cam": "the CAM of the clip's predicted class",
    "label-free": "the highest of all classes' CAMs in each cell",
    "gaze": "a Gaussian at the gaze point",
    "donor-gaze": "the same at another clip's gaze. Gaze helps only as far as it beats this row",
}


def pool(results: PathLike | None = None, *, seed: int = 0, **options: Any) -> Analysis:
    """Measure accuracy when the average before the head is replaced by weighted averages.

    Args:
        results: A results file that holds a pooling, in place of ``model`` and ``data``.
        seed: Of the donors and the decoy classes.
        **options: ``model``, ``data``, ``out``, ``figure``, ``overwrite`` and the pass's options, as for ``hitrate``.

    Returns:
        ``rows`` has, for each ``weighting``: ``accuracy``, ``delta``, ``ci_low``, ``ci_high``, ``uses_label``,
        ``windows_pooled_plainly`` and the flips. ``summary`` has the leak check: how often a decoy class wins under
        its own CAM (``decoy_wins``) and under plain pooling (``decoy_wins_plain``), and whether the rise ``leaks``.
    """
    probe = ProbeRequest("pooling", seed)
    with Inquiry("pooling", results, Needs(gaze="optional", labels=True, probe=probe), options) as inquiry:
        conditions, found = Conditions(inquiry.run, inquiry.probed("plain")), []
        for name in _WEIGHTINGS:
            row: dict[str, object] = {"weighting": name, "uses_label": name == "true-cam"}
            if inquiry.run.has(f"{probe.name}/{name}"):
                plainly = inquiry.probed(f"plain_{name}")
                # A gaze row without any gaze would only repeat the plain one.
                if not (name.endswith("gaze") and plainly.all()):
                    row |= conditions.row(inquiry.probed(name))
                row["windows_pooled_plainly"] = int(plainly.sum()) * (name != "plain")
            found.append(row | ({"ci_low": 0.0, "ci_high": 0.0} if name == "plain" else {}))
        rows = pd.DataFrame(found)
        rows.insert(5, "uses_label", rows.pop("uses_label"))

        decoy = inquiry.probed("decoy_class")[conditions.first_windows]
        wins, before = (
            one.predicted == decoy for one in (conditions.outcome(inquiry.probed("decoy-cam")), conditions.baseline)
        )
        leaks = paired_interval(wins.astype(int) - before, conditions.units.index)[0] > 0
        summary = {"decoy_wins": wins.mean(), "decoy_wins_plain": before.mean(), "leaks": leaks}
        notes = [f"{name.capitalize()}: {meaning}." for name, meaning in list(_WEIGHTINGS.items())[1:]]
        if not inquiry.run.has(f"{probe.name}/label-free"):
            notes.append("Label-free needs a linear head, which this model does not have.")
        return inquiry.result(rows, summary, notes + wording.paired_notes(conditions.units), seed=seed)
