"""Trains a small model in seconds, on a study whose frames fit in memory."""

import numpy as np
import torch
from torch import nn

from gazeprobe.data.geometry import Crop
from gazeprobe.data.labels import class_indices
from gazeprobe.data.study import Clip, Study
from gazeprobe.data.video import FrameReader
from gazeprobe.maps.inputs import normalise
from gazeprobe.models.model import Model
from gazeprobe.progress import working


def train_quickly(
    model: Model, study: Study, *, steps: int, batch_size: int = 16, rate: float = 5e-3, seed: int = 0
) -> None:
    """Fit ``model.net`` in place with AdamW, on random windows, crops and flips of the study's clips."""
    rng = np.random.default_rng(seed)
    clips = [_decode(study, clip, model) for clip in study.clips]
    labels = torch.from_numpy(class_indices(study.clips, model.classes))
    net = model.net.to(memory_format=torch.channels_last_3d).train()
    optimiser = torch.optim.AdamW(net.parameters(), rate, weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, rate, total_steps=steps)
    with working("Training steps", steps) as advance:
        for _ in range(steps):
            chosen = rng.choice(len(clips), batch_size, replace=len(clips) < batch_size)
            pixels = torch.from_numpy(np.stack([_random_window(clips[index], model, rng) for index in chosen]))
            loss = nn.functional.cross_entropy(net(normalise(pixels, model.mean, model.std)), labels[chosen])
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            schedule.step()
            advance(1)
    net.eval()


def _decode(study: Study, clip: Clip, model: Model) -> np.ndarray:
    video = study.videos[clip.video]
    crop = Crop.centred(video.size, model.resize, model.crop)
    with FrameReader(video) as reader:
        return np.stack(list(reader.read(clip.video_start + np.arange(clip.length), (crop.width, crop.height))))


def _random_window(pictures: np.ndarray, model: Model, rng: np.random.Generator) -> np.ndarray:
    length, height, width, _ = pictures.shape
    start, top, left = (
        rng.integers(max(room, 0) + 1) for room in (length - model.span, height - model.crop, width - model.crop)
    )
    frames = np.minimum(start + np.arange(model.frames) * model.stride, length - 1)
    return pictures[frames, top : top + model.crop, left : left + model.crop][:, :, :: rng.choice([-1, 1])]
