"""Ego4D's gaze tables."""

from gazeprobe.data.gaze import Samples
from gazeprobe.data.tables import Table
from gazeprobe.data.trackers.clocks import on_video_clock
from gazeprobe.data.trackers.pupil_player import positions
from gazeprobe.data.video import Video

KIND = "Ego4D gaze"
COLUMNS = ("canonical_timestamp_s", "confidence", "norm_pos_x", "norm_pos_y")


def is_header(names: set[str]) -> bool:
    """Whether these are the column names of Ego4D's gaze."""
    return names >= {"canonical_timestamp_s", "norm_pos_x", "norm_pos_y"}


def samples(table: Table, video: Video | None) -> Samples:
    """The samples by their time. ``world_index`` counts frames of the untrimmed footage, so it is not used."""
    return Samples.unlabelled(on_video_clock(table.numbers("canonical_timestamp_s"), video), positions(table))
