"""Columns that several gaze formats share: events, confidence and frame numbers."""

import numpy as np

from gazeprobe.data.gaze import Status
from gazeprobe.data.tables import Table, column_name
from gazeprobe.errors import GazeprobeError, some

_EVENTS = {
    **dict.fromkeys(("fixation", "fixations", "fix"), Status.USABLE),
    **dict.fromkeys(("saccade", "saccades", "sac", "sacc"), Status.SACCADE),
    **dict.fromkeys(("blink", "blinks"), Status.BLINK),
    **dict.fromkeys(
        ("", "na", "n_a", "nan", "none", "null", "other", "unknown", "unclassified", "pursuit", "smooth_pursuit"),
        Status.OTHER_EVENT,
    ),
}


def read_events(table: Table, name: str) -> tuple[np.ndarray, bool, tuple[str, ...]]:
    """Each sample's event, whether the file labels events at all, and warnings about words not understood."""
    if name not in table:
        return np.zeros(len(table), np.uint8), False, ()
    cells = table.columns[name]
    known = {cell: _EVENTS.get(column_name(cell)) for cell in set(cells)}
    strange = sorted(cell for cell, event in known.items() if event is None)
    if strange and Status.USABLE not in known.values():
        raise GazeprobeError(
            f"{table.path} labels no fixation, but has the events {some(strange)}. Write fixation, saccade or blink."
        )
    codes = {cell: int(Status.OTHER_EVENT if event is None else event) for cell, event in known.items()}
    warnings = (f"{table.path}: the events {some(strange)} count as neither fixation nor blink.",) if strange else ()
    return np.fromiter(map(codes.__getitem__, cells), np.uint8, len(cells)), True, warnings


def read_confidence(table: Table) -> np.ndarray | None:
    """The ``confidence`` column, if there is one."""
    if "confidence" not in table:
        return None
    confidence = table.numbers("confidence")
    if (confidence > 1 + 1e-6).any():
        row = int(np.nanargmax(confidence))
        raise table.error(row, f"confidence is {confidence[row]:g}, but runs from 0 to 1. Divide percentages by 100.")
    return confidence


def read_frames(table: Table, name: str) -> np.ndarray:
    """A column of frame numbers, with -1 for blanks."""
    frame = np.nan_to_num(table.numbers(name), nan=-1).clip(-1, 2**53)
    if (broken := np.flatnonzero(frame % 1)).size:
        raise table.error(broken[0], f"{name} is {frame[broken[0]]:g}, which is not a whole number.")
    return frame.astype(np.int64)
