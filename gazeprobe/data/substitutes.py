"""Gaze that stands in for a clip's own, and other seeded draws that depend on neither order nor sharding."""

import hashlib
from collections import defaultdict
from functools import cached_property

import numpy as np

from gazeprobe.data.gaze import Status, nearest_frames
from gazeprobe.data.geometry import Crop, Resize, inside
from gazeprobe.data.study import Study

SHIFT_SECONDS = 2


def seeded(seed: int, purpose: str, name: str) -> np.random.Generator:
    """Random numbers for one purpose and one named thing."""
    return np.random.default_rng([seed, *hashlib.sha256(f"{purpose}\0{name}".encode()).digest()])


def decoy_class(seed: int, clip: str, true: int, classes: int) -> int:
    """A class other than ``true``, at random."""
    return (true + 1 + int(seeded(seed, "decoy", clip).integers(classes - 1))) % classes


class Substitutes:
    """For each clip, (length, 2) gaze as fractions of its crop, with NaN for none; or None if there is no such gaze."""

    def __init__(self, study: Study, resize: Resize, side: int, events: str, seed: int) -> None:
        self._clips, self._tracks, self._events, self._seed = study.clips, study.tracks, events, seed
        self._videos = study.videos
        self._crops = [Crop.centred(study.videos[clip.video].size, resize, side) for clip in study.clips]

    def real(self, index: int) -> np.ndarray:
        """The clip's own gaze, where it is inside the crop."""
        return self._in_crop(index, np.arange(self._clips[index].start, self._clips[index].stop))

    def donor(self, index: int) -> np.ndarray | None:
        """Another clip's gaze, gaps filled, reflected to this clip's length, and missing where this one's is."""
        clip = self._clips[index]
        pools = (self._with_gaze.get(clip.participant, []), self._with_gaze[""])
        rng = seeded(self._seed, "donor", clip.name)
        apart = (other for pool in pools for other in rng.permutation(pool) if not clip.overlaps(self._clips[other]))
        if (donor := next(apart, None)) is None:
            return None
        path = self.real(donor)
        known = np.flatnonzero(inside(path))
        filled = path[known[np.searchsorted((known[:-1] + known[1:]) / 2, np.arange(len(path)))]]
        stretched = np.pad(filled, ((0, max(clip.length - len(path), 0)), (0, 0)), mode="reflect")[: clip.length]
        return np.where(np.isnan(self.real(index)), np.nan, stretched)

    def shifted(self, index: int) -> np.ndarray | None:
        """The recording's gaze two seconds later, if its gaze file reaches that far and has any."""
        clip = self._clips[index]
        if not self._videos[clip.video].has_rate:
            return None
        track = self._tracks[clip.recording]
        times = track.time[clip.start : clip.stop] + SHIFT_SECONDS
        last = np.flatnonzero(track.status < Status.NO_SAMPLE).max(initial=0)
        if times[-1] > track.time[last] + track.frame_seconds / 2:
            return None
        path = self._in_crop(index, nearest_frames(times, track.time))
        return path if inside(path).any() else None

    def centre(self, index: int) -> np.ndarray | None:
        """The median of all clips' gaze, on every frame."""
        return None if self._median is None else np.tile(self._median, (self._clips[index].length, 1))

    def _in_crop(self, index: int, frames: np.ndarray) -> np.ndarray:
        xy = self._crops[index].from_picture(self._tracks[self._clips[index].recording].xy(self._events)[frames])
        return np.where((inside(xy) & (frames >= 0))[:, None], xy, np.nan)

    @cached_property
    def _with_gaze(self) -> dict[str, list[int]]:
        """The clips that have gaze, in the order of their names: each participant's, and under no name all."""
        pools: dict[str, list[int]] = defaultdict(list)
        for index in sorted(range(len(self._clips)), key=lambda index: self._clips[index].name):
            if inside(self.real(index)).any():
                for name in {"", self._clips[index].participant}:
                    pools[name].append(index)
        return pools

    @cached_property
    def _median(self) -> np.ndarray | None:
        gaze = np.concatenate([self.real(index) for index in range(len(self._clips))])
        return np.median(gaze[inside(gaze)], axis=0) if inside(gaze).any() else None
