"""Video that is a folder of numbered pictures."""

import re
from collections import defaultdict
from itertools import pairwise
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from gazeprobe import limits
from gazeprobe.errors import GazeprobeError, some

_NAME = re.compile(r"(?!\.|flow_?[xy])(.*?)(\d+)(\D*\.(?:jpe?g|png|bmp|webp|tiff?))", re.IGNORECASE)


def frame_names(folder: Path) -> list[str]:
    """The pictures' names, in the order of their numbers. A missing number would put gaze on the wrong frames."""
    series = defaultdict(list)
    for count, path in enumerate(folder.iterdir()):
        if count > 3 * limits.RECORDING_FRAMES:
            raise GazeprobeError(f"{folder} is over the limit of {limits.RECORDING_FRAMES:,} frames. Split it.")
        if match := _NAME.fullmatch(path.name):
            series[f"{match[1]}N{match[3]}".lower()].append((int(match[2]), path.name))
    if not series:
        raise GazeprobeError(f"{folder} holds no numbered pictures, like 000001.jpg.")
    if len(series) > 1:
        raise GazeprobeError(f"{folder} holds several series of pictures: {some(sorted(series))}. Keep one a folder.")
    frames = sorted(*series.values())
    if len(frames) > limits.RECORDING_FRAMES:
        raise GazeprobeError(f"{folder} is over the limit of {limits.RECORDING_FRAMES:,} frames. Split it.")
    for (number, name), (following, other) in pairwise(frames):
        if following != number + 1:
            raise GazeprobeError(f"In {folder}, {other} follows {name}. Frames must be numbered without gaps.")
    return [name for _, name in frames]


def read_picture(path: Path, whole: tuple[int, int] | None = None, size: tuple[int, int] | None = None) -> np.ndarray:
    """(height, width, 3) RGB bytes, upright and scaled to ``size``. ``whole`` is the size that the file must have."""
    try:
        with Image.open(path) as stored:
            image = ImageOps.exif_transpose(stored)
    except (OSError, SyntaxError, Image.DecompressionBombError):
        raise GazeprobeError(f"{path} is missing, damaged or no picture. Restore it.") from None
    if image.mode.startswith(("I", "F")):
        raise GazeprobeError(f"{path} has more than 8 bits of grey. Save the frames with 8.")
    if whole and image.size != whole:
        raise GazeprobeError(f"{path} is {image.width}×{image.height}, but the first frame is {whole[0]}×{whole[1]}.")
    return np.asarray(image.convert("RGB").resize(size or image.size, Image.Resampling.BILINEAR))
