"""Decodes windows in worker threads, a bounded way ahead of the model."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass

import numpy as np

from gazeprobe.data.flow import Flow
from gazeprobe.data.geometry import Crop
from gazeprobe.data.pictures import Pictures, Reading, Sample
from gazeprobe.data.study import Study
from gazeprobe.data.windows import Segment
from gazeprobe.models.model import Model

# A job is decoded in one sweep. This bounds its memory, and exceeds the paper's ten windows a clip.
_JOB_WINDOWS = 16

Place = tuple[Segment, int]


@dataclass(frozen=True)
class Window(Sample):
    """A segment's window number ``index``. Overlapping windows share their pictures."""

    segment: Segment
    index: int


def places(segments: Iterable[Segment]) -> Iterator[Place]:
    """Every window of these segments."""
    return ((segment, index) for segment in segments for index in range(len(segment.starts)))


class Feed:
    """The windows of a study, as one model wants them."""

    def __init__(self, study: Study, model: Model, flow: Flow | None, workers: int) -> None:
        self._study, self._model, self._workers = study, model, workers
        self._pictures = Pictures(rgb="rgb" in model.inputs, flow=flow)

    def windows(self, wanted: Iterable[Place]) -> Generator[Window, None, None]:
        """Yield the windows in the order given."""
        with closing(self._pictures.map(self._decode, self._jobs(wanted), self._workers, self._workers)) as jobs:
            for windows in jobs:
                yield from windows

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

    def _decode(self, job: Sequence[Place], read: Reading) -> list[Window]:
        model, clips = self._model, self._study.clips
        video = self._study.videos[clips[job[0][0].clip].video]
        crop = Crop.centred(video.size, model.resize, model.crop)
        shown = [segment.frames(index, model.frames, model.stride) for segment, index in job]
        offsets = [clips[segment.clip].video_start - clips[segment.clip].start for segment, _ in job]
        needed = np.unique([frames + offset for frames, offset in zip(shown, offsets, strict=True)]).tolist()
        cut = {
            name: {
                frame: np.ascontiguousarray(crop.cut(picture)) for frame, picture in zip(needed, resized, strict=True)
            }
            for name, resized in read(video, needed, crop).items()
        }
        windows = []
        for (segment, index), frames, offset in zip(job, shown, offsets, strict=True):
            gaze = crop.from_picture(self._study.tracks[clips[segment.clip].recording].xy(model.gaze_events)[frames])
            windows.append(
                Window({name: [cut[name][frame + offset] for frame in frames] for name in cut}, gaze, segment, index)
            )
        return windows
