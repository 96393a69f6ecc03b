"""What ``--data`` takes: tells the kinds of dataset apart, and decides whether one is fit to run."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from gazeprobe.data import egtea, manifest
from gazeprobe.data.gaze import Status
from gazeprobe.data.recordings import Row, study_from_rows
from gazeprobe.data.study import Faults, Finding, Study, choose_split
from gazeprobe.data.tables import header_of
from gazeprobe.data.trackers.folders import gaze_files, kind_of, scene_videos
from gazeprobe.errors import GazeprobeError, require_count

_MISSING = ("missing_video", "missing_gaze", "unnamed_gaze")


def read_study(
    path: Path,
    *,
    split: str | None = None,
    fallback_split: str | None = None,
    gaze_offset: int = 0,
    skip_missing: bool = False,
) -> Study:
    """Read a manifest, an EGTEA Gaze+ folder or a tracker's recording. Faults of single files become findings.

    Args:
        path: The manifest or folder.
        split: The split to read; ``all`` for every clip.
        fallback_split: The split to read if none is asked for and the data has several.
        gaze_offset: For EGTEA, frames to add to a clip's frame number to reach its gaze.
        skip_missing: Drop clips whose video or gaze file is absent, instead of counting that an error.
    """
    require_count("gaze_offset", gaze_offset, -1000, 1000)
    if not path.exists():
        raise GazeprobeError(
            f"{path} does not exist. --data takes a manifest, EGTEA's folder or a tracker's recording."
        )
    if labels := path.is_dir() and egtea.annotations(path):
        study = egtea.read_egtea(path, labels, split, fallback_split, gaze_offset)
    elif gaze_offset:
        raise GazeprobeError(f"--gaze-offset is for EGTEA's frame numbers, but {path} is not an EGTEA folder.")
    elif listing := _manifest(path):
        study = manifest.read_manifest(listing, split, fallback_split)
    else:
        study = _recording(path, choose_split(path, (), split, None))
    if skip_missing:
        study = _without_missing(study)
    return replace(study, findings=study.findings + _coverage(study))


def require_runnable(study: Study, gaze: str = "needed") -> None:
    """Raise all of a study's errors as one.

    ``gaze`` is ``needed``; ``optional``, if a manifest need name none; or ``unused``, if files may also be absent.
    """
    excused = {"needed": (), "optional": ("unnamed_gaze",), "unused": ("unnamed_gaze", "missing_gaze")}[gaze]
    errors = [found for found in study.findings if found.severity == "error" and found.kind not in excused]
    if errors:
        lines = [f"{study.source} cannot be analysed as it is.", *(finding.describe() for finding in errors)]
        if all(finding.kind in _MISSING for finding in errors) and study.videos:
            lines.append("Restore the files, or pass --skip-missing to analyse the other clips.")
        raise GazeprobeError("\n".join(lines))


def _manifest(path: Path) -> Path | None:
    """The manifest that ``path`` is or holds. Any file but gaze is taken for one, and its faults are named as such."""
    if path.is_file():
        return path if header_of(path, manifest.is_header) or not kind_of(path) else None
    found = sorted(one for one in path.iterdir() if one.name.lower() in ("manifest.csv", "manifest.xlsx"))
    return found[0] if found else None


def _recording(path: Path, split: str) -> Study:
    """A tracker's folder, or a gaze file beside its video, as unlabelled clips: one for each of its videos."""
    files = gaze_files(path) if path.is_dir() else [path]
    if not files:
        raise GazeprobeError(
            f"{path} holds no manifest.csv, action_annotation (EGTEA Gaze+) or gaze file of a known tracker. "
            "For other data, list the clips in a manifest with the columns video, gaze and label."
        )
    pairs, name = [(video, gaze) for gaze in files for video in scene_videos(gaze)], path.resolve().name
    name = name if path.is_dir() else path.stem
    rows = [Row(f"{name}-{part}" if len(pairs) > 1 else name, *pair) for part, pair in enumerate(pairs, 1)]
    return study_from_rows(path, kind_of(files[0]) or "gaze table", rows, split, [], {})


def _without_missing(study: Study) -> Study:
    clips = [clip for clip in study.clips if clip.video in study.videos and study.tracks[clip.recording].has_file]
    if not clips:
        return study
    kept = {clip.name for clip in clips}
    return replace(
        study,
        clips=clips,
        tracks={clip.recording: study.tracks[clip.recording] for clip in clips},
        findings=[replace(found, severity="warning") if found.kind in _MISSING else found for found in study.findings],
        skipped=tuple(clip.name for clip in study.clips if clip.name not in kept),
    )


def _coverage(study: Study) -> list[Finding]:
    """Findings on clips that their gaze file does not reach."""
    spans = {}
    for name, track in study.tracks.items():
        if track.has_file:
            sampled = np.flatnonzero(track.status < Status.NO_SAMPLE)
            spans[name] = (sampled[0], sampled[-1] + 1) if len(sampled) else (0, 0)
    faults = Faults()
    for clip in study.clips:
        if clip.recording in spans and clip.length:
            first, stop = spans[clip.recording]
            uncovered = clip.length - max(0, min(stop, clip.stop) - max(first, clip.start))
            if uncovered == clip.length:
                faults.add("warning", "no_gaze", "clip", "with no gaze, lying outside the gaze file's span", clip.name)
            elif uncovered > 3:
                faults.add("warning", "partial_gaze", "clip", "only partly within the gaze file's span", clip.name)
    findings = faults.findings()
    if spans and not any(
        (study.tracks[clip.recording].status[clip.start : clip.stop] <= Status.OTHER_EVENT).any()
        for clip in study.clips
    ):
        message = "No frame has tracked gaze inside the picture. Check the gaze files' units, clock and confidence."
        findings.append(Finding("warning", "no_usable_gaze", message))
    return findings
