"""Gets a results file made once: reuses a stored one, resumes from shards, and shares what is left among ranks."""

import shutil
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from gazeprobe import ranks
from gazeprobe.data.study import Study
from gazeprobe.data.windows import Segment
from gazeprobe.errors import GazeprobeError, counted
from gazeprobe.files import CACHE, alone, replacing
from gazeprobe.progress import say
from gazeprobe.store.additions import add_probe
from gazeprobe.store.fingerprint import digest
from gazeprobe.store.reading import open_run, stored_fingerprint
from gazeprobe.store.shards import Shards
from gazeprobe.store.writing import write_results

# Given segments, a precision and whether that is settled, it writes their shards and returns the precision used.
Work = Callable[[Sequence[Segment], str, bool], str]


@dataclass(frozen=True)
class Pass:
    """One pass over a study.

    Attributes:
        study: The data.
        model: The ``Model``'s settings.
        segments: All the work.
        fingerprints: For each precision that would answer the request, that of a run in it; the preferred last.
        out: The results file; None for one in the cache.
        overwrite: Whether ``out`` may replace other work.
        probe: The name of what an analysis adds to the pass.
    """

    study: Study
    model: dict[str, Any]
    segments: Sequence[Segment]
    fingerprints: dict[str, str]
    out: Path | None
    overwrite: bool
    probe: str | None = None

    def results(self, work: Work) -> Path:
        """The results file, after ``work`` has done whatever is not stored."""
        ranks.require_same((self.fingerprints, self.probe), "model, data, settings and kind of device")
        with ExitStack() as lock:
            stored, whole = ranks.from_leader(lambda: self._claim(lock))
            if stored and whole:
                say(f"Results: {self._path(stored)}, from an earlier run of the same model on the same data")
                return self._path(stored)
            precision, finished = ranks.from_leader(lambda: self._finished(stored))
            if pending := [segment for segment in self.segments if segment.first_window not in finished]:
                precision = work(share(pending, ranks.own(), ranks.count()), precision, bool(finished or stored))
            ranks.gather(None)
            return ranks.from_leader(lambda: self._merge(precision))

    def shards(self, precision: str) -> Shards:
        """Where work in this precision is kept until all is done."""
        return Shards(self._path(precision), digest(self.fingerprints[precision], self.probe))

    def _path(self, precision: str) -> Path:
        return self.out or _cached(self.fingerprints[precision])

    def _claim(self, lock: ExitStack) -> tuple[str | None, bool]:
        """The precision of a stored run, and whether it holds all that is asked for. If not, keep other runs out."""
        if self._is_whole(stored := self._stored()):
            return stored, True
        lock.enter_context(alone(self._path(next(iter(self.fingerprints)))))
        stored = self._stored() or self._copy_from_cache()
        return stored, self._is_whole(stored)

    def _is_whole(self, stored: str | None) -> bool:
        if stored is None or self.probe is None:
            return stored is not None
        with open_run(self._path(stored)) as run:
            return run.has(self.probe)

    def _stored(self) -> str | None:
        for precision, fingerprint in self.fingerprints.items():
            if stored_fingerprint(self._path(precision)) == fingerprint:
                return precision
        if self.out and self.out.exists() and not self.overwrite:
            raise GazeprobeError(
                f"{self.out} holds results of another model, data or settings. "
                "Choose another name, or pass --overwrite."
            )
        return None

    def _copy_from_cache(self) -> str | None:
        for precision, fingerprint in self.fingerprints.items():
            if self.out and stored_fingerprint(_cached(fingerprint)) == fingerprint:
                with replacing(self.out) as scratch:
                    shutil.copyfile(_cached(fingerprint), scratch)
                return precision
        return None

    def _finished(self, stored: str | None) -> tuple[str, set[int]]:
        """The precision to go on in, and the first windows of the segments that are done."""
        for precision in [stored] if stored else self.fingerprints:
            if done := set(self.shards(precision).predicted()):
                say(f"Resuming: {len(done):,} of {counted(len(self.segments), 'segment')} are done")
                return precision, done
        return stored or list(self.fingerprints)[-1], set()

    def _merge(self, precision: str) -> Path:
        """Write the file or, to one that is stored, add only what the probe found."""
        path, shards = self._path(precision), self.shards(precision)
        if len(shards.predicted()) != len(self.segments):
            shared = " All ranks must write to one shared file system." * (ranks.count() > 1)
            raise GazeprobeError(f"Part of the finished work is not in {shards.folder}. Run the command again.{shared}")
        if not self._stored():  # asked again: without locks, another run may have written the file meanwhile
            write_results(path, self.fingerprints[precision], self.study, self.model, self.segments, shards)
        if self.probe:
            add_probe(path, self.probe, shards)
        shards.remove()
        say(f"Results: {path}")
        return path


def share(segments: Sequence[Segment], rank: int, count: int) -> list[Segment]:
    """One rank's segments: an unbroken stretch, so that its videos are read in order, with its share of the windows."""
    sizes = np.array([len(segment.starts) for segment in segments])
    owners = (2 * sizes.cumsum() - sizes) * count // (2 * sizes.sum())
    return [segment for segment, owner in zip(segments, owners, strict=True) if owner == rank]


def _cached(fingerprint: str) -> Path:
    return CACHE / f"{fingerprint[:16]}.h5"
