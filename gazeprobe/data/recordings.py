"""Opens the videos and gaze files that a manifest's rows, or a tracker's folder, name."""

from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

from gazeprobe.data.gaze import MAX_GAP_SECONDS, Track
from gazeprobe.data.study import UNKNOWN_RATE, Clip, Faults, Study, read_gaze_file
from gazeprobe.data.survey import probe_videos
from gazeprobe.data.trackers import read_gaze
from gazeprobe.data.video import Video
from gazeprobe.progress import working

# Times are often written to the millisecond; one that names a frame must not miss it by its rounding.
_ROUNDING_SECONDS = 0.000501


@dataclass(frozen=True)
class Row:
    """One clip, before its files are opened. ``start`` and ``end`` are seconds, or NaN for the video's own.

    ``fps`` is the rate of a folder of frames.
    """

    name: str
    video: Path
    gaze: Path | None
    start: float = np.nan
    end: float = np.nan
    label: str = ""
    participant: str = ""
    metadata: dict[str, str] = field(default_factory=dict)
    fps: float | None = None


def study_from_rows(
    source: Path, kind: str, rows: list[Row], split: str, labels: list[str], splits: dict[str, int]
) -> Study:
    """Open the files that rows name. Rows with the same video and gaze share a recording."""
    faults = Faults()
    videos = probe_videos({row.video: row.fps for row in rows}, faults)
    recordings: dict[tuple[Path, Path | None], str] = {}
    for row in rows:
        recordings.setdefault((row.video, row.gaze), f"{len(recordings)}:{row.video.stem}")

    tracks, lengths = {}, {}
    with working("Reading gaze", len(recordings)) as advance:
        for (video_path, gaze), name in recordings.items():
            video = videos.get(video_path)
            samples = None
            if gaze is None:
                faults.add("error", "unnamed_gaze", "video", "with no gaze file in the manifest", video_path)
            else:
                samples = read_gaze_file(gaze, partial(read_gaze, gaze, video), faults)
            listed = samples.frame_times if samples else None  # lets `check` count frames whose video is missing
            time = video.time if video else np.empty(0) if listed is None else listed
            lengths[name], time = len(time), time if len(time) else np.zeros(1)  # an empty track could say nothing
            tracks[name] = Track.from_samples(samples, time) if samples else Track.absent(time)
            advance(1)

    clips = []
    for row in rows:
        recording, whole = recordings[row.video, row.gaze], np.isnan([row.start, row.end]).all()
        start, stop = 0, lengths[recording] if whole else 0
        if row.video in videos and not whole:
            start, stop = _frame_range(row, videos[row.video], faults)
        clips.append(
            Clip(row.name, recording, start, stop - start, row.video, start, row.label, row.participant, row.metadata)
        )
    for video in videos.values():
        if len(clips) == 1:
            video.require_rate("a lone recording's chance level")
        if not video.has_rate:
            phrase = "of frames with no fps in the manifest, so nothing can be measured in seconds"
            faults.add("warning", UNKNOWN_RATE, "folder", phrase, video.path)
    return Study(source, kind, split, clips, tracks, videos, labels, splits, faults.findings(), samples=faults.samples)


def _frame_range(row: Row, video: Video, faults: Faults) -> tuple[int, int]:
    video.require_rate("start and end")
    begin, end = np.nan_to_num(row.start), video.seconds if np.isnan(row.end) else row.end
    start, stop = np.searchsorted(video.time, np.array([begin, end]) - _ROUNDING_SECONDS).tolist()
    if stop <= start or end > video.seconds + MAX_GAP_SECONDS:
        faults.add(
            "error",
            "bad_range",
            "clip",
            "with no frame, or past the video's end (start and end are seconds)",
            f"{row.name}: {begin:g} to {end:g} s of {video.path}, which lasts {video.seconds:.2f} s",
        )
    return start, max(start, stop)
