"""Generated videos, gaze files and stored runs with planted answers."""

from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from analyses.tasks import SIZE, blob_pictures, write_table
from gazeprobe.data.gaze import Samples, Track
from gazeprobe.data.study import Clip, Study
from gazeprobe.data.video import Video
from gazeprobe.data.windows import SegmentMaps, plan_segments
from gazeprobe.store.shards import Shards
from gazeprobe.store.writing import write_results

CLASSES = ("red", "green")


def write_video(path, pictures, *, rate=24, times=None, codec="libx264", options=None, prepare=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate=rate, options=options or {"crf": "12", "preset": "ultrafast"})
        context = stream.codec_context
        context.height, context.width = pictures[0].shape[:2]
        context.pix_fmt = "yuv420p"
        context.time_base = base = Fraction(1, rate if times is None else 60_000)
        if prepare:
            prepare(stream)
        for index, picture in enumerate(pictures):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), "rgb24")
            frame.pts, frame.time_base = index if times is None else round(times[index] / base), base
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def numbered(count):
    """Pictures whose eight stripes spell their number in binary."""
    bits = (np.arange(count)[:, None] >> np.arange(8)) & 1
    return [np.broadcast_to(np.repeat(row * 255, 12).astype(np.uint8)[None, :, None], (64, 96, 3)) for row in bits]


def number_of(picture):
    stripes = picture.reshape(len(picture), 8, -1).mean(axis=(0, 2))
    return int(((stripes > 127) << np.arange(8)).sum())


def wander(length, rng):
    """A smooth path that stays well inside the centre square of SIZE."""
    return np.array([48, 32]) + 20 * np.sin(
        rng.uniform(0, 6.3, 2) + np.arange(length)[:, None] * rng.uniform(0.08, 0.2, 2)
    )


def blob_study(folder, lengths, *, people=2, look=lambda path, rng: path, move=wander, seed=0):
    """Clips with a red or green blob, labelled by its colour. ``look`` makes gaze from the blob's path."""
    rng, rows = np.random.default_rng(seed), []
    for index, length in enumerate(lengths):
        path = move(length, rng)
        write_video(folder / f"c{index}.mp4", blob_pictures(path, channel=index % 2))
        write_table(folder / f"c{index}.csv", "frame,x,y", [(i, *xy) for i, xy in enumerate(look(path, rng))])
        rows.append((f"c{index}.mp4", f"c{index}.csv", CLASSES[index % 2], f"P{index % people}"))
    return write_table(folder / "manifest.csv", "video,gaze,label,participant", rows)


def stored_run(path, clips, gaze, window_maps, *, frames=4, stride=2, windows="cover", times=None, logits=None):
    """A results file made without video or model, for a 96×64 picture cut to its centre square.

    ``clips`` are (recording, start, length, label, participant), ``gaze`` has each recording's fractions of the
    picture, and ``window_maps(segment)`` gives a segment's (windows, classes, T, H, W) maps.
    """
    tracks = {
        name: Track.from_samples(
            Samples(np.arange(len(xy)), xy, np.zeros(len(xy), np.uint8), True),
            np.arange(len(xy)) / 24 if times is None else times[name],
        )
        for name, xy in gaze.items()
    }
    video = Video(Path("none.mp4"), np.zeros(1), SIZE, (False,) * 3, None, np.zeros(1), (0, 0))
    made = [
        Clip(f"c{index}", recording, start, length, video.path, start, label, person)
        for index, (recording, start, length, label, person) in enumerate(clips)
    ]
    study = Study(Path("generated"), "manifest", "", made, tracks, {video.path: video}, list(CLASSES), {}, [])
    segments, results = plan_segments(made, frames * stride, windows), []
    for segment in segments:
        maps = np.asarray(window_maps(segment), np.float32)
        with np.errstate(invalid="ignore"):
            scores = logits(segment) if logits else np.nan_to_num(maps).mean(axis=(2, 3, 4), dtype=float)
            total = np.logaddexp.reduce(maps, axis=1)
        predicted = int(scores.mean(axis=0).argmax())
        true = maps[:, CLASSES.index(made[segment.clip].label or CLASSES[0])]
        results.append(SegmentMaps(segment, predicted, scores.clip(-99, 99), true, maps[:, predicted], total))
    shards = Shards(Path(path), "planted")
    about = {
        "model": "planted",
        "method": "cam",
        "windows": windows,
        "precision": "fp32",
        "device": "",
        "gaze_input": None,
        "flow": None,
    }
    shards.write(results, about)
    model = {
        "classes": list(CLASSES),
        "layer": ["planted"],
        "frames": frames,
        "stride": stride,
        "resize": 64,
        "crop": 64,
        "consensus": "probabilities",
    }
    write_results(Path(path), "planted", study, model, segments, shards)
    shards.remove()
    return Path(path)
