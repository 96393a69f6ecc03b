"""Finds the gaze files and videos in a folder as an eye tracker leaves it."""

from pathlib import Path

from gazeprobe.data.tables import header_of
from gazeprobe.data.trackers import OTHERS, table_format
from gazeprobe.errors import GazeprobeError, some

_TABLE_ENDINGS = (".csv", ".tsv", ".txt", ".xlsx")
_VIDEO_ENDINGS = (".mp4", ".avi", ".mov", ".mkv", ".webm", ".m4v")
# Where a tracker's own name for its gaze file, and for its scene video, is fixed.
_SCENES = {
    "gaze_positions.csv": "world.mp4",
    "gaze ps1.raw": "Neon Scene Camera v1 ps1.mp4",
    "gaze_200hz.raw": "Neon Scene Camera v1 ps1.mp4",
    "livedata.json.gz": "fullstream.mp4",
    "gazedata.gz": "scenevideo.mp4",
    "gaze.csv": None,
}
_MOST_TABLES = 50


def kind_of(path: Path) -> str | None:
    """A gaze file's format, in words; None for any other file."""
    for pattern, (kind, _) in OTHERS.items():
        if path.match(pattern):
            return kind
    reader = table_format(header_of(path, lambda names: table_format(names) is not None))
    return reader.KIND if reader else None


def gaze_files(folder: Path) -> list[Path]:
    """The folder's gaze file or, for a Tobii recording in several segments, one for each."""
    if named := [folder / name for name in _SCENES if (folder / name).is_file()]:
        return named[:1]
    if segments := sorted(folder.glob("segments/*/livedata.json.gz"), key=lambda path: (len(str(path)), path)):
        return segments
    found = sorted(folder.glob("exports/*/gaze_positions.csv"))
    if not found:
        tables = sorted(path for path in folder.glob("[!.~]*") if path.suffix.lower() in _TABLE_ENDINGS)
        found = [path for path in tables[:_MOST_TABLES] if path.is_file() and kind_of(path)]
    if len(found) > 1:
        raise GazeprobeError(
            f"{folder} holds several exports: {some(found)}. Name one, or list them in a manifest with their videos."
        )
    return found


def scene_videos(gaze: Path) -> list[Path]:
    """The videos that a gaze file belongs to, whether or not they are there. Neon cuts a long recording into parts."""
    if parts := sorted(gaze.parent.glob("Neon Scene Camera v1 ps*.time"), key=lambda path: (len(path.name), path)):
        return [part.with_suffix(".mp4") for part in parts]
    if name := _SCENES.get(gaze.name):
        return [gaze.with_name(name)]
    videos = sorted(path for path in gaze.parent.glob("[!.]*") if path.suffix.lower() in _VIDEO_ENDINGS)
    videos = [path for path in videos if path.stem == gaze.stem] or videos
    if len(videos) > 1:
        raise GazeprobeError(f"{gaze} may belong to any of {some(videos)}. Pair it with one in a manifest.")
    return videos or [gaze.with_suffix(".mp4")]
