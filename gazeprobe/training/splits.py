"""The clips that a recipe trains and validates on, kept apart from those that it is tested on."""

from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from gazeprobe.data.sources import read_study, require_runnable
from gazeprobe.data.study import Clip, Study
from gazeprobe.errors import GazeprobeError, counted, some
from gazeprobe.store.fingerprint import clip_key
from gazeprobe.training.recipe import Recipe


@dataclass(frozen=True)
class Splits:
    """The training clips, any validation clips, and any test split's name and clips (by ``clip_key``)."""

    training: Study
    validation: Study | None
    test: str | None
    test_clips: set[str]


def read_splits(recipe: Recipe, path: Path) -> Splits:
    """Read and check the data, before any network is built."""
    data, network = recipe.data, recipe.network
    supervised = network.family == "stam" and network.attention_blocks != 0 and recipe.supervision.weight > 0

    def read(split: str | None) -> Study:
        study = read_study(path, split=split, fallback_split="train")
        require_runnable(
            study, "needed" if "gaze" in network.streams or (supervised and recipe.training.steps) else "unused"
        )
        if blank := [clip.name for clip in study.clips if not clip.label]:
            raise GazeprobeError(f"Training needs labels, but {path} gives none for {some(blank)}.")
        return study

    training, validation = read(data.train), None
    if len(training.labels) < 2:
        raise GazeprobeError(f"Training needs at least two classes, but {path} has only {some(training.labels)}.")
    if isinstance(data.validation, str):
        validation = read(data.validation)
        _require_apart(training, validation)
        if validation.split.casefold().startswith("test"):
            raise GazeprobeError(
                f"data.validation is {validation.split}, a test split. Use a share of training, like 0.1."
            )
    test = data.test or next((name for name in training.splits if name.casefold() == "test"), None)
    test_clips = set()
    if test:
        tested = read_study(path, split=test)
        test_clips = {clip_key(tested, clip) for clip in tested.clips if clip.video in tested.videos}
        for seen in filter(None, (training, validation)):
            _require_apart(seen, tested)
    if data.validation and not isinstance(data.validation, str):
        held = _held_out(training.clips, data.validation, recipe.training.seed)
        validation = replace(training, clips=[clip for clip in training.clips if clip.name in held])
        training = replace(training, clips=[clip for clip in training.clips if clip.name not in held])
    return Splits(training, validation, test, test_clips)


def _require_apart(seen: Study, unseen: Study) -> None:
    keys = {clip_key(seen, clip) for clip in seen.clips}
    if shared := [clip.name for clip in unseen.clips if clip.video in unseen.videos and clip_key(unseen, clip) in keys]:
        raise GazeprobeError(
            f"Splits {seen.split} and {unseen.split} share {counted(len(shared), 'clip')}: {some(shared, 3)}. "
            "Training, validation and test must have none in common."
        )


def _held_out(clips: list[Clip], share: float, seed: int) -> set[str]:
    """About this share of the clips, spread evenly over the classes, leaving each class at least one."""
    by_label = defaultdict(list)
    for index in np.random.default_rng([seed, 3]).permutation(len(clips)):
        by_label[clips[index].label].append(clips[index].name)
    spare = sorted(
        ((rank - 0.5) / len(names), names[rank]) for names in by_label.values() for rank in range(1, len(names))
    )
    if not spare:
        raise GazeprobeError("No class has a second clip to hold out for validation. Set data.validation = 0.")
    return {name for _, name in spare[: max(1, round(share * len(clips)))]}
