"""Merges a run's shards, with its clips, gaze and geometry, into one results file."""

import json
from collections.abc import Sequence
from dataclasses import asdict, astuple
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from gazeprobe.data.geometry import Crop
from gazeprobe.data.labels import class_indices
from gazeprobe.data.study import Study
from gazeprobe.data.windows import Segment
from gazeprobe.files import relative_to_file, replacing
from gazeprobe.store import layout
from gazeprobe.store.output import writing
from gazeprobe.store.shards import Shards


def write_results(
    path: Path, fingerprint: str, study: Study, model: dict[str, Any], segments: Sequence[Segment], shards: Shards
) -> None:
    """Write the file under a scratch name, then rename it into place. ``model`` is ``Model.settings()``."""
    data = {
        "source": str(study.source.resolve()),
        "kind": study.kind,
        "split": study.split,
        "skipped_clips": study.skipped,
        "findings": [asdict(finding) for finding in study.findings],
    }
    with replacing(path, shards.scratch()) as scratch, writing(scratch) as file:
        file.attrs.update(
            format=layout.FORMAT,
            format_version=layout.VERSION,
            fingerprint=fingerprint,
            model=json.dumps({name: value for name, value in model.items() if name != "classes"}),
            data=json.dumps(data),
            provenance=json.dumps(shards.provenance()),
        )
        layout.create(file, "classes", model["classes"])
        _write_clips(file, path, study, model)
        _write_gaze(file, study)
        _write_windows(file, segments, model, shards)


def _write_clips(file: h5py.File, path: Path, study: Study, model: dict[str, Any]) -> None:
    clips = study.clips
    videos = [study.videos[clip.video] for clip in clips]
    recordings = {name: index for index, name in enumerate(study.tracks)}
    places = {video: (str(video.resolve()), relative_to_file(video, path)) for video in study.videos}
    own = ("name", "start", "length", "video_start", "label", "participant")
    columns = {name: [getattr(clip, name) for clip in clips] for name in own} | {
        "recording": [recordings[clip.recording] for clip in clips],
        "video": [places[clip.video][0] for clip in clips],
        "video_relative": [places[clip.video][1] for clip in clips],
        "video_bytes": [video.stamp[0] for video in videos],
        "picture": [video.size for video in videos],
        "crop": [astuple(Crop.centred(video.size, model["resize"], model["crop"])) for video in videos],
        "true_class": class_indices(clips, model["classes"]),
        "metadata": [json.dumps(clip.metadata) for clip in clips],
    }
    for name, values in columns.items():
        layout.create(file, f"clips/{name}", values)


def _write_gaze(file: h5py.File, study: Study) -> None:
    tracks = list(study.tracks.values())
    frames = np.array([len(track.time) for track in tracks])
    layout.create(file, "recordings/name", list(study.tracks))
    layout.create(file, "recordings/first_row", frames.cumsum() - frames)
    layout.create(file, "recordings/frames", frames)
    layout.create(file, "recordings/labels_fixations", [track.labels_fixations for track in tracks])
    for name in ("time", "status", "fixation_xy", "any_xy"):
        layout.create(file, f"gaze/{name}", np.concatenate([getattr(track, name) for track in tracks]))


def _write_windows(file: h5py.File, segments: Sequence[Segment], model: dict[str, Any], shards: Shards) -> None:
    for name in ("clip", "start", "stop"):
        layout.create(file, f"segments/{name}", [getattr(segment, name) for segment in segments])
    windows = [
        (index, segment, window) for index, segment in enumerate(segments) for window in range(len(segment.starts))
    ]
    layout.create(file, "windows/segment", [index for index, _, _ in windows])
    layout.create(file, "windows/weight", [segment.weights[window] for _, segment, window in windows])
    frames = [segment.frames(window, model["frames"], model["stride"]) for _, segment, window in windows]
    layout.create(file, "windows/frames", np.array(frames, dtype=np.int32))

    shards.merge(
        "arrays",
        lambda name, shape, _: layout.create(file, f"windows/{name}", shape=(len(windows), *shape), dtype=np.float32),
    )
    predicted = shards.predicted()
    layout.create(file, "segments/predicted_class", [predicted[segment.first_window] for segment in segments])
