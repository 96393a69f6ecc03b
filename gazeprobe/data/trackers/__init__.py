"""Gaze files. Each format has a reader that returns ``Samples``; this module tells the formats apart.

A reader is given the video if there is one. Without it, it still returns what can be counted.
"""

from collections.abc import Callable, Iterable
from pathlib import Path
from types import ModuleType

from gazeprobe.data.gaze import Samples
from gazeprobe.data.tables import read_table
from gazeprobe.data.trackers import aria, begaze, ego4d, neon, plain, pupil_cloud, pupil_player, tobii
from gazeprobe.data.video import Video

TABLES = (aria, begaze, ego4d, pupil_player, pupil_cloud, plain)
NEEDS = f"{plain.NEEDS}, or the columns of a BeGaze, Ego4D, Pupil Player or Pupil Cloud export"
# Files that are no tables, by a pattern of their names.
OTHERS: dict[str, tuple[str, Callable[[Path, Video | None], Samples]]] = {
    "gaze ps*.raw": ("Neon recording", neon.samples),
    "gaze_200hz.raw": ("Neon recording", neon.samples),
    "*livedata.json*": ("Tobii Pro Glasses 2 recording", tobii.glasses2),
    "*gazedata": ("Tobii Pro Glasses 3 recording", tobii.glasses3),
    "*gazedata.gz": ("Tobii Pro Glasses 3 recording", tobii.glasses3),
}


def table_format(names: Iterable[str]) -> ModuleType | None:
    """The reader of a table with these column names."""
    return next((reader for reader in TABLES if reader.is_header(set(names))), None)


def read_gaze(path: Path, video: Video | None) -> Samples:
    """The samples in a gaze file, on the frames of ``video``."""
    for pattern, (_, read) in OTHERS.items():
        if path.match(pattern):
            return read(path, video)
    table = read_table(
        path,
        is_header=lambda names: table_format(names) is not None,
        needs=NEEDS,
        keep={name for reader in TABLES for name in reader.COLUMNS},
    )
    return next(reader for reader in TABLES if reader.is_header(set(table.columns))).samples(table, video)
