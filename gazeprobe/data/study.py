"""The clips, recordings and findings that every dataset reader returns."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

import numpy as np

from gazeprobe.data.gaze import REASONS, Samples, Track
from gazeprobe.data.video import FrameReader, Video, probe
from gazeprobe.errors import GazeprobeError, counted
from gazeprobe.progress import working

Done = TypeVar("Done")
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


def probe_videos(rates: Mapping[Path, float | None], faults: Faults) -> dict[Path, Video]:
    """Index every video that can be read, and note each that cannot. A rate matters for a folder of frames."""
    present = []
    for path in rates:
        if path.exists():
            present.append(path)
        else:
            faults.add("error", "missing_video", "video", "not found", path)
    return _each_video("Indexing videos", present, lambda path: probe(path, rates[path]), faults)


def damaged_videos(study: Study) -> list[Finding]:
    """Decode every frame that a clip shows, and name each video in which that fails."""
    wanted, faults = defaultdict(list), Faults()
    for clip in study.clips:
        if clip.video in study.videos:
            wanted[clip.video].append(clip.video_start + np.arange(clip.length))

    def decode(path: Path) -> int:
        with FrameReader(study.videos[path]) as reader:
            return sum(1 for _ in reader.read(np.unique(np.concatenate(wanted[path])), (16, 16)))

    _each_video("Decoding videos", list(wanted), decode, faults)
    return faults.findings()


def _each_video(task: str, paths: list[Path], work: Callable[[Path], Done], faults: Faults) -> dict[Path, Done]:
    done, pool = {}, ThreadPoolExecutor(min(processors(), 8))
    try:
        with working(task, len(paths)) as advance:
            for path, future in [(path, pool.submit(work, path)) for path in paths]:
                try:
                    done[path] = future.result()
                except GazeprobeError as error:
                    faults.add("error", "unreadable_video", "video", "cannot be read", error)
                advance(1)
    finally:
        pool.shutdown(cancel_futures=True)
    return done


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
