"""A methods paragraph, written from a run's own settings, and the works that it cites."""

from collections.abc import Collection, Mapping
from typing import Any

from gazeprobe.choices import SUPPLIED
from gazeprobe.data import egtea
from gazeprobe.data.gaze import MAX_GAP_SECONDS, MIN_CONFIDENCE
from gazeprobe.display import wording
from gazeprobe.errors import counted

WORKS = {
    "Adebayo et al., 2018": "Sanity Checks for Saliency Maps. NeurIPS.",
    "Draelos and Carin, 2020": "Use HiResCAM instead of Grad-CAM for faithful explanations of convolutional neural "
    "networks. arXiv:2011.08891.",
    "Holm, 1979": "A Simple Sequentially Rejective Multiple Test Procedure. Scandinavian Journal of Statistics 6(2).",
    "Li et al., 2020": "In the Eye of the Beholder: Gaze and Actions in First Person Video. arXiv:2006.00626.",
    "Selvaraju et al., 2017": "Grad-CAM: Visual Explanations from Deep Networks via Gradient-based Localization. ICCV.",
    "Sundararajan et al., 2017": "Axiomatic Attribution for Deep Networks. ICML.",
    "Tango, 1998": "Equivalence test and confidence interval for the difference in proportions for the paired-sample "
    "design. Statistics in Medicine 17(8).",
    "Zeiler and Fergus, 2014": "Visualizing and Understanding Convolutional Networks. ECCV.",
    "Zhang et al., 2022": "Can Gaze Inform Egocentric Action Recognition? ETRA. doi:10.1145/3517031.3529628.",
    "Zhou et al., 2016": "Learning Deep Features for Discriminative Localization. CVPR.",
}
_SOURCES = {
    "cam": "Zhou et al., 2016",
    "hirescam": "Draelos and Carin, 2020",
    "gradcam": "Selvaraju et al., 2017",
    "integrated-gradients": "Sundararajan et al., 2017",
    "occlusion": "Zeiler and Fergus, 2014",
}
_ANALYSES = {
    "ablation": "To test the model's use of gaze, its gaze input was replaced by that of another clip.",
    "pooling": "The average before the model's head was replaced by averages weighted by its maps or by gaze.",
    "lag": "The map at each time was also scored, by shuffled AUC, against gaze from earlier and later.",
    "breakdown": "Tests over groups were corrected for their number (Holm, 1979).",
    "sanity": "The maps were checked against those of random weights and of a wrong class (Adebayo et al., 2018).",
}


def paragraph(
    settings: Mapping[str, Any], model: Mapping[str, Any], about: Mapping[str, str], analyses: Collection[str]
) -> str:
    """The methods of one run.

    Args:
        settings: Those of its hit rate, with the counts of ``frames``, if it has one; else those of the run.
        model: Its ``Model``'s fields.
        about: The data's ``kind``, and the ``version`` of gazeprobe that ran the model.
        analyses: The names of the other analyses.
    """
    people = f" from {counted(settings['participants'], 'participant')}" * bool(settings["participants"])
    source = " of EGTEA Gaze+ (Li et al., 2020)" * (about["kind"] == egtea.KIND)
    split = f", split {settings['split']}," * bool(settings["split"])
    sentences = [
        f"We analysed {counted(settings['clips'], 'clip')}{people}{source}{split} with gazeprobe {about['version']}.",
        *_maps(settings, model),
        *(_scoring(settings) if "frames" in settings else []),
        *(sentence for name, sentence in _ANALYSES.items() if name in analyses),
    ]
    if {"ablation", "pooling", "sanity"} & set(analyses):
        sentences.append("A change in accuracy has the wider of the jackknife's and a score interval (Tango, 1998).")
    return " ".join(sentences)


def cited(paragraphs: Collection[str]) -> list[str]:
    """The works that these paragraphs cite."""
    return [f"{key}. {work}" for key, work in WORKS.items() if any(f"({key})" in one for one in paragraphs)]


def _maps(settings: Mapping[str, Any], model: Mapping[str, Any]) -> list[str]:
    if settings["method"] == SUPPLIED:
        return [f"Maps of {'×'.join(map(str, settings['grid'][1:]))} cells a frame were made with other software."]
    resize, method = model["resize"], settings["method"]
    size = f"a short side of {resize}" if isinstance(resize, int) else "×".join(map(str, resize))
    explained = (
        f" ({_SOURCES[method]}) of the {settings['target']} class"
        if method in _SOURCES and "target" in settings
        else ""
    )
    gaze = {
        "uniform": "The model's gaze input was uniform for its maps, so that they could not echo gaze.",
        "real": wording.CIRCULAR,
    }
    return [
        f"The model, {settings['model']}, was run in {settings['precision']} with {wording.protocol(dict(settings))}. "
        f"A window held {model['frames']} frames at a stride of {model['stride']}, scaled to {size} pixels and cut "
        f"to the central {model['crop']}×{model['crop']}.",
        f"Its maps were {wording.METHODS[method]}{explained}, with {'×'.join(map(str, settings['grid']))} cells.",
        *([gaze[settings["gaze_input"]]] if settings["gaze_input"] else []),
    ]


def _scoring(settings: Mapping[str, Any]) -> list[str]:
    frames, units = settings["frames"], settings["interval_units"]
    events = ""
    if settings["events"] == "fixations":
        events = ", and, where the tracker labelled events, in a fixation"
    chance = f"Chance is the hit rate of the same masks against {settings['null']}, and excess is the difference."
    return [
        f"Maps were read by {settings['interpolation']} interpolation in time and space, averaged where windows "
        f"overlap, and {wording.SCALES[settings['scale']]}.",
        f"Each gaze sample went to the frame that its file names, else to the nearest within {MAX_GAP_SECONDS} s. "
        f"A frame's gaze is the mean of its samples that were tracked (with a confidence of at least {MIN_CONFIDENCE}, "
        f"where given), inside the picture and outside blinks{events}.",
        f"Of {frames['total']:,} frames, {frames['scored']:,} had such gaze inside the crop and a usable map, and were "
        "scored. The hit rate (Zhang et al., 2022) is the share of them whose gaze fell inside the thresholded map.",
        chance if settings["null"] else "There was too little gaze to give a chance level.",
        wording.interval_note(settings["interval_unit"], units).replace("Intervals: 95%,", "Intervals are 95%,"),
    ]
