"""Digests that tell whether stored work answers the present request."""

import hashlib
import json
from pathlib import Path

from gazeprobe.data.study import Clip, Study


def digest(*values: object) -> str:
    """SHA-256 of plain values."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()


def digest_file(path: Path) -> str:
    """SHA-256 of a file."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def digest_study(study: Study) -> str:
    """Covers the clips with their ranges, labels and columns, the gaze, and each video's size and modification time."""
    gaze = hashlib.sha256()
    for track in study.tracks.values():
        for array in (track.time, track.status, track.fixation_xy, track.any_xy):
            gaze.update(array.tobytes())
    clips = [vars(clip) | {"video": [clip.video.name, *study.videos[clip.video].stamp]} for clip in study.clips]
    labelled = [track.labels_fixations for track in study.tracks.values()]
    return digest(clips, gaze.hexdigest(), labelled, study.split, study.skipped)


def clip_key(study: Study, clip: Clip) -> str:
    """A short digest by which the same frames of the same video are known again, wherever the file has moved."""
    return digest(clip.video.name, study.videos[clip.video].stamp[0], clip.video_start, clip.length)[:12]
