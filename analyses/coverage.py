"""Simulated studies with known truths, to see how often gazeprobe's intervals hold them.

Frames come in fixations of 8, on one of ten regions. Each participant has their own favourite regions, and their own
chance that the mask follows gaze, which also varies from clip to clip. The effect of an ablation varies likewise.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

from gazeprobe.data.sources import read_study
from gazeprobe.measures.paired import paired_interval, verdict
from gazeprobe.measures.tally import Tally
from gazeprobe.progress import working

_REGIONS, _FIXATION_FRAMES, _SCORED_SHARE = 10, 8, 0.6
# The chances that an ablation loses a clip and gains one: a real effect, and two kinds of none.
_EFFECT, _NO_MEAN_EFFECT, _CHANCE_FLIPS = (0.08, 0.03, 0.5), (0.04, 0.04, 0.5), (0.04, 0.04, 0.0)


def egtea_structure(folder: Path) -> tuple[np.ndarray, np.ndarray]:
    """Each clip's participant and length in EGTEA's test split 1. Only its labels are needed."""
    clips = read_study(folder, split="test1").clips
    return np.unique([clip.participant for clip in clips], return_inverse=True)[1], np.array(
        [clip.length for clip in clips]
    )


def _hits(person: np.ndarray, lengths: np.ndarray, rng: np.random.Generator) -> Tally:
    """One study's hits and chance levels, tallied by participant."""
    people = person.max() + 1
    clip = np.repeat(np.arange(len(person)), np.ceil(lengths * _SCORED_SHARE / _FIXATION_FRAMES).astype(int))
    habits = rng.dirichlet(np.linspace(6, 0.5, _REGIONS), people).cumsum(axis=1)[person[clip]]
    gaze, unrelated = ((rng.random((len(clip), 1)) > habits[:, :-1]).sum(axis=1) for _ in range(2))
    follows = expit(-0.8 + rng.normal(0, 0.6, people)[person] + rng.normal(0, 0.8, len(person)))
    mask = np.where(rng.random(len(clip)) < follows[clip], gaze, unrelated)

    in_clip = np.bincount(clip * _REGIONS + gaze, minlength=len(person) * _REGIONS).reshape(-1, _REGIONS)
    in_person = np.stack([np.bincount(person, column) for column in in_clip.T], axis=1)
    donors = in_person[person] - in_clip
    donors = np.where(donors.any(axis=1, keepdims=True), donors, in_person.sum(axis=0) - in_clip)  # for a lone clip
    chance = donors[clip, mask] / donors.sum(axis=1)[clip]
    sums = np.stack([np.bincount(person[clip], values) for values in (mask == gaze, (mask == gaze) - chance)], axis=1)
    tally = Tally(1, people, 2)
    for unit, (own, count) in enumerate(zip(sums, np.bincount(person[clip]), strict=True)):
        tally.add(0, unit, own, count)
    return tally


def _changes(person: np.ndarray, kind: tuple[float, float, float], rng: np.random.Generator) -> np.ndarray:
    """Each clip's change in correctness. Its expectation is the second chance of ``kind`` minus the first."""
    *chances, spread = kind
    lose, gain = (chance * rng.lognormal(-(spread**2) / 2, spread, person.max() + 1)[person] for chance in chances)
    draw = rng.random(len(person))
    return (draw > 1 - gain).astype(int) - (draw < lose)


def simulate(person: np.ndarray, lengths: np.ndarray, studies: int, seed: int = 0) -> pd.Series:
    """The share of studies whose 95% interval covers each truth, and in which no effect is called one."""
    rng = np.random.default_rng(seed)
    # The estimates are unbiased, so their mean over as many other studies stands for the truth.
    truth = np.mean([_hits(person, lengths, rng).mean().value for _ in range(studies)], axis=0)
    rows = []
    with working("Simulating studies", studies) as advance:
        for _ in range(studies):
            low, high = _hits(person, lengths, rng).mean().interval()
            delta = paired_interval(_changes(person, _EFFECT, rng), person)
            false = [
                verdict(_changes(person, kind, rng), person, 0.02) == "effect"
                for kind in (_NO_MEAN_EFFECT, _CHANCE_FLIPS)
            ]
            rows.append([*((low <= truth) & (truth <= high)), delta[0] <= _EFFECT[1] - _EFFECT[0] <= delta[1], *false])
            advance(1)
    names = ["hit rate covered", "excess covered", "ablation delta covered"]
    return pd.Series(
        np.mean(rows, axis=0),
        [*names, "'effect' where people's effects average zero", "'effect' where flips are chance"],
    )
