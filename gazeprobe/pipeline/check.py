"""``gazeprobe check``: what is there, missing or suspicious. Needs no model."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from gazeprobe import choices
from gazeprobe.data.gaze import REASONS, Status
from gazeprobe.data.sources import read_study
from gazeprobe.data.study import Finding
from gazeprobe.data.survey import damaged_videos
from gazeprobe.display import tables, text
from gazeprobe.errors import counted, require_choice
from gazeprobe.files import PathLike
from gazeprobe.pipeline.request import find_data

_LISTED = 100


@dataclass(frozen=True, repr=False, eq=False)
class Check(text.Result):
    """The result of ``check``.

    Attributes:
        clips: A row for each clip: its label and participant, whether its files are there, and its frames.
        frames: The number of frames in ``total``, with ``usable`` gaze, and without for each reason.
        samples: The same for the samples in the gaze files, which need no video to be counted.
        problems: What is missing or suspicious.
        facts: The data's kind, split, numbers of classes and participants, and median usable gaze.
    """

    clips: pd.DataFrame
    frames: pd.Series
    samples: pd.Series
    problems: list[Finding]
    facts: dict[str, Any]

    @property
    def ok(self) -> bool:
        """Whether an analysis could run on the data as it is."""
        return all(problem.severity != "error" for problem in self.problems)

    def document(self) -> text.Document:
        """The tables and findings of the formats that people read."""
        facts = self.facts
        names = ("clips", "classes", "participants", "recordings", "clips_with_video", "clips_with_gaze_file")
        rows = [[name.replace("_", " "), f"{facts[name]:,}"] for name in (*names, "frames_with_gaze_file")]
        rows += [[f"clips in split {name}", f"{count:,}"] for name, count in facts["splits"].items()]
        parts: list[text.Table | str | list[str]] = [
            f"Check of {facts['data']} ({facts['kind']}{', split ' + facts['split'] if facts['split'] else ''})",
            text.Table(["Data", "Count"], rows),
            tables.frames_table(self.samples.to_dict(), "Gaze samples"),
            tables.frames_table(self.frames.to_dict()),
        ]
        if self.frames["usable"]:
            parts.append("Median usable gaze: ({:.3f}, {:.3f}) of width and height.".format(*facts["median_gaze"]))
        for problem in self.problems:
            rest = len(problem.items) - _LISTED
            items = [*problem.items[:_LISTED], *[f"and {rest:,} more; --format json lists all"] * (rest > 0)]
            parts += [f"{problem.severity.capitalize()}: {problem.message}", items]
        errors = sum(problem.severity == "error" for problem in self.problems)
        return [*parts, "Ready to analyse." if self.ok else f"A run would fail: {counted(errors, 'error')}."]

    def to_frame(self) -> pd.DataFrame:
        """A row for each clip."""
        return self.clips

    def to_dict(self) -> dict[str, Any]:
        """The JSON format, as plain values."""
        problems = [asdict(problem) for problem in self.problems]
        counts = {"frames": self.frames.to_dict(), "samples": self.samples.to_dict()}
        return text.with_nulls({"ok": self.ok, **self.facts, **counts, "problems": problems})


def check(
    data: PathLike | None = None,
    *,
    split: str | None = None,
    events: str = "fixations",
    gaze_offset: int = 0,
    skip_missing: bool = False,
    decode: bool = False,
) -> Check:
    """Count a dataset's clips, frames and usable gaze, and list its problems.

    Args:
        data: A manifest, an EGTEA Gaze+ folder or a tracker's recording. By default ``GAZEPROBE_DATA``.
        split: The split to check. By default every clip.
        events: ``fixations``, or ``all`` to count saccades as usable.
        gaze_offset: For EGTEA, frames added to a clip's frame number to reach its gaze.
        skip_missing: Check the clips that an analysis with this option would keep.
        decode: Also decode every frame of every clip, to find damage that a file's index does not show.
    """
    require_choice("events", events, choices.EVENTS)
    study = read_study(
        find_data(data), split=split, fallback_split="all", gaze_offset=gaze_offset, skip_missing=skip_missing
    )
    counts, points, rows = np.zeros(len(REASONS), dtype=int), [], []
    for clip in study.clips:
        track, own = study.tracks[clip.recording], slice(clip.start, clip.stop)
        status = track.statuses(events, own)
        counts += np.bincount(status, minlength=len(REASONS))
        points.append(track.xy(events)[own][status == Status.USABLE])
        files = (clip.video in study.videos, track.has_file)
        rows.append((clip.name, clip.label, clip.participant, *files, clip.length, len(points[-1])))
    columns = ["clip", "label", "participant", "has_video", "has_gaze_file", "frames", "usable"]
    clips, gaze = pd.DataFrame(rows, columns=columns), np.concatenate(points)
    facts = {
        "data": str(study.source),
        "kind": study.kind,
        "split": study.split,
        "splits": study.splits,
        "clips": len(clips),
        "classes": len(study.labels),
        "participants": len(set(clips["participant"]) - {""}),
        "recordings": len(study.tracks),
        "clips_with_video": int(clips["has_video"].sum()),
        "clips_with_gaze_file": int(clips["has_gaze_file"].sum()),
        "frames_with_gaze_file": int(counts.sum() - counts[Status.NO_GAZE_FILE]),
        "median_gaze": np.median(gaze, axis=0).tolist() if len(gaze) else None,
    }
    frames = pd.Series({"total": counts.sum(), **dict(zip(REASONS, counts, strict=True))})
    samples = {name: study.samples[name] for name in REASONS[: Status.NO_SAMPLE]}
    for name in ("saccade", "other_event") if events == "all" else ():
        samples |= {"usable": samples["usable"] + samples[name], name: 0}
    problems = study.findings + (damaged_videos(study) if decode else [])
    return Check(clips, frames, pd.Series({"total": study.samples.total(), **samples}), problems, facts)
