"""Digests that tell whether stored work answers the present request."""

import hashlib
import json

from gazeprobe.data.study import Study


def digest(*values: object) -> str:
    """SHA-256 of plain values."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()


def digest_study(study: Study) -> str:
    """Covers the clips with their ranges, labels and columns, the gaze, and each video's size and modification time."""
    gaze = hashlib.sha256()
    for track in study.tracks.values():
        for array in (track.time, track.status, track.fixation_xy, track.any_xy):
            gaze.update(array.tobytes())
    clips = [vars(clip) | {"video": [clip.video.name, *study.videos[clip.video].stamp]} for clip in study.clips]
    labelled = [track.labels_fixations for track in study.tracks.values()]
    return digest(clips, gaze.hexdigest(), labelled, study.split, study.skipped)
