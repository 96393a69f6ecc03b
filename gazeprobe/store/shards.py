"""Finished work, kept in small closed files. An open HDF5 file does not survive a killed writer; these do."""

import json
import shutil
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from gazeprobe.data.windows import SegmentMaps
from gazeprobe.files import replacing
from gazeprobe.store.layout import WINDOW_ARRAYS
from gazeprobe.store.output import writing

_SHARD_SECONDS = 3.0
_SHARD_BYTES = 32 * 1024**2


class Shards:
    """The shards of one run. They lie in a folder named by its fingerprint, so two runs' never mix."""

    def __init__(self, results: Path, fingerprint: str) -> None:
        self.folder = results.with_name(f"{results.name}.{fingerprint[:16]}.shards")

    def scratch(self) -> Path:
        """A name for the merged file while it is written. What a killed merge leaves goes with the shards."""
        return self.folder / f"{uuid.uuid4().hex[:8]}.merging"

    def files(self) -> Iterator[h5py.File]:
        """Open each shard in turn. One that cannot be opened is removed, and its work is done again."""
        for path in sorted(self.folder.glob("*.h5")):
            try:
                shard = h5py.File(path, locking=False)
            except OSError:
                path.unlink()
                continue
            with shard:
                yield shard

    def provenance(self) -> dict[str, Any]:
        """How the first shard was computed."""
        return next(json.loads(shard.attrs["provenance"]) for shard in self.files())

    def write(self, results: Iterable[SegmentMaps], provenance: dict[str, Any]) -> None:
        """Store results as they come, a few seconds' worth at a time, and what is left if they stop coming."""
        held: list[SegmentMaps] = []
        size, since = 0, time.monotonic()
        try:
            for result in results:
                held.append(result)
                size += (
                    3 * result.map_true.nbytes
                    + result.logits.nbytes
                    + sum(one.nbytes for one in result.extras.values())
                )
                if size > _SHARD_BYTES or time.monotonic() - since > _SHARD_SECONDS:
                    ready, held = held, []
                    self._write(ready, provenance)
                    size, since = 0, time.monotonic()
        finally:
            if held:
                self._write(held, provenance)

    def _write(self, results: list[SegmentMaps], provenance: dict[str, Any]) -> None:
        path = self.folder / f"{results[0].segment.first_window:09d}-{uuid.uuid4().hex[:8]}.h5"
        with replacing(path) as scratch, writing(scratch) as shard:
            shard.attrs["provenance"] = json.dumps(provenance)
            shard["first_window"] = [result.segment.first_window for result in results]
            shard["windows"] = [len(result.logits) for result in results]
            shard["predicted"] = [result.predicted for result in results]
            for name in WINDOW_ARRAYS:
                if getattr(results[0], name) is not None:
                    shard[f"arrays/{name}"] = np.concatenate([getattr(result, name) for result in results])
            for name in results[0].extras:
                shard[f"extras/{name}"] = np.concatenate([result.extras[name] for result in results])

    def predicted(self) -> dict[int, int]:
        """Each finished segment's predicted class, by its first window's row."""
        return {
            int(row): int(value)
            for shard in self.files()
            for row, value in zip(shard["first_window"][:], shard["predicted"][:], strict=True)
        }

    def merge(self, group: str, create: Callable[[str, tuple[int, ...], np.dtype], h5py.Dataset]) -> None:
        """Copy the windows' ``arrays`` or ``extras`` to their rows. ``create`` makes a dataset for rows of a shape."""
        datasets: dict[str, h5py.Dataset] = {}
        for shard in self.files():
            spans = zip(shard["first_window"][:], shard["windows"][:], strict=True)
            rows = np.concatenate([first + np.arange(count) for first, count in spans])
            runs = np.split(np.argsort(rows), np.flatnonzero(np.diff(np.sort(rows)) != 1) + 1)
            for name, stored in shard[group].items():
                if name not in datasets:
                    datasets[name] = create(name, stored.shape[1:], stored.dtype)
                values = stored[:]
                for run in runs:
                    datasets[name][rows[run[0]] : rows[run[-1]] + 1] = values[run]

    def remove(self) -> None:
        """Delete the shards, once they are merged."""
        shutil.rmtree(self.folder, ignore_errors=True)
