"""EGTEA Gaze+ (Li, Liu and Rehg), laid out as its archives unpack."""

import re
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from gazeprobe import limits
from gazeprobe.data.gaze import Samples, Track
from gazeprobe.data.study import Clip, Faults, Finding, Study, choose_split, read_gaze_file
from gazeprobe.data.survey import probe_videos
from gazeprobe.data.tables import read_table
from gazeprobe.data.trackers import begaze
from gazeprobe.data.video import Video
from gazeprobe.errors import GazeprobeError, counted
from gazeprobe.files import read_lines
from gazeprobe.progress import working

KIND = "EGTEA Gaze+"
RATE = 24
_SPLITS = {f"{part}{number}": f"{part}_split{number}.txt" for part in ("test", "train") for number in (1, 2, 3)}
# The F numbers give the frames. They reach about 10% beyond the milliseconds at each end.
_CLIP_NAME = re.compile(r"(?P<recording>(?P<person>\w+)-\w+-\w+)-\d+-\d+-F(?P<first>\d{1,6})-F(?P<last>\d{1,6})")


def annotations(root: Path) -> Path | None:
    """The folder of labels, if ``root`` is an EGTEA download."""
    return _first_with("action_idx.txt", root / "action_annotation", root / "action_annotation/action_annotation", root)


def _first_with(pattern: str, *folders: Path) -> Path | None:
    return next((folder for folder in folders if any(folder.glob(pattern))), None)


def read_egtea(root: Path, labels: Path, split: str | None, fallback_split: str | None, gaze_offset: int) -> Study:
    """Read one split. Frame ``i`` of a clip gets the gaze of frame ``first + i + gaze_offset`` of its recording."""
    lines = {name: read_lines(labels / file) for name, file in _SPLITS.items() if (labels / file).is_file()}
    if not lines:
        raise GazeprobeError(f"{labels} holds no split file such as test_split1.txt.")
    split = choose_split(root, lines, split, fallback_split)
    names = [_read_index(labels / f"{kind}_idx.txt") for kind in ("action", "verb", "noun")]
    video_root = _first_with("*-R*", root / "cropped_clips", root / "video_clips/cropped_clips", root / "video_clips")
    clips = {
        clip.name: clip
        for name in (lines if split == "all" else [split])
        for clip in (
            _clip(line, labels / _SPLITS[name], names, video_root or root / "cropped_clips") for line in lines[name]
        )
    }

    faults, findings = Faults(), []
    videos = probe_videos({clip.video: RATE for clip in clips.values()}, faults) if video_root else {}
    if video_root is None:
        message = f"{counted(len(clips), 'video')} not found: unpack video_clips.tar to {root / 'cropped_clips'}."
        findings.append(Finding("error", "missing_video", message))
    fitted = [_fit(clip, videos[clip.video], faults) if clip.video in videos else clip for clip in clips.values()]
    tracks = _read_tracks(root, fitted, gaze_offset, faults)
    splits = {name: len(rows) for name, rows in lines.items()}
    findings += faults.findings()
    actions = list(names[0].values())
    return Study(root, KIND, split, fitted, tracks, videos, actions, splits, findings, samples=faults.samples)


def _read_index(path: Path) -> dict[int, str]:
    """Names by id, in the order of the ids."""
    pairs = [line.rsplit(maxsplit=1) for line in read_lines(path)]
    for pair in pairs:
        if len(pair) != 2 or not pair[1].isdecimal():
            raise GazeprobeError(f"{path}: {' '.join(pair)!r} is not a name followed by an id.")
    return dict(sorted((int(number), name) for name, number in pairs))


def _clip(line: str, path: Path, names: list[dict[int, str]], video_root: Path) -> Clip:
    name, *ids = line.split()
    match = _CLIP_NAME.fullmatch(name)
    if match is None or int(match["last"]) < int(match["first"]):
        raise GazeprobeError(f"{path}: {name!r} is not a clip name like P01-R01-Pizza-1000-2000-F000022-F000050.")
    try:
        action, verb, *nouns = (names[min(place, 2)][int(number)] for place, number in enumerate(ids))
    except (KeyError, ValueError):
        raise GazeprobeError(f"{path}: {line!r} needs action, verb and noun ids from the _idx files.") from None
    first, recording = int(match["first"]), match["recording"]
    metadata = {"action": action, "verb": verb, "noun": ", ".join(nouns)}
    video = video_root / recording / f"{name}.mp4"
    if not video.exists() and video.with_suffix("").is_dir():  # its frames, extracted
        video = video.with_suffix("")
    return Clip(name, recording, first, int(match["last"]) - first + 1, video, 0, action, match["person"], metadata)


def _fit(clip: Clip, video: Video, faults: Faults) -> Clip:
    """Give the clip its video's true length, refusing a video whose frames cannot be those that its name gives."""
    if (len(video) > 1 and abs(video.rate / RATE - 1) > 0.01) or abs(len(video) - clip.length) > 2 + clip.length // 50:
        faults.add(
            "error",
            "reencoded_video",
            "video",
            "cut or timed differently from the download, so gaze would land on the wrong frames",
            f"{video.path}: {len(video)} frames at {video.rate:.4g} a second, not {clip.length} at {RATE}",
        )
        return clip
    return replace(clip, length=len(video))


def _read_tracks(root: Path, clips: list[Clip], gaze_offset: int, faults: Faults) -> dict[str, Track]:
    folder = _first_with("*-R*.txt", root / "gaze_data/gaze_data", root / "gaze_data", root)
    folder = folder or root / "gaze_data/gaze_data"
    ends: dict[str, int] = {}
    for clip in clips:
        ends[clip.recording] = max(ends.get(clip.recording, 0), clip.stop)
    tracks = {}
    with working("Reading gaze", len(ends)) as advance:
        for recording, end in sorted(ends.items()):
            renamed = folder / f"{recording}-GazeData.txt"
            path = renamed if renamed.is_file() else folder / f"{recording}.txt"
            if samples := read_gaze_file(path, partial(_read_samples, path), faults):
                frame = np.where(samples.frame >= 0, samples.frame - gaze_offset, -1)
                length = max(end, frame[frame < limits.RECORDING_FRAMES].max(initial=0) + 1)
                tracks[recording] = Track.from_samples(replace(samples, frame=frame), np.arange(length) / RATE)
            else:
                tracks[recording] = Track.absent(np.arange(end) / RATE)
            advance(1)
    return tracks


def _read_samples(path: Path) -> Samples:
    return begaze.at_rate(read_table(path, is_header=begaze.is_header, needs=begaze.NEEDS, keep=begaze.COLUMNS), RATE)
