"""Training's windows. Sample number ``i`` depends on the seed and ``i`` alone, so a resumed run sees the same ones."""

from collections.abc import Generator, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from PIL import Image

from gazeprobe.choices import INPUT_CHANNELS
from gazeprobe.data.flow import Flow
from gazeprobe.data.geometry import Crop
from gazeprobe.data.labels import class_indices
from gazeprobe.data.pictures import Pictures, Reading, Sample
from gazeprobe.data.study import Study
from gazeprobe.data.windows import window_frames
from gazeprobe.models.model import Model
from gazeprobe.training.recipe import Augment

# A study whose resized frames take no more than this is decoded once, and kept.
_MEMORY_BYTES = 1024**3
_LUMA = np.array([0.299, 0.587, 0.114])


@dataclass(frozen=True)
class Labelled(Sample):
    """A sample with its class."""

    label: int


class Samples:
    """Windows of a study's clips: shuffled and augmented or, without ``augment``, each clip's middle one in order."""

    def __init__(self, study: Study, model: Model, flow: Flow | None, augment: Augment | None, seed: int) -> None:
        self._study, self._model, self._augment, self._seed = study, model, augment, seed
        self._pictures = Pictures(rgb="rgb" in model.inputs, flow=flow)
        self._labels = class_indices(study.clips, model.classes)
        self._crops = [Crop.centred(study.videos[clip.video].size, model.resize, model.crop) for clip in study.clips]
        channels = sum(INPUT_CHANNELS[name] for name in model.inputs if name != "gaze")
        pixels = sum(
            clip.length * crop.width * crop.height for clip, crop in zip(study.clips, self._crops, strict=True)
        )
        self._kept: dict[int, dict[str, np.ndarray]] | None = {} if pixels * channels <= _MEMORY_BYTES else None

    def __len__(self) -> int:
        return len(self._study.clips)

    def read(self, numbers: Iterable[int], workers: int, ahead: int) -> Generator[Labelled, None, None]:
        """Yield these samples, preparing up to ``ahead`` more meanwhile."""
        return self._pictures.map(self._sample, numbers, workers, ahead)

    def _sample(self, number: int, read: Reading) -> Labelled:
        model, augment = self._model, self._augment
        epoch, place = divmod(number, len(self))
        index = int(_order(self._seed, epoch, len(self))[place]) if augment else place
        clip, crop, rng = self._study.clips[index], self._crops[index], np.random.default_rng([self._seed, 1, number])
        room = max(clip.length - model.span, 0)
        frames = window_frames(
            int(rng.integers(room + 1)) if augment else room // 2, clip.length, model.frames, model.stride
        )
        if augment and augment.crop:
            left, top = rng.integers([crop.width - crop.side + 1, crop.height - crop.side + 1]).tolist()
            crop = replace(crop, left=left, top=top)

        pictures = {
            name: np.stack([crop.cut(one) for one in resized])
            for name, resized in self._resized(index, frames, read).items()
        }
        gaze = crop.from_picture(self._study.tracks[clip.recording].xy(model.gaze_events)[clip.start + frames])
        if augment and augment.flip and rng.random() < 0.5:
            pictures = {name: _mirrored(video) for name, video in pictures.items()}
            gaze[:, 0] = 1 - gaze[:, 0]
            if "flow" in pictures and augment.flip_negates_flow:
                pictures["flow"][..., 0] = 255 - pictures["flow"][..., 0]
        if augment and augment.jitter and "rgb" in pictures:
            pictures["rgb"] = _jittered(pictures["rgb"], *rng.uniform(1 - augment.jitter, 1 + augment.jitter, 3))
        return Labelled(dict(pictures), gaze, int(self._labels[index]))

    def _resized(self, index: int, frames: np.ndarray, read: Reading) -> dict[str, Sequence[np.ndarray]]:
        clip = self._study.clips[index]
        video, crop = self._study.videos[clip.video], self._crops[index]
        if self._kept is None:
            needed, places = np.unique(clip.video_start + frames, return_inverse=True)
            found = {name: list(resized) for name, resized in read(video, needed.tolist(), crop).items()}
            return {name: [resized[place] for place in places] for name, resized in found.items()}
        if index not in self._kept:
            whole = read(video, range(clip.video_start, clip.video_start + clip.length), crop)
            self._kept[index] = {name: np.stack(list(resized)) for name, resized in whole.items()}
        return {name: [resized[frame] for frame in frames] for name, resized in self._kept[index].items()}


@lru_cache(maxsize=4)
def _order(seed: int, epoch: int, clips: int) -> np.ndarray:
    return np.random.default_rng([seed, 0, epoch]).permutation(clips)


def _mirrored(video: np.ndarray) -> np.ndarray:
    return video.take(np.arange(video.shape[2])[::-1], axis=2)


def _jittered(video: np.ndarray, brightness: float, contrast: float, saturation: float) -> np.ndarray:
    """Scale all three by these factors, alike in every frame, as one matrix on the colours."""
    matrix = brightness * contrast * (saturation * np.eye(3) + (1 - saturation) * _LUMA)
    offset = brightness * (1 - contrast) * (video[:, ::8, ::8].mean(axis=(0, 1, 2)) @ _LUMA)
    strip = Image.fromarray(video.reshape(-1, *video.shape[2:]))
    return np.asarray(strip.convert("RGB", tuple(np.c_[matrix, [offset] * 3].flat))).reshape(video.shape)
