"""The manifest: a table with a row for each clip."""

from collections import Counter
from pathlib import Path

import numpy as np

from gazeprobe import limits
from gazeprobe.data.paths import locate
from gazeprobe.data.recordings import Row, study_from_rows
from gazeprobe.data.study import Study, choose_split
from gazeprobe.data.tables import Table, plain, read_table
from gazeprobe.data.trackers.folders import gaze_files
from gazeprobe.errors import GazeprobeError

_OWN_COLUMNS = ("video", "gaze", "label", "participant", "clip", "start", "end")


def is_header(names: set[str]) -> bool:
    """Whether these are a manifest's column names."""
    return "video" in names and bool(names & {"gaze", "label"})


def read_manifest(path: Path, split: str | None, fallback_split: str | None) -> Study:
    """Read one split of a manifest, with its videos' frames and its gaze."""
    table = read_table(path, is_header=is_header, needs="the columns of a manifest: video, gaze and label")
    if not 0 < len(table) <= limits.CLIPS:
        raise GazeprobeError(f"{path} lists {len(table):,} clips; a manifest takes 1 to {limits.CLIPS:,}.")
    rows = _rows(table)
    splits = Counter(filter(None, (row.metadata.get("split", "") for row in rows)))
    split = choose_split(path, splits, split, fallback_split)
    chosen = [index for index, row in enumerate(rows) if split not in splits or row.metadata["split"] == split]
    seen: dict[object, int] = {}
    for index in chosen:
        row = rows[index]
        for key in (row.name, (row.video, row.gaze, str(row.start), str(row.end))):
            if seen.setdefault(key, index) != index:
                raise table.error(
                    index, f"clip {row.name!r} repeats line {table.lines[seen[key]]}. Remove or rename it."
                )
    labels = sorted({row.label for row in rows} - {""})
    return study_from_rows(path, "manifest", [rows[index] for index in chosen], split, labels, dict(splits))


def _rows(table: Table) -> list[Row]:
    words = {name: _one_spelling(table.text(name)) for name in ("label", "participant", "split")}
    cells = {name: table.text(name) for name in (*_OWN_COLUMNS, *table.columns)} | words
    for name in ("video", "participant", "split"):
        if (name == "video" or name in table) and "" in cells[name]:
            raise table.error(cells[name].index(""), f"{name} is empty. Fill it in on every row.")
    start, end = table.numbers("start"), table.numbers("end")
    if (wrong := np.flatnonzero((start < 0) | (end <= np.nan_to_num(start)))).size:
        raise table.error(wrong[0], "start and end must be seconds with 0 <= start < end.")

    paths = locate(table.path.parent, {*cells["video"], *cells["gaze"]} - {""})
    gaze_paths = {cell: _gaze_file(paths[cell]) for cell in {*cells["gaze"]} - {""}}
    rates = _rates(table, [paths[cell] for cell in cells["video"]])
    stems = Counter(path.stem for path in {paths[cell] for cell in cells["video"]})
    viewings = Counter(video for video, _ in set(zip(cells["video"], cells["gaze"], strict=True)))
    rows = []
    for index, (video, gaze) in enumerate(zip(cells["video"], cells["gaze"], strict=True)):
        name = paths[video].stem if stems[paths[video].stem] == 1 else video
        if viewings[video] > 1:
            name += f"+{gaze}"
        if not np.isnan([start[index], end[index]]).all():
            name += f"@{np.nan_to_num(start[index]):.10g}-{'end' if np.isnan(end[index]) else f'{end[index]:.10g}'}"
        rows.append(
            Row(
                cells["clip"][index] or name,
                paths[video],
                gaze_paths.get(gaze),
                start[index],
                end[index],
                cells["label"][index],
                cells["participant"][index],
                {column: cells[column][index] for column in table.columns if column not in _OWN_COLUMNS},
                rates.get(paths[video]),
            )
        )
    return rows


def _gaze_file(path: Path) -> Path:
    """The file, or the one in a tracker's folder."""
    found = gaze_files(path) if path.is_dir() else []
    if len(found) > 1:
        raise GazeprobeError(f"{path} has {len(found)} segments. Name the folder of the video's own.")
    return found[0] if found else path


def _rates(table: Table, videos: list[Path]) -> dict[Path, float]:
    """The ``fps`` of each folder of frames that has one."""
    rates: dict[Path, float] = {}
    if "fps" in table and any(map(Path.is_dir, set(videos))):
        for row, (video, fps) in enumerate(zip(videos, table.numbers("fps").tolist(), strict=True)):
            if not np.isnan(fps) and (not 0 < fps <= 10_000 or rates.setdefault(video, fps) != fps):
                raise table.error(row, f"fps is {fps:g}. It must be above 0, and the same on all of a video's rows.")
    return rates


def _one_spelling(cells: list[str]) -> list[str]:
    """Give cells that differ only in spelling that of the first."""
    first: dict[str, str] = {}
    return [first.setdefault(plain(cell), cell) for cell in cells]
