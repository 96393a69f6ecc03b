"""Indexes a video's frames, and finds its geometry."""

from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np

from gazeprobe import limits
from gazeprobe.data.frame_folder import frame_names, read_picture
from gazeprobe.data.video import Video
from gazeprobe.errors import GazeprobeError

# Containers whose packets carry true presentation times. Any other is counted by decoding it, and never sought.
_TIMED_CONTAINERS = ("mov", "matroska")
_NOMINAL_RATE = 25


@contextmanager
def naming_faults(path: Path) -> Iterator[None]:
    """Word a failure to read this video."""
    try:
        yield
    except (av.FFmpegError, OSError) as error:
        raise GazeprobeError(f"{path} cannot be decoded ({error.strerror}). Restore or re-encode it.") from None


def open_container(path: Path) -> Any:
    """The container. An absolute path cannot be taken for one of FFmpeg's protocols."""
    return av.open(str(path.absolute()))


def probe(path: Path, rate: float | None = None) -> Video:
    """Index a video's frames and read its geometry. ``rate`` is that of a folder of frames."""
    return _probe_folder(path, rate) if path.is_dir() else _probe_file(path)


def _probe_folder(path: Path, rate: float | None) -> Video:
    with naming_faults(path):
        names = frame_names(path)
        sizes, times = zip(
            *((one.st_size, one.st_mtime_ns) for name in names for one in [(path / name).stat()]), strict=True
        )
    height, width, _ = read_picture(path / names[0]).shape
    time, upright = np.arange(len(names)) / (rate or _NOMINAL_RATE), (False, False, False)
    return Video(path, time, (width, height), upright, None, np.zeros(1), (sum(sizes), sum(times)), names, bool(rate))


def _probe_file(path: Path) -> Video:
    with naming_faults(path), open_container(path) as container:
        if not container.streams.video:
            raise GazeprobeError(f"{path} holds no video stream.")
        stream = container.streams.video[0]
        timed = container.format.name.startswith(_TIMED_CONTAINERS)
        first = None
        stamps: list[int] = []
        key_stamps: list[int] = []
        for packet in container.demux(stream):
            if packet.is_corrupt:
                raise GazeprobeError(f"{path} is damaged or cut short near frame {len(stamps)}. Restore it.")
            frames = packet.decode() if first is None or not timed else []
            if first is None and frames:
                first = frames[0]
            if not timed:
                stamps += [frame.pts for frame in frames]
            elif packet.size and not packet.is_discard:
                stamps.append(packet.pts)
                key_stamps += [packet.pts] * packet.is_keyframe
            if len(stamps) > limits.RECORDING_FRAMES:
                raise GazeprobeError(f"{path} is over the limit of {limits.RECORDING_FRAMES:,} frames. Split it.")
        if first is None or not stamps:
            raise GazeprobeError(f"{path} holds no frame that can be decoded.")

        pts = None
        if None in stamps:
            time = np.arange(len(stamps)) / float(stream.guessed_rate or _NOMINAL_RATE)
        else:
            ordered = np.sort(stamps)
            time = (ordered - ordered[0]) * stream.time_base.numerator / stream.time_base.denominator
            pts = ordered if timed and np.diff(ordered).all() else None
        turn = _turn(path, first)
        aspect = stream.sample_aspect_ratio
        width = round(first.width * Fraction(aspect.numerator, aspect.denominator)) if aspect else first.width
        size = (first.height, width) if turn[0] else (width, first.height)
        keyframes = np.unique([0, *([] if pts is None else np.searchsorted(pts, key_stamps))])
        stat = path.stat()
    return Video(path, time, size, turn, pts, keyframes, (stat.st_size, stat.st_mtime_ns))


def _turn(path: Path, frame: Any) -> tuple[bool, bool, bool]:
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return False, False, False
    # The matrix shows the stored point (x, y) at (a x + c y, b x + d y).
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
    if b == c == 0:
        return False, a < 0, d < 0
    if a == d == 0:
        return True, c < 0, b < 0
    raise GazeprobeError(f"{path} is to be shown at an angle that is no multiple of 90 degrees. Re-encode it upright.")
