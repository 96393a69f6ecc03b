"""``gazeprobe overlay``: a clip's map, mask and gaze, drawn on its frames."""

import difflib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from gazeprobe import limits
from gazeprobe.data.encoding import write_mp4
from gazeprobe.data.video import FrameReader, Video, probe
from gazeprobe.errors import GazeprobeError, require_count, some
from gazeprobe.files import PathLike, check_output, replacing
from gazeprobe.measures.frames import OUTCOMES, SCORED, Scoring, read_frames
from gazeprobe.measures.hitrate import measure_block
from gazeprobe.measures.lookup import Points, lattice
from gazeprobe.pipeline.analysis import fractions
from gazeprobe.pipeline.request import Needs, find_results
from gazeprobe.progress import say, working
from gazeprobe.report import wording
from gazeprobe.report.overlays import Marks, contact_sheet, draw
from gazeprobe.store.reading import Run, open_run

if TYPE_CHECKING:
    from gazeprobe.models.model import Model

_SHEET_FORMATS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG"}
_TILE_SIDE = 400
_SMALLEST_VIDEO_SIDE = 240


@dataclass(frozen=True, eq=False)
class Overlay:
    """The result of ``overlay``.

    Attributes:
        path: The picture or video.
        clip: The clip's name.
        frames: A row for each frame drawn: its number in the clip, its time, its outcome, gaze as fractions of the
            picture, and whether it is a hit (NaN if not scored).
    """

    path: Path
    clip: str
    frames: pd.DataFrame


def overlay(
    results: PathLike | None = None,
    *,
    out: PathLike,
    clip: str | None = None,
    model: "Model | PathLike | None" = None,
    data: PathLike | None = None,
    threshold: float | None = None,
    area: float | None = None,
    frames: int = 12,
    video: PathLike | None = None,
    target: str = "true",
    scale: str = "frame",
    interpolation: str = "linear",
    events: str = "fixations",
    overwrite: bool = False,
    **options: Any,
) -> Overlay:
    """Draw one clip's map, mask outline and gaze, as a contact sheet or an MP4.

    Args:
        results: A results file, in place of ``model`` and ``data``.
        out: Ends in ``.png`` or ``.jpg`` for a contact sheet, or ``.mp4``.
        clip: The clip's name. By default the first.
        model: As for ``hitrate``.
        data: As for ``hitrate``.
        threshold: The mask's level; 0.5 by default.
        area: The mask's share of the crop, in place of ``threshold``.
        frames: How many evenly spaced frames a contact sheet shows.
        video: Where the clip's video is, if it has moved.
        target: As for ``hitrate``.
        scale: As for ``hitrate``.
        interpolation: As for ``hitrate``.
        events: As for ``hitrate``.
        overwrite: Let ``out`` replace a file that exists.
        **options: As for ``hitrate``.
    """
    out, scoring = Path(out).expanduser(), Scoring(target, scale, interpolation, events)
    check_output(out, [*_SHEET_FORMATS, ".mp4"], overwrite=overwrite)
    require_count("frames", frames, high=limits.SHEET_FRAMES)
    if threshold is not None and area is not None:
        raise GazeprobeError("Give --threshold or --area, not both.")
    areas = [] if area is None else fractions("areas", [area], zero=False)
    thresholds = [] if areas else fractions("thresholds", [0.5 if threshold is None else threshold], zero=True)

    with open_run(
        find_results(results, {"model": model, "data": data, **options}, Needs(scoring, gaze="optional"))
    ) as run:
        scoring, index = scoring.fitted_to(run), _find_clip(run, clip)
        if out.exists() and any(out.resolve() == run.video(other)[0] for other in range(len(run.clips))):
            raise GazeprobeError(f"{out} is one of the study's own videos. Choose another name.")
        chosen, source = run.clips[index], _find_video(run, index, video)
        as_video = out.suffix.lower() == ".mp4"
        shown = np.unique(np.linspace(0, chosen.length - 1, chosen.length if as_video else frames).round().astype(int))
        rows: list[dict[str, Any]] = []
        marks = _marks(run, index, shown, scoring, thresholds, areas, rows)
        with FrameReader(source) as reader, working("Drawing frames", len(shown)) as advance:
            pictures = reader.read(chosen.video_start + shown, _size(source, as_video))

            def drawn() -> Iterator[Any]:
                for picture, mark in zip(pictures, marks, strict=True):
                    yield draw(picture, mark, run.crops[index], scoring.interpolation)
                    advance(1)

            if as_video:
                write_mp4(out, ((rows[-1]["seconds"], np.asarray(image)) for image in drawn()), source.rate)
            else:
                sheet = contact_sheet(list(drawn()), _heading(run, index, scoring, thresholds, areas))
                with replacing(out) as scratch:
                    sheet.save(scratch, _SHEET_FORMATS[out.suffix.lower()], quality=92)
    return Overlay(out, chosen.name, pd.DataFrame(rows))


def _find_clip(run: Run, name: str | None) -> int:
    names = [clip.name for clip in run.clips]
    if name is None and len(names) > 1:
        say(f"Drawing the first clip, {names[0]}. --clip chooses another: {some(names[1:], 3)}")
    if name is not None and name not in names:
        alike = difflib.get_close_matches(name, names, n=5, cutoff=0)
        raise GazeprobeError(f"{run.path} has no clip {name!r}. Of its {len(names):,}, the nearest are {some(alike)}.")
    return 0 if name is None else names.index(name)


def _find_video(run: Run, clip: int, given: PathLike | None) -> Video:
    recorded, size = run.video(clip)
    path = recorded if given is None else Path(given).expanduser()
    if not path.exists():
        raise GazeprobeError(f"{path}, the video of clip {run.clips[clip].name!r}, is not there. Name it with --video.")
    if (video := probe(path)).stamp[0] != size:
        raise GazeprobeError(f"{path} is not the file that the model saw: its size differs. Run the model again.")
    return video


def _size(video: Video, as_video: bool) -> tuple[int, int]:
    """An MP4 keeps the video's size, unless that is too small for a caption. H.264 needs even sides."""
    zoom = -(-_SMALLEST_VIDEO_SIDE // min(video.size)) if as_video else _TILE_SIDE / max(video.size)
    width, height = (2 * max(1, round(side * zoom / 2)) for side in video.size)
    return width, height


def _marks(
    run: Run,
    clip: int,
    shown: np.ndarray,
    scoring: Scoring,
    thresholds: list[float],
    areas: list[float],
    rows: list[dict[str, Any]],
) -> Iterator[Marks]:
    """The marks of the frames shown, measured as ``hitrate`` measures them. Adds each frame's row to ``rows``."""
    chosen = run.clips[clip]
    time, crop = run.tracks[chosen.recording].time, Points(lattice(10_946), run.grid[1:], scoring.interpolation)
    circular = " · circular" if run.provenance["gaze_input"] == "real" else ""
    for segment in (segment for segment in run.segments if segment.clip == clip):
        low, high = np.searchsorted(shown, [segment.start - chosen.start, segment.stop - chosen.start])
        if low == high:
            continue
        frames = read_frames(run, segment, scoring)
        for number in shown[low:high]:
            row = chosen.start + number - segment.start
            block = measure_block(
                frames, np.array([row]), np.array(thresholds), np.array(areas), crop, scoring.interpolation
            )
            outcome, seconds = OUTCOMES[frames.outcome[row]], time[chosen.start + number] - time[chosen.start]
            hit = float(block.hits[0, 0]) if frames.outcome[row] == SCORED else np.nan
            gaze = run.crops[clip].to_picture(frames.gaze[row])
            rows.append(
                {"frame": number, "seconds": seconds, "outcome": outcome, "x": gaze[0], "y": gaze[1], "hit": hit}
            )
            verdict = wording.OUTCOMES[outcome] if np.isnan(hit) else {0.0: "miss", 1.0: "hit"}.get(hit, "tie")
            # Of a plateau at the mask's edge, draw what is nearer the truth: all of it or none.
            level = block.masks.low[0, 0] if block.masks.tie[0, 0] >= 0.5 else np.nextafter(block.masks.high[0, 0], 2)
            picture = frames.maps[row] if frames.has_map[row] else None
            yield Marks(picture, float(level), gaze, f"{number} · {seconds:.2f} s · {verdict}{circular}")


def _heading(run: Run, clip: int, scoring: Scoring, thresholds: list[float], areas: list[float]) -> list[str]:
    chosen = run.clips[clip]
    own = [segment.clip == clip for segment in run.segments]
    predicted = dict.fromkeys(run.classes[index] if index >= 0 else "nothing" for index in run.predicted_classes[own])
    label = run.classes[run.true_classes[clip]] if run.true_classes[clip] >= 0 else chosen.label
    mask = f"top {100 * areas[0]:g}%" if areas else f"threshold {thresholds[0]:g}, {scoring.scale} scale"
    return [
        " ".join(f"{chosen.name}: {f'labelled {label!r}, ' if label else ''}predicted {some(predicted, 3)}".split())[
            :200
        ],
        f"Heat: {wording.METHODS[run.provenance['method']]} of the {scoring.target} class.  White outline: {mask}.  "
        "Ring: gaze.  Square: the model's crop.",
    ]
