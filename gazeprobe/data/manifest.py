"""The manifest: a table with a row for each clip."""

from collections import Counter
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

from gazeprobe import limits
from gazeprobe.data import pupil_player
from gazeprobe.data.gaze import MAX_GAP_SECONDS, Track
from gazeprobe.data.study import Clip, Faults, Study, choose_split, probe_videos, read_gaze_file
from gazeprobe.data.tables import Table, plain, read_table
from gazeprobe.data.trackers import read_gaze
from gazeprobe.data.video import Video
from gazeprobe.errors import GazeprobeError
from gazeprobe.progress import working

_OWN_COLUMNS = ("video", "gaze", "label", "participant", "clip", "start", "end")
# Times are often written to the millisecond; one that names a frame must not miss it by its rounding.
_ROUNDING_SECONDS = 0.000501


@dataclass(frozen=True)
class Row:
    """One clip, before its files are opened. ``start`` and ``end`` are seconds, or NaN for the video's own."""

    name: str
    video: Path
    gaze: Path | None
    start: float = np.nan
    end: float = np.nan
    label: str = ""
    participant: str = ""
    metadata: dict[str, str] = field(default_factory=dict)


def read_manifest(path: Path, split: str | None, fallback_split: str | None) -> Study:
    """Read one split of a manifest, with its videos' frames and its gaze."""
    table = read_table(
        path,
        is_header=lambda names: "video" in names and bool(names & {"gaze", "label"}),
        needs="the columns of a manifest: video, gaze and label",
    )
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


def study_from_rows(
    source: Path, kind: str, rows: list[Row], split: str, labels: list[str], splits: dict[str, int]
) -> Study:
    """Open the files that rows name. Rows with the same video and gaze share a recording."""
    faults = Faults()
    videos = probe_videos((row.video for row in rows), faults)
    recordings: dict[tuple[Path, Path | None], str] = {}
    for row in rows:
        recordings.setdefault((row.video, row.gaze), f"{len(recordings)}:{row.video.stem}")

    tracks = {}
    with working("Reading gaze", len(recordings)) as advance:
        for (video_path, gaze), name in recordings.items():
            video = videos.get(video_path)
            samples = None
            if gaze is None:
                faults.add("error", "unnamed_gaze", "video", "with no gaze file in the manifest", video_path)
            else:
                samples = read_gaze_file(gaze, partial(read_gaze, gaze, video) if video else None, faults)
            time = video.time if video else np.empty(0)
            tracks[name] = Track.from_samples(samples, time) if samples else Track.absent(time)
            advance(1)

    clips = []
    for row in rows:
        start, stop = _frame_range(row, videos[row.video], faults) if row.video in videos else (0, 0)
        recording = recordings[row.video, row.gaze]
        clips.append(
            Clip(row.name, recording, start, stop - start, row.video, start, row.label, row.participant, row.metadata)
        )
    return Study(source, kind, split, clips, tracks, videos, labels, splits, faults.findings())


def _frame_range(row: Row, video: Video, faults: Faults) -> tuple[int, int]:
    begin, end = np.nan_to_num(row.start), video.seconds if np.isnan(row.end) else row.end
    start, stop = np.searchsorted(video.time, np.array([begin, end]) - _ROUNDING_SECONDS).tolist()
    if stop <= start or end > video.seconds + MAX_GAP_SECONDS:
        faults.add(
            "error",
            "bad_range",
            "clip",
            "with no frame, or past the video's end (start and end are seconds)",
            f"{row.name}: {begin:g} to {end:g} s of {video.path}, which lasts {video.seconds:.2f} s",
        )
    return start, max(start, stop)


def _rows(table: Table) -> list[Row]:
    words = {name: _one_spelling(table.text(name)) for name in ("label", "participant", "split")}
    cells = {name: table.text(name) for name in (*_OWN_COLUMNS, *table.columns)} | words
    for name in ("video", "participant", "split"):
        if (name == "video" or name in table) and "" in cells[name]:
            raise table.error(cells[name].index(""), f"{name} is empty. Fill it in on every row.")
    start, end = table.numbers("start"), table.numbers("end")
    if (wrong := np.flatnonzero((start < 0) | (end <= np.nan_to_num(start)))).size:
        raise table.error(wrong[0], "start and end must be seconds with 0 <= start < end.")

    paths = {cell: _path(table.path, cell) for cell in {*cells["video"], *cells["gaze"]} - {""}}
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
                paths.get(gaze),
                start[index],
                end[index],
                cells["label"][index],
                cells["participant"][index],
                {column: cells[column][index] for column in table.columns if column not in _OWN_COLUMNS},
            )
        )
    return rows


def _path(manifest: Path, cell: str) -> Path:
    path = (manifest.parent / Path(cell.replace("\\", "/")).expanduser()).resolve()
    return path / pupil_player.GAZE_FILE if (path / pupil_player.GAZE_FILE).is_file() else path


def _one_spelling(cells: list[str]) -> list[str]:
    """Give cells that differ only in spelling that of the first."""
    first: dict[str, str] = {}
    return [first.setdefault(plain(cell), cell) for cell in cells]
