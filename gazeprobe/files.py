"""Reading text, and writing files so that nothing half-written is left and nothing existing is lost."""

import errno
import os
import uuid
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from gazeprobe import limits
from gazeprobe.errors import GazeprobeError

PathLike = str | os.PathLike[str]
CACHE = Path("cache")
FIGURE_ENDINGS = (".png", ".pdf", ".svg")


@contextmanager
def open_text(path: Path) -> Iterator[Iterator[str]]:
    """The lines of a UTF-8 file, with or without a byte-order mark."""
    try:
        if path.stat().st_size > limits.TABLE_BYTES:
            raise GazeprobeError(f"{path} is over the limit of {limits.TABLE_BYTES >> 30} GiB for a table. Split it.")
        with path.open(encoding="utf-8-sig", newline="") as lines:
            yield lines
    except UnicodeDecodeError:
        raise GazeprobeError(f'{path} is not UTF-8 text. Save it as "CSV UTF-8".') from None
    except OSError as error:
        raise GazeprobeError(f"Cannot read {path}: {error.strerror}.") from None


def read_lines(path: Path) -> list[str]:
    """The lines of a text file that are not blank, stripped."""
    with open_text(path) as lines:
        return [stripped for line in lines if (stripped := line.strip())]


def check_output(path: Path, suffixes: Collection[str], *, overwrite: bool) -> None:
    """Refuse, before any work, a picture's path that has the wrong ending or is taken."""
    if path.suffix.lower() not in suffixes:
        raise GazeprobeError(f"{path} must end in {' or '.join(suffixes)}.")
    if path.is_dir():
        raise GazeprobeError(f"{path} is a folder. Name a file.")
    if path.exists() and not overwrite:
        raise GazeprobeError(f"{path} exists. Choose another name, or pass --overwrite.")
    require_writable(path.parent)


@contextmanager
def replacing(path: Path, scratch: Path | None = None) -> Iterator[Path]:
    """Yield a scratch path, by default a new one beside ``path``, and rename it into place if the block succeeds."""
    scratch = scratch or path.with_name(f".{uuid.uuid4().hex[:12]}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield scratch
            with scratch.open("r+b") as written:
                os.fsync(written.fileno())
            scratch.replace(path)
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise GazeprobeError(f"Cannot write {path}: {os.strerror(error.errno) if error.errno else error}.") from None


def relative_to_file(target: Path, holder: Path) -> str:
    """``target`` as seen from the folder of ``holder``, so that the two can move together."""
    target, folder = target.resolve(), holder.resolve().parent
    return Path(os.path.relpath(target, folder) if target.drive == folder.drive else target).as_posix()


def find_recorded(absolute: str, relative: str, holder: Path) -> Path:
    """The path that ``holder`` recorded: relative to it if that exists, else as first written."""
    moved = (holder.resolve().parent / relative).resolve()
    return moved if moved.exists() else Path(absolute)


def require_writable(folder: Path) -> None:
    """Refuse, before any work, a folder that cannot be made or written to."""
    nearest = next(path for path in (folder.absolute(), *folder.absolute().parents) if path.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise GazeprobeError(f"Cannot write in {folder}: {nearest} is not a folder that you may write to.")


@contextmanager
def alone(path: Path, wait: float = 0) -> Iterator[None]:
    """Keep other runs from writing ``path``, waiting up to ``wait`` seconds. The lock dies with its process.

    A file system without locks gives none. Files are only ever renamed into place, so two runs then waste time at most.
    """
    lock = FileLock(path.with_name(f".{path.name}.lock"), timeout=wait, fallback_to_soft=False)
    try:
        lock.acquire()
    except Timeout:
        raise GazeprobeError(
            f"Another gazeprobe run is writing {path}. Wait for it, or choose another --out."
        ) from None
    except (OSError, NotImplementedError) as error:
        if getattr(error, "errno", errno.ENOSYS) not in (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP):
            raise GazeprobeError(f"Cannot write beside {path}: {getattr(error, 'strerror', error)}.") from None
    try:
        yield
    finally:
        with suppress(OSError):  # Windows cannot remove an open file; there filelock does it
            Path(lock.lock_file).unlink()
        lock.release()
