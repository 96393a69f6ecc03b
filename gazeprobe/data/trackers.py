"""Tells a gaze file's format from its header, and hands it to that format's reader."""

from pathlib import Path

from gazeprobe.data import begaze, plain, pupil_player
from gazeprobe.data.gaze import Samples
from gazeprobe.data.tables import read_table
from gazeprobe.data.video import Video

_FORMATS = (begaze, pupil_player, plain)


def read_gaze(path: Path, video: Video) -> Samples:
    """The samples in a gaze file, on the frames of ``video``."""
    table = read_table(
        path,
        is_header=lambda names: any(reader.is_header(names) for reader in _FORMATS),
        needs=f"{plain.NEEDS}, or the columns of a BeGaze or Pupil Player export",
        keep={name for reader in _FORMATS for name in reader.COLUMNS},
    )
    if begaze.is_header(set(table.columns)):
        return begaze.samples(table, video.rate)
    if pupil_player.is_header(set(table.columns)):
        return pupil_player.samples(table, video)
    return plain.samples(table, video)
