"""Matches the data's labels to a model's classes."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from gazeprobe.data.study import Clip
from gazeprobe.data.tables import plain
from gazeprobe.errors import GazeprobeError, counted, some
from gazeprobe.files import read_lines

NO_CLASS = -1


def unnamed_classes(count: int) -> list[str]:
    """Names for the outputs of a model whose file gives none. Labels that are indices still match them."""
    return [f"class {index}" for index in range(count)]


def read_classes(path: Path) -> list[str]:
    """Class names, one a line."""
    names = read_lines(path)
    check_classes(names, str(path))
    return names


def check_classes(names: Sequence[str], source: str) -> None:
    """Refuse a list of classes that is empty or names one twice."""
    if isinstance(names, str) or not len(names) or not all(isinstance(name, str) for name in names):
        raise GazeprobeError(f"{source} must list at least one class name.")
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise GazeprobeError(f"{source} names {some(repeated)} more than once.")


def class_indices(clips: Sequence[Clip], classes: Sequence[str]) -> np.ndarray:
    """Each clip's class, or ``NO_CLASS``.

    Labels match by name, letter case and spacing aside. Where all are whole numbers and no class has a number for a
    name, they are indices from 0.
    """
    labels = {clip.label for clip in clips} - {""}
    if all(map(str.isdecimal, labels)) and not any(map(str.isdecimal, classes)):
        index = {label: int(label) for label in labels if int(label) < len(classes)}
    else:
        spellings = Counter(map(_plain, classes))
        loose = {_plain(name): place for place, name in enumerate(classes) if spellings[_plain(name)] == 1}
        index = {label: loose.get(_plain(label), NO_CLASS) for label in labels}
        index |= {name: place for place, name in enumerate(classes)}
    return np.array([index.get(clip.label, NO_CLASS) for clip in clips], dtype=np.int64)


def resolve_target(target: str, clips: Sequence[Clip], classes: Sequence[str], source: object) -> str:
    """The class to explain: ``predicted`` for unlabelled data. Refuses ``true`` unless every clip has a true class."""
    if target == "predicted" or not any(clip.label for clip in clips):
        return "predicted"
    _require_true_classes(clips, classes, source, " Or pass --target predicted.")
    return "true"


def require_labels(clips: Sequence[Clip], classes: Sequence[str] | None, source: object) -> None:
    """Refuse data on which accuracy cannot be measured. ``classes`` is None while they are not known."""
    if not any(clip.label for clip in clips) or (classes and len(classes) < 2):
        raise GazeprobeError(f"Accuracy needs labelled clips and two or more classes; {source} does not give both.")
    _require_true_classes(clips, classes, source, "")


def _require_true_classes(clips: Sequence[Clip], classes: Sequence[str] | None, source: object, remedy: str) -> None:
    if blank := [clip.name for clip in clips if not clip.label]:
        raise GazeprobeError(
            f"{source} gives no label for {counted(len(blank), 'clip')}: {some(blank)}. Label them.{remedy}"
        )
    if not classes:
        return
    indices = class_indices(clips, classes)
    if unknown := sorted({clip.label for clip, index in zip(clips, indices, strict=True) if index == NO_CLASS}):
        raise GazeprobeError(
            f"{source} has labels that are not among the model's {counted(len(classes), 'class')}: {some(unknown)}. "
            f"The model knows {some(classes)}; a number counts from 0. "
            f"Correct the labels, or name the outputs with --classes.{remedy}"
        )


def _plain(name: str) -> str:
    return plain(name.replace("_", " "))
