"""Work on all of a study's videos, in threads, with each fault noted."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

import numpy as np

from gazeprobe.data.decoding import FrameReader
from gazeprobe.data.probing import probe
from gazeprobe.data.study import Faults, Finding, Study, processors
from gazeprobe.data.video import Video
from gazeprobe.errors import GazeprobeError
from gazeprobe.progress import working

Done = TypeVar("Done")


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
