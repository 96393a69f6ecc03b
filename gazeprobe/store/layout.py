"""The names in a results file, and what each holds. docs/results-file.md describes them for users."""

from typing import Any

import h5py
import numpy as np

from gazeprobe.data.gaze import REASONS

FORMAT = "gazeprobe results"
VERSION = 1
WINDOW_ARRAYS = ("logits", "map_true", "map_predicted", "log_sum_exp")

_CELLS = "window, time, row, column"
_FRACTIONS = "fractions of the displayed picture, from its top-left corner; NaN for none"
_CLASS = "index into /classes; -1 for none"
# For each dataset, its axes and its units or meaning.
_MEANING = {
    "classes": ("class", "name"),
    "clips/name": ("clip", "name"),
    "clips/recording": ("clip", "index into /recordings"),
    "clips/start": ("clip", "first frame, counted in the recording"),
    "clips/length": ("clip", "frames"),
    "clips/video": ("clip", "absolute path"),
    "clips/video_relative": ("clip", "path from this file's folder"),
    "clips/video_start": ("clip", "first frame, counted in the video"),
    "clips/video_bytes": ("clip", "size of the video file"),
    "clips/picture": ("clip, (width, height)", "pixels of the displayed video"),
    "clips/crop": ("clip, (width, height, left, top, side)", "pixels: the resized picture, and the square cut from it"),
    "clips/label": ("clip", "as the data names it; empty for none"),
    "clips/true_class": ("clip", _CLASS),
    "clips/participant": ("clip", "name; empty for none"),
    "clips/metadata": ("clip", "the data's further columns, as JSON"),
    "segments/clip": ("segment", "index into /clips"),
    "segments/start": ("segment", "first frame, counted in the recording"),
    "segments/stop": ("segment", "the frame after the last"),
    "segments/predicted_class": ("segment", _CLASS),
    "windows/segment": ("window", "index into /segments"),
    "windows/frames": ("window, frame", "the frames shown to the model, counted in the recording"),
    "windows/weight": ("window", "how many identical windows this one stands for"),
    "windows/logits": ("window, class", "logits"),
    "windows/map_true": (_CELLS, "raw, signed map of the true class; a classic CAM is in logits, bias included"),
    "windows/map_predicted": (_CELLS, "raw, signed map of the segment's predicted class"),
    "windows/log_sum_exp": (_CELLS, "log of the sum over classes of exp(map)"),
    "recordings/name": ("recording", "name"),
    "recordings/first_row": ("recording", "row of its first frame in /gaze"),
    "recordings/frames": ("recording", "frames"),
    "recordings/labels_fixations": ("recording", "whether its gaze file tells fixations from other events"),
    "gaze/time": ("frame", "seconds from the recording's first frame"),
    "gaze/status": ("frame", ", ".join(f"{code} {reason}" for code, reason in enumerate(REASONS))),
    "gaze/fixation_xy": ("frame, (x, y)", f"mean of the usable samples, in {_FRACTIONS}"),
    "gaze/any_xy": ("frame, (x, y)", f"the same with saccades and other events, in {_FRACTIONS}"),
}


def create(file: h5py.File, name: str, data: Any = None, **options: Any) -> h5py.Dataset:
    """Add a dataset, with its axes and units."""
    if isinstance(data, list):
        data = np.array(data, dtype=h5py.string_dtype() if isinstance(data[0], str) else None)
    dataset = file.create_dataset(name, data=data, **options)
    dataset.attrs["axes"], dataset.attrs["units"] = _MEANING[name]
    return dataset
