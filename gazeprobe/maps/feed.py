"""Decodes windows in worker threads, a bounded way ahead of the model."""

import threading
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from gazeprobe.data.geometry import Crop, inside
from gazeprobe.data.study import Study
from gazeprobe.data.video import FrameReader
from gazeprobe.data.windows import Segment
from gazeprobe.models.model import Model

# A job is decoded in one sweep. This bounds its memory, and exceeds the paper's ten windows a clip.
_JOB_WINDOWS = 16

Place = tuple[Segment, int]


@dataclass(frozen=True)
class Window:
    """One window, ready for the model.

    Attributes:
        segment: The segment that it belongs to.
        index: Its place among that segment's windows.
        pictures: A (crop, crop, 3) array of bytes for each frame; overlapping windows share theirs.
        gaze: (frames, 2) gaze as fractions of the crop; NaN for none.
    """

    segment: Segment
    index: int
    pictures: list[np.ndarray]
    gaze: np.ndarray


def places(segments: Iterable[Segment]) -> Iterator[Place]:
    """Every window of these segments."""
    return ((segment, index) for segment in segments for index in range(len(segment.starts)))


class Feed:
    """The windows of a study, as one model wants them. PyAV frees the interpreter's lock, so threads suffice."""

    def __init__(self, study: Study, model: Model, workers: int) -> None:
        self._study, self._model, self._workers = study, model, workers

    def windows(self, wanted: Iterable[Place]) -> Generator[Window, None, None]:
        """Yield the windows in the order given."""
        readers: dict[int, FrameReader] = {}
        pool = ThreadPoolExecutor(self._workers, "decode")
        ahead: deque[Future[list[Window]]] = deque()
        try:
            for job in self._jobs(wanted):
                ahead.append(pool.submit(self._decode, job, readers))
                if len(ahead) > self._workers:
                    yield from ahead.popleft().result()
            while ahead:
                yield from ahead.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)
            for reader in readers.values():
                reader.close()

    def _jobs(self, wanted: Iterable[Place]) -> Iterator[list[Place]]:
        """Runs of windows from one video. Only a segment too long for one job is split."""
        job: list[Place] = []
        for segment, index in wanted:
            if job:
                other_video = self._study.clips[job[0][0].clip].video != self._study.clips[segment.clip].video
                if other_video or len(job) + (1 if index else len(segment.starts)) > _JOB_WINDOWS:
                    yield job
                    job = []
            job.append((segment, index))
        if job:
            yield job

    def _decode(self, job: Sequence[Place], readers: dict[int, FrameReader]) -> list[Window]:
        model, clips = self._model, self._study.clips
        video = self._study.videos[clips[job[0][0].clip].video]
        reader = readers.get(threading.get_ident())
        if reader is None or reader.video is not video:
            if reader:
                reader.close()
            reader = readers[threading.get_ident()] = FrameReader(video)
        crop = Crop.centred(video.size, model.resize, model.crop)

        shown = [segment.frames(index, model.frames, model.stride) for segment, index in job]
        offsets = [clips[segment.clip].video_start - clips[segment.clip].start for segment, _ in job]
        needed = np.unique([frames + offset for frames, offset in zip(shown, offsets, strict=True)])
        resized = reader.read(needed, (crop.width, crop.height))
        pictures = {
            frame: np.ascontiguousarray(crop.cut(picture)) for frame, picture in zip(needed, resized, strict=True)
        }

        windows = []
        for (segment, index), frames, offset in zip(job, shown, offsets, strict=True):
            track = self._study.tracks[clips[segment.clip].recording]
            gaze = crop.from_picture(track.xy(model.gaze_events)[frames])
            gaze[~inside(gaze)] = np.nan
            windows.append(Window(segment, index, [pictures[frame + offset] for frame in frames], gaze))
        return windows
