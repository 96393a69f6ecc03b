"""Reads a results file."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from gazeprobe.data.gaze import Track
from gazeprobe.data.geometry import Crop
from gazeprobe.data.study import UNKNOWN_RATE, Clip
from gazeprobe.data.video import Video
from gazeprobe.data.windows import Segment
from gazeprobe.errors import GazeprobeError
from gazeprobe.files import PathLike, find_recorded
from gazeprobe.store import layout


class Run:
    """An open results file. Everything is in memory but the maps, which are read a segment at a time.

    Attributes:
        path: The file.
        file: The same, open.
        fingerprint: A digest of all that decided its contents.
        model: The ``Model``'s fields.
        data: The study's source, kind, split, skipped clips and findings.
        provenance: Method, windows, precision, device, versions and hashes.
        classes: The model's classes.
        clips: The clips.
        crops: The model's crop of each clip.
        true_classes: Each clip's class; -1 for none.
        tracks: The whole gaze track of each recording.
        segments: The units of prediction, clip by clip.
        predicted_classes: Each segment's class.
    """

    def __init__(self, path: Path, file: h5py.File) -> None:
        self.path, self.file = path, file
        self.fingerprint: str = file.attrs["fingerprint"]
        self.model, self.data, self.provenance = (
            json.loads(file.attrs[name]) for name in ("model", "data", "provenance")
        )
        self.classes: list[str] = read_column(file["classes"])
        self._windows = dict(file["windows"])
        self._windows |= {
            f"{probe}/{name}": array for probe, group in file.get("probes", {}).items() for name, array in group.items()
        }
        self._clips = clips = {name: read_column(dataset) for name, dataset in file["clips"].items()}
        names, firsts, counts, labelled = (
            read_column(file["recordings"][name]) for name in ("name", "first_row", "frames", "labels_fixations")
        )
        time, status, fixation_xy, any_xy = (
            file["gaze"][name][:] for name in ("time", "status", "fixation_xy", "any_xy")
        )
        rows = [slice(first, first + count) for first, count in zip(firsts, counts, strict=True)]
        self.tracks = {
            name: Track(time[own], status[own], fixation_xy[own], any_xy[own], flag)
            for name, own, flag in zip(names, rows, labelled, strict=True)
        }
        self.clips = [
            Clip(
                recording=names[clips["recording"][index]],
                video=Path(clips["video"][index]),
                metadata=json.loads(clips["metadata"][index]),
                **{
                    key: clips[key][index] for key in ("name", "start", "length", "video_start", "label", "participant")
                },
            )
            for index in range(len(clips["name"]))
        ]
        self.crops = [Crop(*numbers) for numbers in clips["crop"]]
        self.true_classes = np.array(clips["true_class"])
        self.predicted_classes: np.ndarray = file["segments/predicted_class"][:]
        self.segments = self._segments()

    def _segments(self) -> list[Segment]:
        ranges = zip(*(read_column(self.file["segments"][name]) for name in ("clip", "start", "stop")), strict=True)
        edges = np.searchsorted(self._windows["segment"][:], np.arange(len(self.predicted_classes) + 1)).tolist()
        starts, weights = self._windows["frames"][:][:, 0].tolist(), read_column(self._windows["weight"])
        return [
            Segment(clip, start, stop, low, tuple(starts[low:high]), tuple(weights[low:high]))
            for (clip, start, stop), (low, high) in zip(ranges, pairwise(edges), strict=True)
        ]

    @property
    def grid(self) -> tuple[int, int, int]:
        """The maps' (T, H, W) cells."""
        return self._windows["map_true"].shape[1:]

    @property
    def has_rate(self) -> bool:
        """Whether its times are seconds. They are not for folders of frames without ``fps``."""
        return all(finding["kind"] != UNKNOWN_RATE for finding in self.data["findings"])

    def picture(self, clip: int) -> list[int]:
        """The displayed (width, height) of a clip's video."""
        return self._clips["picture"][clip]

    def has(self, name: str) -> bool:
        """Whether the windows have this array, or this probe. A probe's arrays are named ``<probe>/<array>``."""
        return name in self._windows or name in self.file.get("probes", {})

    def read(self, name: str, segment: Segment | None = None) -> np.ndarray:
        """One of the windows' arrays, or a segment's rows of it, as float64."""
        return self._windows[name][segment.rows if segment else ...].astype(np.float64)

    def video(self, clip: int) -> tuple[Path, int]:
        """Where a clip's video is now, and its size in bytes when the model saw it."""
        path = find_recorded(self._clips["video"][clip], self._clips["video_relative"][clip], self.path)
        return path, self._clips["video_bytes"][clip]

    def open_video(self, clip: int, moved: PathLike | None = None) -> Video:
        """A clip's video, at its recorded place or where it has ``moved``; an error unless the model saw that one."""
        from gazeprobe.data.probing import probe

        recorded, size = self.video(clip)
        path = recorded if moved is None else Path(moved).expanduser()
        if not path.exists():
            raise GazeprobeError(
                f"{path}, the video of clip {self.clips[clip].name!r}, is not there. Name it with --video."
            )
        own, track = self.clips[clip], self.tracks[self.clips[clip].recording]
        video = probe(path, 1 / track.frame_seconds)
        if video.stamp[0] != size or len(video) < own.video_start + own.length:
            raise GazeprobeError(f"{path} is not the file that the model saw: its size differs. Run the model again.")
        return video


def read_column(dataset: h5py.Dataset) -> list[Any]:
    """A dataset of numbers or text, as a list."""
    return (dataset.asstr() if h5py.check_string_dtype(dataset.dtype) else dataset)[:].tolist()


def open_file(path: Path) -> h5py.File:
    """Open for reading without a lock, unless the caller's own h5py has the file open with one."""
    try:
        return h5py.File(path, locking=False)
    except OSError as error:
        if "locking flag" not in str(error):
            raise
        return h5py.File(path)


@contextmanager
def open_run(path: Path) -> Iterator[Run]:
    """Open a results file, or say why it is not one."""
    if not path.is_file():
        raise GazeprobeError(f"{path} is not a file. Give a results file (.h5), or --model and --data.")
    try:
        file = open_file(path)
    except OSError:
        raise GazeprobeError(f"{path} is not a results file, or is cut short. Data is passed with --data.") from None
    with file:
        if str(file.attrs.get("format")) != layout.FORMAT:
            raise GazeprobeError(f"{path} is an HDF5 file, but does not hold gazeprobe's results.")
        if (version := file.attrs["format_version"]) > layout.VERSION:
            raise GazeprobeError(f"{path} was written by a newer gazeprobe (format {version}). Upgrade to read it.")
        try:
            run = Run(path, file)
        except (KeyError, OSError, ValueError) as error:
            raise GazeprobeError(f"{path} is damaged ({error}). Restore it, or run the model again.") from None
        yield run


def stored_fingerprint(path: Path) -> str | None:
    """The fingerprint of a whole results file; None for anything else."""
    try:
        with open_run(path) as run:
            return run.fingerprint
    except GazeprobeError:
        return None
