"""What ``--data`` takes: tells the kinds of dataset apart, and decides whether one is fit to run."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from gazeprobe.data import egtea, pupil_player
from gazeprobe.data.gaze import Status
from gazeprobe.data.manifest import Row, read_manifest, study_from_rows
from gazeprobe.data.study import Faults, Finding, Study, choose_split
from gazeprobe.errors import GazeprobeError, require_count, some

_MISSING = ("missing_video", "missing_gaze", "unnamed_gaze")


def read_study(
    path: Path,
    *,
    split: str | None = None,
    fallback_split: str | None = None,
    gaze_offset: int = 0,
    skip_missing: bool = False,
) -> Study:
    """Read a manifest, an EGTEA Gaze+ folder or a Pupil Player export. Faults of single files become findings.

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
            f"{path} does not exist. --data takes a manifest, EGTEA's folder or a Pupil Player export."
        )
    if labels := path.is_dir() and egtea.annotations(path):
        study = egtea.read_egtea(path, labels, split, fallback_split, gaze_offset)
    elif gaze_offset:
        raise GazeprobeError(f"--gaze-offset is for EGTEA's frame numbers, but {path} is not an EGTEA folder.")
    elif path.is_file() or (path / "manifest.csv").is_file():
        study = read_manifest(path if path.is_file() else path / "manifest.csv", split, fallback_split)
    else:
        folder = _pupil_export(path)
        row = Row(path.resolve().name, folder / pupil_player.VIDEO_FILE, folder / pupil_player.GAZE_FILE)
        study = study_from_rows(path, "Pupil Player export", [row], choose_split(path, (), split, None), [], {})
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


def _pupil_export(folder: Path) -> Path:
    """The export that ``folder`` is, or the only one that it holds."""
    if (folder / pupil_player.GAZE_FILE).is_file():
        return folder
    exports = sorted(path.parent for path in folder.glob(f"exports/*/{pupil_player.GAZE_FILE}"))
    if len(exports) > 1:
        raise GazeprobeError(f"{folder} holds several exports. Name one: {some(exports)}.")
    if not exports:
        raise GazeprobeError(
            f"{folder} holds no manifest.csv, action_annotation (EGTEA Gaze+) or {pupil_player.GAZE_FILE} "
            "(Pupil Player). For other data, list the clips in a manifest with the columns video, gaze and label."
        )
    return exports[0]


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
