"""Project Aria's eye gaze, which is recognised only to be refused."""

from gazeprobe.data.gaze import Samples
from gazeprobe.data.tables import Table
from gazeprobe.data.video import Video
from gazeprobe.errors import GazeprobeError

KIND = "Project Aria eye gaze"
COLUMNS = ("tracking_timestamp_us", "pitch_rads_cpf")


def is_header(names: set[str]) -> bool:
    """Whether these are the column names of any version of Aria's eye gaze."""
    return names >= set(COLUMNS)


def samples(table: Table, _video: Video | None) -> Samples:
    """Pixels cannot be had from this file alone."""
    raise GazeprobeError(
        f"{table.path} is Project Aria eye gaze, which holds angles, not pixels. Project them onto the RGB camera with "
        "projectaria_tools, which needs the recording's calibration and a depth, and export a table of time (seconds "
        "from the video's first frame), x and y (pixels of the video, rotated as it is)."
    )
