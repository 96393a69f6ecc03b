"""The clips, recordings and findings that every dataset reader returns."""

import os
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from gazeprobe.data.gaze import REASONS, Samples, Track
from gazeprobe.data.video import Video
from gazeprobe.errors import GazeprobeError, counted

# The kind of finding by which a run knows that its times are not seconds.
UNKNOWN_RATE = "unknown_rate"


@dataclass(frozen=True)
class Clip:
    """A range of a recording's frames, and where its pictures are.

    Attributes:
        name: Unique within the study.
        recording: The key of its gaze track.
        start: Its first frame, counted in the recording.
        length: Its number of frames.
        video: The file that holds its pictures.
        video_start: Its first frame, counted in that file.
        label: The class as the data names it; empty for none.
        participant: Empty for none named.
        metadata: Any further columns.
    """

    name: str
    recording: str
    start: int
    length: int
    video: Path
    video_start: int
    label: str = ""
    participant: str = ""
    metadata: dict[str, str] = field(default_factory=dict)

    @property
    def stop(self) -> int:
        """The recording's frame after the clip's last."""
        return self.start + self.length

    def overlaps(self, other: "Clip") -> bool:
        """Whether the two share a frame of one recording."""
        return self.recording == other.recording and self.start < other.stop and other.start < self.stop


@dataclass(frozen=True)
class Finding:
    """Something missing or suspicious. An ``error`` stops a run; a ``warning`` does not."""

    severity: str
    kind: str
    message: str
    items: tuple[str, ...] = ()

    def describe(self, most: int = 50) -> str:
        """The message, and under it the files or clips concerned."""
        lines = [self.message, *(f"  {item}" for item in self.items[:most])]
        if len(self.items) > most:
            lines.append(f"  and {len(self.items) - most:,} more; `gazeprobe check` lists all")
        return "\n".join(lines)


@dataclass(frozen=True)
class Study:
    """One split of a dataset.

    Attributes:
        source: The folder or manifest.
        kind: Its format, in words.
        split: The split chosen; empty if the data has none.
        clips: The split's clips, also those whose files are missing.
        tracks: The whole gaze track of each recording that the clips come from.
        videos: The videos that could be read.
        labels: The dataset's labels, over all splits.
        splits: The number of clips in each of the dataset's splits.
        findings: What is missing or suspicious.
        skipped: The clips dropped on request because a file is missing.
        samples: The number of samples in the gaze files, by their status.
    """

    source: Path
    kind: str
    split: str
    clips: list[Clip]
    tracks: dict[str, Track]
    videos: dict[Path, Video]
    labels: list[str]
    splits: dict[str, int]
    findings: list[Finding]
    skipped: tuple[str, ...] = ()
    samples: Counter[str] = field(default_factory=Counter)


class Faults:
    """Gathers a dataset's faults by kind, so that users learn of them all at once; and counts its gaze ``samples``."""

    def __init__(self) -> None:
        self.samples: Counter[str] = Counter()
        self._items: dict[tuple[str, str, str, str], list[str]] = {}

    def add(self, severity: str, kind: str, noun: str, phrase: str, item: object) -> None:
        """Note one item. The finding will read "3 ``noun``s ``phrase``"."""
        self._items.setdefault((severity, kind, noun, phrase), []).append(str(item))

    def findings(self) -> list[Finding]:
        """One finding for each kind of fault."""
        return [
            Finding(severity, kind, f"{counted(len(items), noun)} {phrase}:", tuple(items))
            for (severity, kind, noun, phrase), items in self._items.items()
        ]


def processors() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def choose_split(source: Path, splits: Iterable[str], asked: str | None, fallback: str | None) -> str:
    """The split to read: the one asked for, the only one, or the fallback. ``all`` takes every clip."""
    known = {name.casefold(): name for name in splits}
    if asked is None and len(known) <= 1:
        return next(iter(known.values()), "")
    wanted = asked or fallback or ""
    if wanted.casefold() in known:
        return known[wanted.casefold()]
    if wanted.casefold() == "all":
        return "all"
    if not known:
        raise GazeprobeError(f"{source} has no splits. Leave out --split.")
    cause = f"has no split {wanted!r}" if wanted else "has several splits"
    raise GazeprobeError(f"{source} {cause}. Pass --split with one of: {', '.join(known.values())}, all.")


def read_gaze_file(path: Path, read: Callable[[], Samples], faults: Faults) -> Samples | None:
    """Call ``read`` for a gaze file's samples, noting its faults."""
    if not path.is_file():
        faults.add("error", "missing_gaze", "gaze file", "not found", path)
        return None
    try:
        samples = read()
    except GazeprobeError as error:
        faults.add("error", "unreadable_gaze", "gaze file", "cannot be used", error)
        return None
    for warning in samples.warnings:
        faults.add("warning", "suspicious_gaze", "doubt", "about gaze files", warning)
    faults.samples.update(dict(zip(REASONS, np.bincount(samples.status).tolist(), strict=False)))
    return samples
