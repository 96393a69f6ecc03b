"""The data of the report's clip viewer: a few frames of the best, the worst and some random clips."""

import base64
import io
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from gazeprobe.data.decoding import FrameReader
from gazeprobe.data.video import Video
from gazeprobe.display import captions
from gazeprobe.display.tables import threshold_name
from gazeprobe.display.text import with_nulls
from gazeprobe.errors import GazeprobeError
from gazeprobe.measures.frames import Scoring
from gazeprobe.measures.traces import Trace, trace_clip
from gazeprobe.progress import say
from gazeprobe.store.reading import Run

_FRAMES, _PICTURE_SIDE, _MAP_SIDE = 16, 384, 56


def viewer_data(
    run: Run, scoring: Scoring, per_frame: pd.DataFrame, thresholds: Sequence[float], each: int, pictures: bool
) -> dict[str, Any]:
    """What ``viewer.js`` reads. It holds ``each`` clips of each kind and, only with ``pictures``, their video."""
    grid = [min(cells, _MAP_SIDE) for cells in run.grid[1:]]
    videos: dict[object, Video | None] = {}
    clips = []
    for kind, index, auc in _chosen(run, per_frame, each):
        segment = run.segments[index]
        clip = run.clips[segment.clip]
        shown = np.unique(np.linspace(segment.start, segment.stop - 1, _FRAMES).round().astype(int)) - clip.start
        if pictures and clip.video not in videos:
            videos[clip.video] = _video(run, segment.clip)
        traces = trace_clip(run, segment.clip, shown, scoring, thresholds, [])
        stills = _stills(videos.get(clip.video), clip.video_start + shown)
        labels = captions.labels(run, segment.clip, run.predicted_classes[index])
        clips.append(
            {
                "kind": kind,
                "name": clip.name + f", from frame {shown[0]:,}" * (segment.stop - segment.start < clip.length),
                "labels": f"{labels} · mean AUC {auc:.2f}".removeprefix(" · "),
                "aspect": run.picture(segment.clip)[0] / run.picture(segment.clip)[1],
                "crop": run.crops[segment.clip].to_picture(np.array([[0, 0], [1, 1]])).tolist(),
                "frames": [
                    _frame(trace, grid) | {"picture": still} for trace, still in zip(traces, stills, strict=True)
                ],
            }
        )
    levels = [threshold_name(threshold) for threshold in thresholds]
    return with_nulls({"grid": grid, "nearest": scoring.spatial == "nearest", "thresholds": levels, "clips": clips})


def _chosen(run: Run, per_frame: pd.DataFrame, each: int) -> list[tuple[str, int, float]]:
    """Each chosen segment's kind, index and mean AUC. Those with few scored frames are extreme by chance."""
    segment = np.repeat(np.arange(len(run.segments)), [one.stop - one.start for one in run.segments])
    scores = per_frame["auc"].groupby(segment).agg(["mean", "count"]).dropna()
    ranked = scores["mean"][scores["count"] >= scores["count"].median() / 2].sort_values(kind="stable")
    best = ranked.index[::-1][: min(each, -(-len(ranked) // 2))]
    worst = ranked.index.drop(best)[:each]
    random = np.random.default_rng(0).permutation(scores.index.drop([*best, *worst]))[:each]
    kinds = {"Random": random, "Best": best, "Worst": worst}
    return [(kind, index, scores["mean"][index]) for kind, indices in kinds.items() for index in indices]


def _video(run: Run, clip: int) -> Video | None:
    try:
        return run.open_video(clip)
    except GazeprobeError:
        say(f"Warning: the viewer has no pictures of {run.clips[clip].name}, whose video has moved or changed.")
        return None


def _stills(video: Video | None, frames: np.ndarray) -> Iterable[str | None]:
    if video is None:
        return [None] * len(frames)
    width, height = (max(1, round(side * min(1, _PICTURE_SIDE / max(video.size)))) for side in video.size)
    with FrameReader(video) as reader:
        return [_jpeg(picture) for picture in reader.read(frames, (width, height))]


def _jpeg(picture: np.ndarray) -> str:
    Image.fromarray(picture).save(file := io.BytesIO(), "JPEG", quality=70, optimize=True)
    return f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"


def _frame(trace: Trace, grid: list[int]) -> dict[str, Any]:
    cells = None
    if trace.map is not None:
        values = Image.fromarray(trace.map.astype(np.float32)).resize((grid[1], grid[0]), Image.Resampling.BOX)
        cells = base64.b64encode(np.rint(np.asarray(values) * 65535).astype("<u2").tobytes()).decode()
    verdicts = [captions.verdict(trace.outcome, hit) for hit in trace.hits.tolist()]
    return {
        "when": captions.when(trace),
        "map": cells,
        "levels": trace.levels.astype(float).round(6).tolist(),
        "hits": trace.hits.tolist(),
        "verdicts": [one.capitalize() if trace.outcome == "scored" else f"Not scored: {one}" for one in verdicts],
        "trail": trace.trail.round(4).tolist(),
    }
