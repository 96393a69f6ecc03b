"""Optical flow, as bytes: horizontal then vertical, with −20 to +20 pixels a frame mapped onto 0 to 255."""

import hashlib
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from gazeprobe.data.decoding import FrameReader
from gazeprobe.data.video import Video
from gazeprobe.errors import GazeprobeError, counted, some
from gazeprobe.files import replacing

BOUND = 20
_CHUNK = 16
_FRAME_FILE = re.compile(r"(?:flow_?)?([xy])_?(\d+)\.(?:jpe?g|png)", re.IGNORECASE)


class ComputedFlow:
    """TV-L1 or DIS flow from each frame to the next, at the size that the model sees, computed once and cached.

    The cache holds JPEG, as flow datasets do. Flow is always read back from it, so a first run and a later one agree.
    """

    def __init__(self, kind: str, cache: Path) -> None:
        try:
            import cv2
        except ImportError:
            raise GazeprobeError("Optical flow needs gazeprobe's flow extra: pip install '.[flow]'.") from None
        if kind == "tvl1" and not hasattr(cv2, "optflow"):
            raise GazeprobeError("TV-L1 needs OpenCV's contrib build. Uninstall opencv-python, then install '.[flow]'.")
        self.kind = self.identity = kind
        self._cache = cache
        self._cv2: Any = cv2

    def read(self, reader: FrameReader, frames: Sequence[int], size: tuple[int, int]) -> list[np.ndarray]:
        """(height, width, 2) bytes for each of a video's frames."""
        chunks = {chunk: self._chunk(reader, chunk, size) for chunk in sorted({frame // _CHUNK for frame in frames})}
        return [np.moveaxis(chunks[frame // _CHUNK][frame % _CHUNK], 0, -1) for frame in frames]

    def _chunk(self, reader: FrameReader, chunk: int, size: tuple[int, int]) -> np.ndarray:
        video = reader.video
        key = hashlib.sha256(repr((str(video.path.resolve()), video.stamp, size)).encode()).hexdigest()[:24]
        path = self._cache / self.kind / key / f"{chunk}.jpg"
        if not path.exists():
            # The video's last frame has no next, and takes the flow that leads to it.
            first = max(0, min(chunk * _CHUNK, len(video) - 2))
            shown = range(first, min(first + _CHUNK + 1, len(video)))
            grey = [
                self._cv2.cvtColor(np.ascontiguousarray(rgb), self._cv2.COLOR_RGB2GRAY)
                for rgb in reader.read(shown, size)
            ]
            fields = [self._between(before, after) for before, after in zip(grey, grey[1:] or grey, strict=False)]
            planes = np.stack((fields + fields[-1:])[: min(_CHUNK, len(video) - chunk * _CHUNK)]).transpose(0, 3, 1, 2)
            levels = np.rint((planes.clip(-BOUND, BOUND) + BOUND) * (255 / (2 * BOUND))).astype(np.uint8)
            with replacing(path) as scratch:
                Image.fromarray(levels.reshape(-1, size[0])).save(scratch, "JPEG", quality=95)
        return _grey(path).reshape(-1, 2, size[1], size[0])

    def _between(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        cv2 = self._cv2
        if self.kind == "tvl1":
            return cv2.optflow.DualTVL1OpticalFlow_create().calc(before, after, None)
        return cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM).calc(before, after, None)


class FlowFrames:
    """The user's own flow: ``<folder>/<video's name>/flow_x_00000.jpg`` and ``flow_y_00000.jpg``, from 0 or from 1."""

    kind = "frames"

    def __init__(self, folder: Path, videos: Iterable[Video]) -> None:
        self.folder = folder
        self._names: dict[Path, list[tuple[str, str]]] = {}
        digest, faults, stems = hashlib.sha256(), [], set()
        for video in videos:
            own = folder / video.path.stem
            files = sorted(
                (match[1].lower(), int(match[2]), path)
                for path in own.glob("*")
                if (match := _FRAME_FILE.fullmatch(path.name))
            )
            x, y = ({number: path.name for found, number, path in files if found == axis} for axis in "xy")
            if video.path.stem in stems:
                faults.append(f"{own}: two videos have this name")
            elif (
                not x
                or x.keys() != y.keys()
                or min(x) > 1
                or max(x) - min(x) + 1 != len(x)
                or len(video) - len(x) not in (0, 1)
            ):
                faults.append(f"{own}: {len(x)} x and {len(y)} y for {len(video)} frames")
            stems.add(video.path.stem)
            self._names[video.path] = list(zip(x.values(), y.values(), strict=False))
            digest.update(
                repr([(stat.st_size, stat.st_mtime_ns) for *_, path in files for stat in [path.stat()]]).encode()
            )
        if faults:
            raise GazeprobeError(
                f"Flow frames do not match {counted(len(faults), 'video')}: {some(faults, 20)}. Each needs "
                "flow_x_N.jpg and flow_y_N.jpg, numbered without gaps, for every frame or all but the last."
            )
        self.identity = digest.hexdigest()

    def read(self, reader: FrameReader, frames: Sequence[int], size: tuple[int, int]) -> list[np.ndarray]:
        """(height, width, 2) bytes for each of a video's frames. Resizing leaves their values as they are."""
        folder, names = self.folder / reader.video.path.stem, self._names[reader.video.path]
        return [
            np.stack([_grey(folder / name, size) for name in names[min(frame, len(names) - 1)]], axis=-1)
            for frame in frames
        ]


Flow = ComputedFlow | FlowFrames


def open_flow(flow: str | Path, videos: Iterable[Video], cache: Path) -> Flow:
    """``tvl1``, ``dis``, or a folder of flow frames."""
    if flow in ("tvl1", "dis"):
        return ComputedFlow(str(flow), cache)
    if not Path(flow).expanduser().is_dir():
        raise GazeprobeError(f"flow must be tvl1, dis or a folder of flow frames; {str(flow)!r} is none of these.")
    return FlowFrames(Path(flow).expanduser(), videos)


def _grey(path: Path, size: tuple[int, int] | None = None) -> np.ndarray:
    try:
        with Image.open(path) as image:
            return np.asarray(image.convert("L").resize(size or image.size, Image.Resampling.BILINEAR))
    except OSError:
        raise GazeprobeError(
            f"{path} is not a readable picture. Restore it or, if it is in the cache, delete it."
        ) from None
