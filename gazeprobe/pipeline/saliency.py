"""``gazeprobe saliency``: the map scored as a prediction of gaze, by the measures of the EGTEA literature."""

from typing import Any

from gazeprobe.display import wording
from gazeprobe.files import PathLike
from gazeprobe.measures.saliency import SIDE, saliency_scores
from gazeprobe.pipeline.analysis import Analysis, Inquiry, fractions, take_scoring
from gazeprobe.pipeline.request import Needs


def saliency(results: PathLike | None = None, *, threshold: float | None = None, **options: Any) -> Analysis:
    """Measure F1, precision, recall and angular error.

    Args:
        results: A results file, in place of ``model`` and ``data``.
        threshold: A level chosen beforehand. By default each participant is scored at the level that is best for the
            others, so that none is chosen on the data that it is scored on.
        **options: ``model``, ``data``, ``out``, ``figure``, ``overwrite``, and the options of scoring and of the
            pass, as for ``hitrate``.

    Returns:
        ``rows`` has each ``measure``'s ``value``, ``ci_low`` and ``ci_high``; ``summary`` has the values again, and
        ``tables["curve"]`` precision, recall and F1 at every threshold.
    """
    if threshold is not None:
        (threshold,) = fractions("thresholds", [threshold], zero=True)
    with Inquiry("saliency", results, Needs(take_scoring(options)), options) as inquiry:
        rows, curve, used = saliency_scores(inquiry.scored, threshold)
        units = inquiry.scored.units
        chosen = (
            f"Threshold: {threshold:g}, as given."
            if threshold is not None
            else "F1 needs --threshold: there are no other data on which to choose one."
        )
        if threshold is None and used:
            levels = ", ".join(f"{level:g}" for level in used)
            chosen = f"Threshold: for each {units.kind}, the best on all others ({levels})."
        notes = [
            chosen,
            f"Maps are read at {SIDE}×{SIDE} points and min-max scaled in each frame; the truth is a disc of "
            "7.5 points' radius at the gaze. F1 is of the mean precision and the mean recall.",
            "Angular error: from the map's centre of mass, taking the crop to span 60 degrees.",
            "Papers that choose the threshold on their test set, or use a coarser grid, give other F1s.",
            wording.interval_note(units.kind, units.count),
        ]
        summary = dict(zip(rows["measure"], rows["value"], strict=True))
        return inquiry.result(rows, summary, notes, {"curve": curve}, threshold=threshold)
