"""Opens HDF5 files for writing, so that a full disk is an ordinary error."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py


class _Forgiving(io.FileIO):
    """Keeps a failed write from the HDF5 library, which may drop the error, or be unable to close the file."""

    error: OSError | None = None

    def write(self, data: Any) -> int:
        left = whole = memoryview(data).cast("B")
        try:
            while left and not self.error:
                left = left[super().write(left) :]
        except OSError as error:
            self.error = error
        return len(whole)

    def truncate(self, size: int | None = None) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self.error = self.error or error
            return 0


@contextmanager
def writing(path: Path, mode: str = "w") -> Iterator[h5py.File]:
    """A new file or, with ``r+``, one to add to. Raises ``OSError`` at the end if any of it could not be written."""
    with _Forgiving(path, {"w": "w+"}.get(mode, mode)) as raw:
        try:
            with h5py.File(raw, mode) as file:
                yield file
        finally:
            if raw.error:
                raise raw.error
