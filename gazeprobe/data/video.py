"""Frame-exact video decoding. Frame ``i`` is the ``i``-th picture that a player shows, the way up it shows it."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any, Self

import av
import numpy as np
from av.video.reformatter import Interpolation, VideoReformatter

from gazeprobe import limits
from gazeprobe.data.frame_folder import frame_names, read_picture
from gazeprobe.data.gaze import typical_step
from gazeprobe.errors import GazeprobeError

# Containers whose packets carry true presentation times. Any other is counted by decoding it, and never sought.
_TIMED_CONTAINERS = ("mov", "matroska")
_NOMINAL_RATE = 25
# Without the last two flags, the scaler takes a shortcut at even widths that darkens the picture by 1.5 levels.
_SCALING = Interpolation.BILINEAR | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT


@dataclass(frozen=True)
class Video:
    """What is in a video file, found from its packets and never from its header's frame count.

    Attributes:
        path: The file.
        time: (N,) presentation times, in seconds from the first frame.
        size: The displayed (width, height), after rotation and with square pixels.
        turn: How to bring a decoded picture upright: (transpose, flip x, flip y).
        pts: (N,) presentation stamps, where frames can be sought by them.
        keyframes: The frames at which decoding can start.
        stamp: The file's size in bytes and modification time in nanoseconds; for a folder, their sums.
        pictures: The names in a folder of frames.
        has_rate: False for a folder of frames whose rate nobody gave: its times only put the frames in order.
    """

    path: Path
    time: np.ndarray
    size: tuple[int, int]
    turn: tuple[bool, bool, bool]
    pts: np.ndarray | None
    keyframes: np.ndarray
    stamp: tuple[int, int]
    pictures: Sequence[str] = ()
    has_rate: bool = True

    def __len__(self) -> int:
        return len(self.time)

    @property
    def rate(self) -> float:
        """Typical frames a second."""
        return 1 / typical_step(self.time)

    @property
    def seconds(self) -> float:
        """Length, to the end of the last frame."""
        return float(self.time[-1]) + 1 / self.rate

    def require_rate(self, purpose: str) -> None:
        """Refuse to count in seconds where they are not known."""
        if not self.has_rate:
            raise GazeprobeError(
                f"{self.path} is a folder of frames, whose rate is needed for {purpose}. Add fps to the manifest."
            )


@contextmanager
def _decoding(path: Path) -> Iterator[None]:
    try:
        yield
    except (av.FFmpegError, OSError) as error:
        raise GazeprobeError(f"{path} cannot be decoded ({error.strerror}). Restore or re-encode it.") from None


def _open(path: Path) -> Any:
    return av.open(str(path.absolute()))


def probe(path: Path, rate: float | None = None) -> Video:
    """Index a video's frames and read its geometry. ``rate`` is that of a folder of frames."""
    return _probe_folder(path, rate) if path.is_dir() else _probe_file(path)


def _probe_folder(path: Path, rate: float | None) -> Video:
    with _decoding(path):
        names = frame_names(path)
        sizes, times = zip(
            *((one.st_size, one.st_mtime_ns) for name in names for one in [(path / name).stat()]), strict=True
        )
    height, width, _ = read_picture(path / names[0]).shape
    time, upright = np.arange(len(names)) / (rate or _NOMINAL_RATE), (False, False, False)
    return Video(path, time, (width, height), upright, None, np.zeros(1), (sum(sizes), sum(times)), names, bool(rate))


def _probe_file(path: Path) -> Video:
    with _decoding(path), _open(path) as container:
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


class FrameReader:
    """Decodes chosen frames of one video. Reading on from the last frame read decodes nothing twice."""

    def __init__(self, video: Video) -> None:
        self.video = video
        self._container: Any = None
        self._frames: Iterator[tuple[int, Any]] = iter(())
        self._next = 0
        self._scaler = VideoReformatter()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Let go of the file."""
        self._frames = iter(())
        if self._container is not None:
            self._container.close()
            self._container = None

    def read(self, indices: Iterable[int], size: tuple[int, int] | None = None) -> Iterator[np.ndarray]:
        """Yield (height, width, 3) RGB bytes for each frame, scaled to ``size`` (width, height) by the decoder."""
        video = self.video
        transpose, flip_x, flip_y = video.turn
        width, height = (size or video.size)[:: -1 if transpose else 1]
        for index in indices:
            if not 0 <= index < len(video):
                raise GazeprobeError(f"{video.path} has frames 0 to {len(video) - 1}; frame {index} was asked for.")
            if video.pictures:
                yield read_picture(video.path / video.pictures[index], video.size, size)
                continue
            with _decoding(video.path):
                frame = self._frame(int(index))
                picture = self._scaler.reformat(
                    frame, width, height, "rgb24", interpolation=_SCALING, src_color_range=frame.color_range
                ).to_ndarray()
            picture = picture.swapaxes(0, 1) if transpose else picture
            yield picture[:: -1 if flip_y else 1, :: -1 if flip_x else 1]

    def _frame(self, index: int) -> Any:
        video = self.video
        keyframe = int(video.keyframes[np.searchsorted(video.keyframes, index, side="right") - 1])
        if self._container is None or not keyframe <= self._next <= index:
            self._start_at(keyframe)
        frame = self._advance_to(index, keyframe)
        if frame is None and keyframe:  # the container's seek overshot: only reading in order can be trusted
            self._start_at(0)
            frame = self._advance_to(index, keyframe)
        if frame is None:
            raise GazeprobeError(f"{video.path} is damaged: frame {index} cannot be decoded. Restore or re-encode it.")
        return frame

    def _start_at(self, keyframe: int) -> None:
        pts = self.video.pts
        if self._container is None or keyframe == 0:
            self.close()
            self._container = _open(self.video.path)
            self._container.streams.video[0].codec_context.thread_count = 1  # clips are decoded side by side instead
        stream = self._container.streams.video[0]
        if pts is None:
            self._frames = enumerate(self._container.decode(stream))
            return
        if keyframe:
            self._container.seek(int(pts[keyframe]), stream=stream)
        self._frames = (
            (index, frame)
            for frame in self._container.decode(stream)
            if (index := int(pts.searchsorted(frame.pts))) < len(pts) and pts[index] == frame.pts
        )

    def _advance_to(self, index: int, keyframe: int) -> Any:
        """None if the frame is not there, or if it or one that it may be predicted from is damaged."""
        for reached, frame in self._frames:
            self._next = reached + 1
            if frame.is_corrupt and reached >= keyframe:
                self.close()
                return None
            if reached >= index:
                return frame if reached == index else None
        return None
