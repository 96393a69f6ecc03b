"""Reads a model's RGB and flow in worker threads. PyAV and OpenCV free the interpreter's lock, so threads suffice."""

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from gazeprobe.data.decoding import FrameReader
from gazeprobe.data.flow import Flow
from gazeprobe.data.geometry import Crop
from gazeprobe.data.video import Video

Job = TypeVar("Job")
Done = TypeVar("Done")


@dataclass(frozen=True)
class Sample:
    """One window as a model is to see it.

    Attributes:
        pictures: For ``rgb`` and for ``flow``, a (crop, crop, channels) array of bytes for each frame.
        gaze: (frames, 2) gaze as fractions of the crop, which it may lie outside; NaN for none.
    """

    pictures: dict[str, Sequence[np.ndarray] | np.ndarray]
    gaze: np.ndarray


class Pictures:
    """Resized RGB, if wanted, and flow, if given."""

    def __init__(self, *, rgb: bool, flow: Flow | None) -> None:
        self._rgb, self._flow = rgb, flow

    def map(
        self, work: Callable[[Job, "Reading"], Done], jobs: Iterable[Job], workers: int, ahead: int
    ) -> Generator[Done, None, None]:
        """Yield each job's result in order, working on at most ``ahead`` more meanwhile."""
        readers: dict[int, FrameReader] = {}

        def read(video: Video, frames: Sequence[int], crop: Crop) -> dict[str, Iterable[np.ndarray]]:
            # Each thread keeps its video open, so that reading on in a long one decodes nothing twice.
            reader = readers.get(threading.get_ident())
            if reader is None or reader.video is not video:
                if reader:
                    reader.close()
                reader = readers[threading.get_ident()] = FrameReader(video)
            size = (crop.width, crop.height)
            found: dict[str, Iterable[np.ndarray]] = (
                {"flow": self._flow.read(reader, frames, size)} if self._flow else {}
            )
            return found | {"rgb": reader.read(frames, size)} if self._rgb else found

        pool = ThreadPoolExecutor(workers, "decode")
        waiting: deque[Future[Done]] = deque()
        try:
            for job in jobs:
                waiting.append(pool.submit(work, job, read))
                if len(waiting) > ahead:
                    yield waiting.popleft().result()
            while waiting:
                yield waiting.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)
            for reader in readers.values():
                reader.close()


# Given a video, ascending frames and a crop, each input's resized pictures, not yet cut.
Reading = Callable[[Video, Sequence[int], Crop], dict[str, Iterable[np.ndarray]]]
