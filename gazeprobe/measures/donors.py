"""Whose gaze stands in for a frame's own, to give the chance level."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from gazeprobe.data.study import Clip

LONE_GAP_SECONDS = 5
_GOLDEN = (5**0.5 - 1) / 2


class Donors:
    """Finds donors among a run's scored frames.

    Args:
        clips: The run's clips.
        clip: (N,) each scored frame's clip, in ascending order.
        seconds: (N,) its time in that clip.
        most: How many donors one block of frames is scored against. From a larger pool, each block takes a different
            evenly spaced sample, so that time stays linear and the errors cancel.
    """

    def __init__(self, clips: Sequence[Clip], clip: np.ndarray, seconds: np.ndarray, most: int) -> None:
        self._clips, self._seconds, self._most = clips, seconds, most
        self._draws = 0
        self.kinds: Counter[str] = Counter()
        # With frames sorted by participant and clip, every pool is one range with a few clips' ranges cut out.
        person = np.unique([one.participant for one in clips], return_inverse=True)[1]
        self._order = np.argsort(person[clip], kind="stable")
        self._size = np.bincount(clip, minlength=len(clips))
        by_person = np.argsort(person, kind="stable")
        self._first = np.empty(len(clips), dtype=int)
        self._first[by_person] = self._size[by_person].cumsum() - self._size[by_person]
        edges = np.searchsorted(person[clip][self._order], np.arange(person.max() + 2))
        self._own_range = np.stack([edges[person], edges[person + 1]], axis=1)
        siblings = defaultdict(list)
        for index, one in enumerate(clips):
            siblings[one.recording].append((index, one.start, one.stop))
        self._siblings = {recording: np.array(rows).T for recording, rows in siblings.items()}

    def draw(self, clip: int, frames: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
        """Donors for some frames of one clip, or None if any of them has none.

        Returns:
            (M,) donors, and the (frames, M) weight of each for each frame; a frame's weights sum to 1.
        """
        one = self._clips[clip]
        siblings, start, stop = self._siblings[one.recording]
        overlapping = siblings[(start < one.stop) & (stop > one.start)]
        pools = {"participant": self._own_range[clip], "others": (0, len(self._order))}
        for kind, (low, high) in pools.items():
            if (kind == "others" or one.participant) and (donors := self._sample(low, high, overlapping)).size:
                self.kinds[kind] += len(frames)
                return donors, np.full((len(frames), len(donors)), 1 / len(donors), dtype=np.float32)

        first, stop = self._first[clip], self._first[clip] + self._size[clip]
        donors = np.union1d(self._sample(first, stop, overlapping[:0]), self._order[[first, stop - 1]])
        far = np.abs(self._seconds[frames, None] - self._seconds[donors]) >= LONE_GAP_SECONDS - 1e-9
        if not far.any(axis=1).all():
            self.kinds["none"] += len(frames)
            return None
        self.kinds["own"] += len(frames)
        return donors, (far / far.sum(axis=1, keepdims=True)).astype(np.float32)

    def _sample(self, low: int, high: int, without: np.ndarray) -> np.ndarray:
        gaps = sorted((self._first[clip], self._size[clip]) for clip in without if low <= self._first[clip] < high)
        size = int(high - low - sum(length for _, length in gaps))
        if size > self._most:
            self._draws += 1
            places = low + ((np.arange(self._most) + self._draws * _GOLDEN % 1) * size / self._most).astype(int)
        else:
            places = np.arange(low, low + size)
        for first, length in gaps:
            places[places >= first] += length
        return self._order[places]
