"""``gazeprobe overlay``: a clip's map, mask and gaze, drawn on its frames."""

import base64
import difflib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from PIL import Image

from gazeprobe import limits
from gazeprobe.data.decoding import FrameReader
from gazeprobe.data.encoding import write_mp4
from gazeprobe.data.video import Video
from gazeprobe.display import captions
from gazeprobe.display.overlays import Marks, contact_sheet, draw, side_by_side
from gazeprobe.errors import GazeprobeError, require_count, some
from gazeprobe.files import PathLike, check_output, replacing
from gazeprobe.measures.frames import Scoring
from gazeprobe.measures.traces import trace_clip
from gazeprobe.pipeline.analysis import fractions
from gazeprobe.pipeline.request import Needs, find_results, listed, run_names
from gazeprobe.progress import say, working
from gazeprobe.store.reading import Run, open_run

if TYPE_CHECKING:
    from gazeprobe.models.model import Model

_PICTURES = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG"}
_TILE_SIDE, _SMALLEST_SIDE, _WIDEST = 400, 240, 1920


@dataclass(frozen=True, eq=False)
class Overlay:
    """The result of ``overlay``.

    Attributes:
        path: The picture or video.
        clip: The clip's name.
        frames: A row for each frame drawn: its number in the clip, its time, its outcome, gaze as fractions of the
            picture, and whether it is a hit (NaN if not scored). With several runs, a row for each ``run`` too.
    """

    path: Path
    clip: str
    frames: pd.DataFrame

    def _repr_html_(self) -> str:
        contents, ending = base64.b64encode(self.path.read_bytes()).decode(), self.path.suffix.lower()
        if ending == ".mp4":
            return f'<video controls src="data:video/mp4;base64,{contents}"></video>'
        return f'<img src="data:image/{_PICTURES[ending].lower()};base64,{contents}">'


def overlay(
    results: PathLike | Sequence[PathLike] | None = None,
    *,
    out: PathLike,
    clip: str | None = None,
    model: "Model | PathLike | Sequence[Model | PathLike] | None" = None,
    data: PathLike | None = None,
    threshold: float | None = None,
    area: float | None = None,
    frames: int = 12,
    frame: int | None = None,
    video: PathLike | None = None,
    target: str = "true",
    scale: str = "frame",
    interpolation: str = "linear",
    events: str = "fixations",
    overwrite: bool = False,
    **options: Any,
) -> Overlay:
    """Draw one clip's map, mask outline and gaze, as a contact sheet, a single frame or an MP4.

    Args:
        results: A results file, in place of ``model`` and ``data``. Several are drawn side by side.
        out: Ends in ``.png`` or ``.jpg`` for a picture, or ``.mp4``.
        clip: The clip's name. By default the first.
        model: As for ``hitrate``, or a list of models.
        data: As for ``hitrate``.
        threshold: The mask's level; 0.5 by default.
        area: The mask's share of the crop, in place of ``threshold``.
        frames: How many evenly spaced frames a contact sheet shows.
        frame: Draw this frame alone, at the video's size. The clip's first is 0.
        video: Where the clip's video is, if it has moved.
        target: As for ``hitrate``.
        scale: As for ``hitrate``.
        interpolation: As for ``hitrate``.
        events: As for ``hitrate``.
        overwrite: Let ``out`` replace a file that exists.
        **options: As for ``hitrate``.
    """
    out, scoring = Path(out).expanduser(), Scoring(target, scale, interpolation, events)
    check_output(out, [*_PICTURES, *[".mp4"] * (frame is None)], overwrite=overwrite)
    require_count("frames", frames, high=limits.SHEET_FRAMES)
    if threshold is not None and area is not None:
        raise GazeprobeError("Give --threshold or --area, not both.")
    areas = [] if area is None else fractions("areas", [area], zero=False)
    thresholds = [] if areas else fractions("thresholds", [0.5 if threshold is None else threshold], zero=True)
    asked = [(file, {"model": one, "data": data, **options}) for file in listed(results) for one in listed(model)]
    require_count("The number of runs side by side", len(asked), high=limits.SIDE_BY_SIDE)

    with ExitStack() as stack:
        runs = [stack.enter_context(open_run(find_results(*one, Needs(scoring, gaze="optional")))) for one in asked]
        clip = _first_clip(runs[0]) if clip is None else clip
        panels = [_Panel(run, _find_clip(run, clip), scoring.fitted_to(run)) for run in runs]
        source, chosen = _shared_video(panels, video, out), runs[0].clips[panels[0].clip]
        as_video, shown = out.suffix.lower() == ".mp4", np.arange(chosen.length)
        if frame is not None:
            require_count("frame", frame, 0, chosen.length - 1)
            shown = shown[[frame]]
        elif not as_video:
            shown = np.unique(np.linspace(0, chosen.length - 1, frames).round().astype(int))

        names = run_names(runs) if len(runs) > 1 else [""]
        rows: list[dict[str, Any]] = []
        marks = [panel.marks(name, shown, thresholds, areas, rows) for panel, name in zip(panels, names, strict=True)]
        size = _size(source, len(runs), as_video or frame is not None)
        pictures = stack.enter_context(FrameReader(source)).read(chosen.video_start + shown, size)
        advance = stack.enter_context(working("Drawing frames", len(shown)))

        def drawn() -> Iterator[Image.Image]:
            for picture, *own in zip(pictures, *marks, strict=True):
                crops = (panel.run.crops[panel.clip] for panel in panels)
                yield side_by_side([draw(picture, mark, next(crops), interpolation) for mark in own])
                advance(1)

        if as_video:
            times = source.time[chosen.video_start + shown] - source.time[chosen.video_start]
            write_mp4(out, zip(times, map(np.asarray, drawn()), strict=True), source.rate)
        else:
            tiles = list(drawn())
            heading = captions.heading(clip, [(one.run, one.scoring) for one in panels], thresholds, areas)
            sheet = contact_sheet(tiles, heading, max(1, 4 // len(runs))) if frame is None else tiles[0]
            with replacing(out) as scratch:
                sheet.save(scratch, _PICTURES[out.suffix.lower()], quality=92)
    return Overlay(out, clip, pd.DataFrame(rows))


@dataclass(frozen=True)
class _Panel:
    """One run's view of the clip."""

    run: Run
    clip: int
    scoring: Scoring

    def marks(
        self, name: str, shown: np.ndarray, thresholds: list[float], areas: list[float], rows: list[dict[str, Any]]
    ) -> Iterator[Marks]:
        """The marks of the frames shown. Adds each frame's row to ``rows``."""
        circular = " · circular" * (self.run.provenance["gaze_input"] == "real")
        for trace in trace_clip(self.run, self.clip, shown, self.scoring, thresholds, areas):
            (x, y), hit = trace.trail[-1], float(trace.hits[0])
            row = {"frame": trace.frame, "seconds": trace.seconds, "outcome": trace.outcome, "x": x, "y": y, "hit": hit}
            rows.append(row | ({"run": name} if name else {}))
            caption = f"{captions.when(trace)} · {captions.verdict(trace.outcome, hit)}{circular}"
            labels = f"{name}\n{captions.labels(self.run, self.clip, trace.predicted)}"
            yield Marks(trace.map, float(trace.levels[0]), trace.trail, caption, labels)


def _first_clip(run: Run) -> str:
    names = [clip.name for clip in run.clips]
    if len(names) > 1:
        say(f"Drawing the first clip, {names[0]}. --clip chooses another: {some(names[1:], 3)}")
    return names[0]


def _find_clip(run: Run, name: str) -> int:
    names = [clip.name for clip in run.clips]
    if name not in names:
        alike = difflib.get_close_matches(name, names, n=5, cutoff=0)
        raise GazeprobeError(f"{run.path} has no clip {name!r}. Of its {len(names):,}, the nearest are {some(alike)}.")
    return names.index(name)


def _shared_video(panels: list[_Panel], moved: PathLike | None, out: Path) -> Video:
    for run in (panel.run for panel in panels if out.exists()):
        if any(out.resolve() == run.video(other)[0] for other in range(len(run.clips))):
            raise GazeprobeError(f"{out} is one of the study's own videos. Choose another name.")
    clips = [(panel.run.clips[panel.clip], panel.run.video(panel.clip)[1]) for panel in panels]
    if len({(clip.video_start, clip.length, size) for clip, size in clips}) > 1:
        raise GazeprobeError(
            f"Clip {clips[0][0].name!r} has other frames in these runs, so they cannot be side by side."
        )
    return panels[0].run.open_video(panels[0].clip, moved)


def _size(video: Video, panels: int, whole: bool) -> tuple[int, int]:
    """A whole frame keeps its size, unless too small for a caption or too wide in a row. H.264 needs even sides."""
    zoom = -(-_SMALLEST_SIDE // min(video.size)) if whole else _TILE_SIDE / max(video.size)
    zoom = min(zoom, _WIDEST / (panels * video.size[0])) if panels > 1 else zoom
    width, height = (2 * max(1, round(side * zoom / 2)) for side in video.size)
    return width, height
