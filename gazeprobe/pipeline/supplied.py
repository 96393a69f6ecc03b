"""``--maps``: stores maps that were made elsewhere as a results file, which is then scored like any other."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

import gazeprobe
from gazeprobe.choices import SUPPLIED
from gazeprobe.data.geometry import require_crop
from gazeprobe.data.supplied import Supplied, at_frames, find_maps, read_maps, step_of
from gazeprobe.data.windows import Segment, SegmentMaps, plan_segments
from gazeprobe.errors import GazeprobeError, some
from gazeprobe.pipeline.passes import Pass
from gazeprobe.pipeline.prepare import checked_study, require_output
from gazeprobe.pipeline.request import Needs, Request, flag
from gazeprobe.store.fingerprint import digest, digest_study

# Each frame's map is stored, this many to a row.
_FRAMES = 16
_OPTIONS = {"maps", "settings", "data", "split", "gaze_offset", "skip_missing"}


def store_maps(options: dict[str, Any], needs: Needs, out: Path | None, overwrite: bool) -> Path:
    """The results file for the maps and data that ``options`` name."""
    if others := sorted(options.keys() - _OPTIONS):
        raise GazeprobeError(f"--maps takes the place of a model, so {some(map(flag, others))} cannot apply.")
    if needs.labels:
        raise GazeprobeError("This analysis needs a model's predictions, which --maps does not give.")
    given: Supplied = options["maps"]
    geometry = _geometry(options.get("settings") or {})
    require_output(out, overwrite)
    study = checked_study(Request(**options), needs)
    needs.check(study, None, None, "")
    sources = find_maps(given, study.clips)

    contents, shapes, steps = hashlib.sha256(), {}, []
    for clip in study.clips:
        maps, frames = read_maps(sources[clip.name], clip)
        contents.update(f"{maps.dtype}{maps.shape}{frames.tolist()}".encode())
        contents.update(np.ascontiguousarray(maps).data)
        shapes[maps.shape[1:]] = clip.name
        steps.append(step_of(frames))
    if len(shapes) > 1:
        sizes = some(f"{name}: {height}×{width}" for (height, width), name in shapes.items())
        raise GazeprobeError(f"All maps need one height and width, but these differ: {sizes}.")

    model = {"classes": ["unknown"], "layer": [], "frames": _FRAMES, "stride": 1, "consensus": "probabilities"}
    model |= geometry | {"cell_frames": float(np.median(steps))}
    provenance = {
        "gazeprobe": gazeprobe.__version__,
        "model": "supplied maps" if isinstance(given, Mapping) else f"maps in {Path(given).resolve().name}",
        "method": SUPPLIED,
        "maps_sha256": contents.hexdigest(),
        "data_sha256": digest_study(study),
        "windows": "cover",
        "precision": "fp32",
        "device": "",
        "gaze_input": None,
        "flow": None,
    }
    fingerprint = digest(provenance["maps_sha256"], provenance["data_sha256"], model)
    job = Pass(study, model, plan_segments(study.clips, _FRAMES, "cover"), {"fp32": fingerprint}, out, overwrite)

    def rows(segments: Sequence[Segment]) -> Iterator[SegmentMaps]:
        read = -1
        for segment in segments:
            clip = study.clips[segment.clip]
            if read != segment.clip:
                read, (maps, frames) = segment.clip, read_maps(sources[clip.name], clip)
            windows = range(len(segment.starts))
            own = np.stack([at_frames(maps, frames, segment.frames(row, _FRAMES, 1) - clip.start) for row in windows])
            yield SegmentMaps(segment, 0, np.zeros((len(own), 1), np.float32), own, own, None)

    def work(segments: Sequence[Segment], precision: str, _settled: bool) -> str:
        job.shards(precision).write(rows(segments), provenance)
        return precision

    return job.results(work)


def _geometry(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The part of the picture that the maps cover. The whole of it is a square that the picture is squeezed into."""
    if dict(settings) == {"crop": "none"}:
        return {"resize": (224, 224), "crop": 224}
    if settings.keys() != {"resize", "crop"}:
        raise GazeprobeError(
            "Say what the maps cover: --set crop=none for the whole picture, or like --set resize=256 --set crop=224 "
            "for the centre square of the picture with its short side scaled."
        )
    require_crop(settings["resize"], settings["crop"])
    return dict(settings)
