"""Finds the model and reads the data, refusing all that can be refused before torch is imported."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from gazeprobe.data.labels import check_classes, read_classes
from gazeprobe.data.sources import read_study, require_runnable
from gazeprobe.data.study import Finding, Study
from gazeprobe.errors import GazeprobeError, counted
from gazeprobe.files import CACHE, require_writable
from gazeprobe.models.loading import ModelSource, find_model
from gazeprobe.pipeline.request import Needs, Request, find_data
from gazeprobe.progress import say
from gazeprobe.store.fingerprint import clip_key
from gazeprobe.store.reading import stored_fingerprint


@dataclass(frozen=True)
class Prepared:
    """A request that is fit to run, with its data, its model's source, and the classes to give that model."""

    request: Request
    needs: Needs
    source: ModelSource
    study: Study
    classes: Sequence[str] | None
    out: Path | None
    overwrite: bool


def prepare(request: Request, needs: Needs, out: Path | None, overwrite: bool) -> Prepared:
    """Check the output, the model's name, the data and, where the classes are known, the labels."""
    require_output(out, overwrite)
    source = find_model(request.model)
    classes = request.classes
    if isinstance(classes, str | os.PathLike):
        classes = read_classes(Path(classes).expanduser())
    elif classes is not None:
        check_classes(classes, "classes")

    study = checked_study(request, needs, source)
    if source.zero_shot and classes is None and not all(map(str.isdecimal, study.labels)):
        classes = study.labels
    needs.check(study, classes or source.classes, source.about.model["inputs"] if source.about else None, source.name)
    return Prepared(request, needs, source, study, classes, out, overwrite)


def require_output(out: Path | None, overwrite: bool) -> None:
    """Refuse a results file that cannot be written, or would replace another kind of file."""
    if out is not None:
        if out.suffix.lower() not in (".h5", ".hdf5") or out.is_dir():
            raise GazeprobeError(
                f"--out names the results file, which ends in .h5; got {out}. Tables go to standard output."
            )
        if out.exists() and not overwrite and stored_fingerprint(out) is None:
            raise GazeprobeError(f"{out} exists, and is not a results file. Choose another name, or pass --overwrite.")
    require_writable(CACHE if out is None else out.parent)


def checked_study(request: Request, needs: Needs, source: ModelSource | None = None) -> Study:
    """The request's data, fit to run, with its warnings said."""
    about = source and source.about
    study = read_study(
        find_data(request.data, source),
        split=request.split,
        fallback_split=about.test_split if about else None,
        gaze_offset=request.gaze_offset,
        skip_missing=request.skip_missing,
    )
    require_runnable(study, needs.gaze)
    if source and about:
        study = _note_training_clips(study, about.training, source.name)
        if request.split is None and len(study.splits) > 1:
            say(f"Split: {study.split}, as recorded in {source.name}")
    for finding in study.findings:
        if finding.severity == "warning":
            say(f"Warning: {finding.describe(most=3)}")
    if study.skipped:
        say(f"Leaving out {counted(len(study.skipped), 'clip')} whose video or gaze is missing.")
    return study


def _note_training_clips(study: Study, training: dict[str, Any], name: str) -> Study:
    """Refuse a split that passes for a test but holds clips that the model was trained on; note any other that does."""
    trained = set(training.get("clips", ()))
    seen = sum(clip_key(study, clip) in trained for clip in study.clips)
    if not seen:
        return study
    message = f"{name} was trained on {seen:,} of these {counted(len(study.clips), 'clip')}"
    if study.split not in ("", "all", training["split"]):
        raise GazeprobeError(f"{message}, so split {study.split} does not test it. Test it on its own split.")
    finding = Finding("warning", "trained_on", f"{message}: the figures are not those of a test.")
    return replace(study, findings=[*study.findings, finding])
