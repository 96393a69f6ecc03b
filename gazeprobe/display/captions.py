"""The words on a frame, in overlays and in the report's viewer."""

from collections.abc import Sequence

import numpy as np

from gazeprobe.choices import SUPPLIED
from gazeprobe.display import wording
from gazeprobe.measures.frames import Scoring
from gazeprobe.measures.traces import Trace
from gazeprobe.store.reading import Run


def when(trace: Trace) -> str:
    """A frame's number and time."""
    return f"{trace.frame}" + f" · {trace.seconds:.2f} s" * bool(np.isfinite(trace.seconds))


def verdict(outcome: str, hit: float) -> str:
    """``hit``, ``miss``, ``tie``, or why the frame is not scored."""
    return wording.OUTCOMES[outcome] if np.isnan(hit) else {0.0: "miss", 1.0: "hit"}.get(hit, "tie")


def labels(run: Run, clip: int, predicted: int) -> str:
    """The true and the predicted class, as far as there are any."""
    true = run.classes[run.true_classes[clip]] if run.true_classes[clip] >= 0 else run.clips[clip].label
    parts = [f"true: {true}"] * bool(true)
    if run.provenance["method"] != SUPPLIED:
        parts.append(f"predicted: {run.classes[predicted] if predicted >= 0 else 'nothing'}")
    return " ".join(" · ".join(parts).split())


def heading(clip: str, runs: Sequence[tuple[Run, Scoring]], thresholds: list[float], areas: list[float]) -> list[str]:
    """A contact sheet's title and key."""
    mask = f"top {100 * areas[0]:g}%" if areas else f"threshold {thresholds[0]:g}, {runs[0][1].scale} scale"
    maps = dict.fromkeys(
        wording.METHODS[method] + f" of the {scoring.target} class" * (method not in (SUPPLIED, "attention"))
        for run, scoring in runs
        for method in [run.provenance["method"]]
    )
    key = f"Heat: {'; '.join(maps)}.  White outline: {mask}.  Ring: gaze, after its trail.  Square: the model's crop."
    return [" ".join(clip.split())[:200], key]
