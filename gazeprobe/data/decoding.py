"""Frame-exact video decoding. Frame ``i`` is the ``i``-th picture that a player shows, the way up it shows it."""

from collections.abc import Iterable, Iterator
from typing import Any, Self

import numpy as np
from av.video.reformatter import Interpolation, VideoReformatter

from gazeprobe.data.frame_folder import read_picture
from gazeprobe.data.probing import naming_faults, open_container
from gazeprobe.data.video import Video
from gazeprobe.errors import GazeprobeError

# Without the last two flags, the scaler takes a shortcut at even widths that darkens the picture by 1.5 levels.
_SCALING = Interpolation.BILINEAR | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT


class FrameReader:
    """Decodes chosen frames of one video. Reading on from the last frame read decodes nothing twice."""

    def __init__(self, video: Video) -> None:
        self.video = video
        self._container: Any = None
        self._frames: Iterator[tuple[int, Any]] = iter(())
        self._next = 0
        self._wanted: set[int] = set()
        self._last = -1
        self._skipped: set[int] = set()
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
        indices = [int(index) for index in indices]
        self._wanted, self._last = set(indices), max(indices, default=-1)
        for index in indices:
            if not 0 <= index < len(video):
                raise GazeprobeError(f"{video.path} has frames 0 to {len(video) - 1}; frame {index} was asked for.")
            if video.pictures:
                yield read_picture(video.path / video.pictures[index], video.size, size)
                continue
            with naming_faults(video.path):
                frame = self._frame(index)
                picture = self._scaler.reformat(
                    frame, width, height, "rgb24", interpolation=_SCALING, src_color_range=frame.color_range
                ).to_ndarray()
            picture = picture.swapaxes(0, 1) if transpose else picture
            yield picture[:: -1 if flip_y else 1, :: -1 if flip_x else 1]

    def _frame(self, index: int) -> Any:
        video = self.video
        keyframe = int(video.keyframes[np.searchsorted(video.keyframes, index, side="right") - 1])
        if self._container is None or index in self._skipped or not keyframe <= self._next <= index:
            self._start_at(keyframe)
        frame = self._advance_to(index, keyframe)
        if frame is None and keyframe:  # the container's seek overshot: only reading in order can be trusted
            self._start_at(0)
            frame = self._advance_to(index, keyframe)
        if frame is None:
            raise GazeprobeError(f"{video.path} is damaged: frame {index} cannot be decoded. Restore or re-encode it.")
        return frame

    def _start_at(self, keyframe: int) -> None:
        pts, self._skipped = self.video.pts, set()
        if self._container is None or keyframe == 0:
            self.close()
            self._container = open_container(self.video.path)
            self._container.streams.video[0].codec_context.thread_count = 1  # clips are decoded side by side instead
        stream = self._container.streams.video[0]
        if pts is None:
            self._frames = enumerate(self._container.decode(stream))
            return
        if keyframe:
            self._container.seek(int(pts[keyframe]), stream=stream)
        self._frames = (
            (index, frame)
            for frame in self._needed(stream, pts)
            if (index := int(pts.searchsorted(frame.pts))) < len(pts) and pts[index] == frame.pts
        )

    def _needed(self, stream: Any, pts: np.ndarray) -> Iterator[Any]:
        """Decode on, leaving out frames that are not wanted and that no other is predicted from.

        Only H.264 marks those beyond doubt. Frames after the last wanted one are kept, for the next ``read``.
        """
        codec = stream.codec_context
        for packet in self._container.demux(stream):
            index = self._last if packet.pts is None else int(pts.searchsorted(packet.pts))
            spare = codec.name == "h264" and index < self._last and index not in self._wanted
            self._skipped = {one for one in self._skipped if one >= self._next} | ({index} if spare else set())
            codec.skip_frame = "NONREF" if spare else "DEFAULT"
            yield from packet.decode()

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
