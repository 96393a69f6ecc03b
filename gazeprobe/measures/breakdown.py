"""The hit rate within groups of frames, and tests of whether the groups differ."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from gazeprobe import limits
from gazeprobe.data.labels import NO_CLASS
from gazeprobe.data.study import Clip
from gazeprobe.data.tables import column_name, plain
from gazeprobe.errors import GazeprobeError
from gazeprobe.measures.hitrate import Scores
from gazeprobe.measures.intervals import Units
from gazeprobe.measures.scored import Scored
from gazeprobe.measures.tally import holm

_THIRDS = ("first third", "middle third", "last third")
_OWN = ("action", "label", "participant", "clip", "recording", "prediction", "position")


def require_grouping(by: str, clips: Sequence[Clip]) -> str:
    """The plain name of a grouping that these clips allow."""
    name, known = column_name(by), list(dict.fromkeys([*_OWN, *clips[0].metadata, "verb", "noun"]))
    if name not in known:
        raise GazeprobeError(f"--by takes one of {', '.join(known)}; got {by!r}.")
    if name not in ("prediction", "position") and not any(_value(clip, name) for clip in clips):
        raise GazeprobeError(f"The data gives no {name} for any clip. Add that column to the manifest.")
    return name


def _value(clip: Clip, name: str) -> str:
    """A manifest's column if there is one; else ``verb`` is a label's first word, and ``noun`` the rest."""
    verb, _, noun = clip.label.partition(" ")
    own = {"action": clip.label, "label": clip.label, "participant": clip.participant, "clip": clip.name}
    return (own | {"recording": clip.recording, "verb": verb if noun else "", "noun": noun} | clip.metadata)[name]


def _groups(scored: Scored, name: str) -> tuple[list[str], np.ndarray]:
    """The groups' names, and every frame's group."""
    run = scored.run
    if name == "position" and name not in run.clips[0].metadata:
        lengths = np.array([clip.length for clip in run.clips])[scored.clip]
        return list(_THIRDS), (6 * scored.frame + 3) // (2 * lengths)
    if name == "prediction" and name not in run.clips[0].metadata:
        if (run.true_classes == NO_CLASS).any():
            raise GazeprobeError("--by prediction needs every clip's label to be among the model's classes.")
        return ["right", "wrong"], (run.predicted_classes != run.true_classes)[scored.clip].astype(int)
    values = [_value(clip, name) or "(blank)" for clip in run.clips]
    _, firsts, index = np.unique([plain(value) for value in values], return_index=True, return_inverse=True)
    return [values[first] for first in firsts], index[scored.clip]


def break_down(
    scored: Scored, by: str, thresholds: Sequence[float], areas: Sequence[float]
) -> tuple[pd.DataFrame, Units]:
    """A row for each group and mask, and the units of their intervals.

    ``p_excess`` tests a group's excess against zero, and ``p_difference`` against that of all other groups. Both are
    Holm-corrected over the groups. By participant, clips are the units: one person cannot be left out of themselves.
    """
    name = require_grouping(by, scored.run.clips)
    names, everyone = _groups(scored, name)
    present, group = np.unique(everyone[scored.chosen], return_inverse=True)
    if len(present) > limits.GROUPS:
        raise GazeprobeError(f"--by {name} gives {len(present):,} groups, over the limit of {limits.GROUPS}.")
    scored = replace(scored, by_clip=name == "participant")
    scores, clip, tables = Scores(scored, thresholds, areas, group), scored.clip[scored.chosen], []
    for index, number in enumerate(present):
        own, clips = np.arange(len(present)) == index, np.unique(clip[group == index])
        excess = scores.excess(own)
        difference = excess - scores.excess(~own)
        counts = {
            "group": names[number],
            "frames": scores.frames(own),
            "clips": len(clips),
            "participants": len({scored.run.clips[one].participant for one in clips} - {""}),
        }
        tests = {"p_excess": excess.p_value(), "difference": difference.value, "p_difference": difference.p_value()}
        tables.append(pd.DataFrame(counts | dict(scores.table(own).items()) | tests))
    table = pd.concat(tables)
    for column in ("p_excess", "p_difference"):
        table[column] = table.groupby(level=0)[column].transform(lambda values: holm(values.to_numpy()))
    return table.sort_index(kind="stable").reset_index(drop=True), scored.units
