"""Maps that were made elsewhere: an array for each clip."""

import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from gazeprobe import limits
from gazeprobe.data.study import Clip
from gazeprobe.errors import GazeprobeError, counted, some
from gazeprobe.files import PathLike

# A folder of files named after the clips; or, by clip, an array or a mapping like an .npz file's.
Supplied = PathLike | Mapping[str, Any]


def find_maps(maps: Supplied, clips: list[Clip]) -> Mapping[str, Any]:
    """Each clip's file or array. Lists every clip that has none."""
    if isinstance(maps, Mapping):
        found, where = dict(maps), "maps"
    else:
        folder = Path(maps).expanduser()
        if not folder.is_dir():
            raise GazeprobeError(f"{folder} is not a folder. --maps takes one with CLIP.npy or CLIP.npz for each clip.")
        found, where = {}, f"{folder}, as CLIP.npy or CLIP.npz"
        for path in folder.rglob("*.np[yz]"):
            if found.setdefault(path.relative_to(folder).with_suffix("").as_posix(), path) != path:
                raise GazeprobeError(f"{path.with_suffix('')} is there as both .npy and .npz. Keep one.")
    if missing := [clip.name for clip in clips if clip.name not in found]:
        raise GazeprobeError(f"No map for {counted(len(missing), 'clip')} is in {where}: {some(missing, 20)}.")
    return found


def read_maps(source: Any, clip: Clip) -> tuple[np.ndarray, np.ndarray]:
    """A clip's (T, H, W) maps, and the (T,) frame of the clip, whole or not, at the middle of each."""
    name = str(source) if isinstance(source, Path) else f"The map of {clip.name!r}"
    try:
        stored = np.load(source, mmap_mode="r") if isinstance(source, Path) else source
        parts = dict(stored) if isinstance(stored, Mapping) else {"map": stored}
        maps = np.asarray(parts["map"])
        frames = np.asarray(parts["frames"], float) if "frames" in parts else None
    except (OSError, ValueError, EOFError, TypeError, KeyError, zipfile.BadZipFile):
        raise GazeprobeError(f"{name} is not an array of numbers, bare or as 'map' beside 'frames'.") from None
    if maps.ndim != 3 or maps.dtype.kind not in "biuf" or not maps.size or maps[0].size == 1:
        raise GazeprobeError(
            f"{name} is {maps.dtype} of shape {maps.shape}, but must be numbers of (time, height, width)."
        )
    if max(clip.length, len(maps)) * maps[0].size > limits.MAP_VALUES_PER_CLIP:
        raise GazeprobeError(
            f"{name} is over the limit of {limits.MAP_VALUES_PER_CLIP:,} values a clip. Scale it down."
        )
    if frames is None and len(maps) != clip.length:
        raise GazeprobeError(
            f"{name} has {len(maps)} steps in time, but the clip has {clip.length} frames. Give one a frame, or say "
            "which frame each is: np.savez(path, map=..., frames=...)."
        )
    frames = np.arange(len(maps), dtype=float) if frames is None else frames
    if frames.shape != (len(maps),) or not (np.diff(frames) > 0).all() or not 0 <= frames[0] < clip.length:
        raise GazeprobeError(f"{name} needs one rising frame number for each map, counted from 0 in the clip.")
    return maps, frames


def at_frames(maps: np.ndarray, frames: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Maps interpolated in time. They hold for half a step beyond the first and the last; further off they are NaN."""
    position = np.interp(wanted, frames, np.arange(len(frames)))
    before, after = (maps[index.astype(int)].astype(np.float32) for index in (np.floor(position), np.ceil(position)))
    with np.errstate(invalid="ignore"):
        blended = before + (after - before) * (position % 1).astype(np.float32)[:, None, None]
    reach = step_of(frames) / 2
    blended[(wanted < frames[0] - reach) | (wanted > frames[-1] + reach)] = np.nan
    return blended


def step_of(frames: np.ndarray) -> float:
    """The typical number of frames from one map to the next."""
    return float(np.median(np.diff(frames))) if len(frames) > 1 else 1.0
