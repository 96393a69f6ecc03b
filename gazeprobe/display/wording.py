"""The words that say what a run's numbers are, and how far they can be trusted."""

import math
from collections import Counter
from typing import Any

from gazeprobe.choices import SUPPLIED
from gazeprobe.errors import counted
from gazeprobe.measures.donors import LONE_GAP_SECONDS
from gazeprobe.measures.intervals import BLOCK_SECONDS, Units

OUTCOMES = {
    "scored": "scored",
    "usable": "usable gaze",
    "saccade": "saccade",
    "other_event": "not in a fixation",
    "outside_picture": "gaze outside the picture",
    "blink": "blink",
    "untracked": "tracking lost",
    "no_sample": "no gaze sample",
    "no_gaze_file": "no gaze file",
    "no_window": "in no window",
    "outside_crop": "gaze outside the crop",
    "nonfinite_map": "map not finite",
    "constant_map": "constant map",
}
METHODS = {
    "cam": "classic CAM",
    "hirescam": "HiResCAM",
    "gradcam": "Grad-CAM (gradients averaged over time and space)",
    "integrated-gradients": "integrated gradients",
    "occlusion": "occlusion",
    "attention": "the model's own attention",
    SUPPLIED: "maps made elsewhere",
}
CIRCULAR = "Circular: the model was shown the gaze that its maps are scored against."
WILSON = "Where Wilson's interval over clips reaches further, an interval is widened to it."
SCALES = {
    "frame": "min-max scaled in each frame",
    "clip": "min-max scaled in each clip",
    "sigmoid": "scaled by a sigmoid",
    "class-softmax": "scaled by a softmax over classes (a reconstruction: the CMA paper does not give its scale)",
}
_FLOWS = {"tvl1": "TV-L1", "dis": "DIS", "frames": "precomputed"}
_DONORS = {
    "participant": "the same participant's gaze in other clips",
    "others": "the gaze of all other clips",
    "own": f"the recording's own gaze at least {LONE_GAP_SECONDS} s away",
}


def null_name(donors: Counter[str]) -> str | None:
    """Whose gaze gave the chance level; None if there is no chance level."""
    if donors["none"]:
        return None
    if len(donors) == 1:
        return _DONORS[next(iter(donors))]
    return " or, failing that, ".join(
        f"{name} ({counted(donors[kind], 'frame')})" for kind, name in _DONORS.items() if donors[kind]
    )


def hit_verdict(row: Any) -> str:
    """What a row's interval of the excess allows one to say."""
    if row["excess_ci_low"] > 0:
        return "More often than chance."
    if row["excess_ci_high"] < 0:
        return "Less often than chance."
    if math.isnan(row["excess_ci_low"]):
        return "There is too little data to test it against chance."
    return "These data cannot tell it from chance."


def protocol(settings: dict[str, Any]) -> str:
    """The windows and, if there is any, the flow."""
    windows, flow = settings["windows"], settings["flow"]
    if isinstance(windows, int):
        words = f"{counted(windows, 'window')} a clip"
    else:
        words = (
            "windows that cover each clip"
            if windows == "cover"
            else f"a window every {windows.partition(':')[2]} frames"
        )
    return words + (f"; {_FLOWS[flow]} flow" if flow else "")


def protocol_note(settings: dict[str, Any]) -> str:
    """How the model was run."""
    return f"Run with {protocol(settings)}; {settings['precision']}."


def maps_note(settings: dict[str, Any]) -> str:
    """How the maps were made and read."""
    reading = f"{SCALES[settings['scale']]}, {settings['interpolation']} interpolation"
    if settings["method"] == SUPPLIED:
        return f"Maps: made elsewhere, {'×'.join(map(str, settings['grid'][1:]))} cells a frame, {reading}."
    explained = f" of the {settings['target']} class at {', '.join(settings['layer'])}" * (
        settings["method"] != "attention"
    )
    return (
        f"Maps: {METHODS[settings['method']]}{explained}, {'×'.join(map(str, settings['grid']))} cells, "
        f"{reading}; {protocol(settings)}; {settings['precision']}."
    ) + " The model's gaze input was uniform for maps, and real for accuracy." * (settings["gaze_input"] == "uniform")


def paired_notes(units: Units) -> list[str]:
    """The intervals of changes in accuracy."""
    jackknife = [interval_note(units.kind, units.count)] * (units.count > 1)
    return [*jackknife, "A change in accuracy has the wider of the jackknife's interval and Tango's, over clips."]


def figure_title(title: str, warnings: list[str]) -> str:
    """A figure travels without its table, so its title says if it is circular."""
    return "\n".join([title, *(warning for warning in warnings if CIRCULAR in warning)])


def method_notes(settings: dict[str, Any]) -> list[str]:
    """One sentence on each of the maps, the gaze, chance, the baseline and the intervals."""
    unlabelled = settings["recordings_without_events"]
    events = (
        "Gaze: fixations only" if settings["events"] == "fixations" else "Gaze: fixations, saccades and other events"
    )
    if unlabelled and settings["events"] == "fixations":
        events = f"Gaze: fixations where labelled; all tracked samples in {counted(unlabelled, 'recording')} without"
    null = settings["null"]
    return [
        maps_note(settings),
        f"{events}.",
        f"Chance: the same masks against {null}. Excess is hit rate minus chance."
        if null
        else f"Chance is unknown: it needs another clip, or gaze {LONE_GAP_SECONDS} s away from every scored frame.",
        "Disc: the hit rate of a fixed disc of the same area at the median gaze, which needs no model.",
        interval_note(settings["interval_unit"], settings["interval_units"]),
    ]


def interval_note(unit: str, count: int) -> str:
    if count < 2:
        return (
            f"Intervals are unknown: they need two participants, two clips, or over {BLOCK_SECONDS} s of one recording."
        )
    if unit == "participant":
        return f"Intervals: 95%, by the jackknife over {count:,} participants."
    units = f"{count:,} clips" if unit == "clip" else f"{count:,} blocks of {BLOCK_SECONDS} s"
    return f"Intervals: 95%, by the jackknife over {units}. They hold for this person alone, not for people in general."
