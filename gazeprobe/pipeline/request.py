"""What an analysis is asked to run on, checked as far as can be before the model loads."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gazeprobe import choices
from gazeprobe.data.labels import require_labels, resolve_target
from gazeprobe.data.study import Study
from gazeprobe.data.supplied import Supplied
from gazeprobe.data.windows import require_protocol
from gazeprobe.errors import GazeprobeError, require_choice, require_count, some
from gazeprobe.files import PathLike
from gazeprobe.measures.breakdown import require_grouping
from gazeprobe.measures.frames import Scoring
from gazeprobe.progress import say

if TYPE_CHECKING:
    from gazeprobe.models.loading import ModelSource
    from gazeprobe.models.model import Model
    from gazeprobe.store.reading import Run

DATA_VARIABLE = "GAZEPROBE_DATA"
RECORDED = "recorded"


@dataclass(frozen=True, kw_only=True)
class Request:
    """The options of a model pass. Every analysis takes them as keywords.

    Attributes:
        model: A ``Model``, a checkpoint, a Hugging Face name or folder, or ``file.py:function``.
        maps: In place of a model, maps made elsewhere: a folder of ``CLIP.npy`` files, or arrays by clip.
        data: A manifest, an EGTEA Gaze+ folder or a tracker's recording. By default ``GAZEPROBE_DATA``, then the
            dataset that the checkpoint records.
        split: The split to analyse, or ``all``. By default the only one, or the one that the checkpoint records.
        classes: Names, or a file with one a line: the model's outputs, or a zero-shot model's vocabulary.
        settings: Fields of the model to change, like ``{"frames": 16}``, and answers to what its loader asks.
        method: How maps are made. ``auto`` is the classic CAM under a linear head, else HiResCAM.
        windows: ``cover``, the number of windows a clip, ``every:N`` frames, or the model's own ``recorded`` protocol.
        gaze_input: What a model with a gaze input is shown while its maps are made. ``real`` is circular.
        flow: ``tvl1``, ``dis`` or a folder of flow frames. By default what the model was trained on.
        other_flow: Allow ``flow`` to be of another kind than that.
        device: ``auto`` is CUDA where there is one, else the CPU.
        precision: ``auto`` takes a reduced precision only where the hardware has it and a check against fp32 passes.
        batch_size: Windows run together.
        workers: Threads that decode video.
        gaze_offset: For EGTEA, frames added to a clip's frame number to reach its gaze.
        skip_missing: Leave out, and count, clips whose video or gaze file is absent.
    """

    model: "Model | PathLike" = ""
    maps: Supplied | None = None
    data: PathLike | None = None
    split: str | None = None
    classes: Sequence[str] | PathLike | None = None
    settings: Mapping[str, Any] | None = None
    method: str = "auto"
    windows: int | str = "cover"
    gaze_input: str = "uniform"
    flow: PathLike | None = None
    other_flow: bool = False
    device: str = "auto"
    precision: str = "auto"
    batch_size: int | None = None
    workers: int | None = None
    gaze_offset: int = 0
    skip_missing: bool = False

    def __post_init__(self) -> None:
        require_choice("method", self.method, choices.METHODS)
        require_choice("gaze_input", self.gaze_input, choices.GAZE_INPUTS)
        require_choice("device", self.device, choices.DEVICES)
        require_choice("precision", self.precision, choices.PRECISIONS)
        if self.windows != RECORDED:
            require_protocol(self.windows)
        for name in ("batch_size", "workers"):
            if getattr(self, name) is not None:
                require_count(name, getattr(self, name), high=1024)


@dataclass(frozen=True)
class ProbeRequest:
    """One of ``maps.probes``, and the seed of its draws."""

    kind: str
    seed: int

    def __post_init__(self) -> None:
        require_count("seed", self.seed, 0, 2**32)

    @property
    def name(self) -> str:
        """Its group in a results file."""
        return f"{self.kind}-seed{self.seed}"


@dataclass(frozen=True)
class Needs:
    """What an analysis needs of a pass, so that what cannot give it is refused before the work.

    Attributes:
        scoring: How the maps will be read.
        gaze: Whether gaze is ``needed``, ``optional`` or ``unused``.
        labels: Whether every clip must have one of the model's classes.
        by: A grouping that the clips must allow.
        probe: What is to be added to the pass.
    """

    scoring: Scoring = field(default_factory=Scoring)
    gaze: str = "needed"
    labels: bool = False
    by: str | None = None
    probe: ProbeRequest | None = None

    def check(self, study: Study, classes: Sequence[str] | None, inputs: Sequence[str] | None, model: str) -> None:
        """Refuse what can be told from the data and, where they are known, the model's classes and inputs."""
        if inputs and "gaze" not in inputs and self.probe and self.probe.kind == "ablation":
            raise GazeprobeError(
                f"{model} has no gaze input, so there is nothing to ablate. "
                "To ask whether gaze could help it, try `gazeprobe pool`; to ask whether it looks there, `hitrate`."
            )
        if self.by:
            require_grouping(self.by, study.clips)
        if self.labels:
            require_labels(study.clips, classes, study.source)
        elif classes:
            resolve_target(self.scoring.target, study.clips, classes, study.source)


def find_data(data: PathLike | None, source: "ModelSource | None" = None) -> Path:
    """The dataset to read, saying where it came from if the user did not name it."""
    if data is not None:
        return Path(data).expanduser()
    if from_variable := os.environ.get(DATA_VARIABLE):
        say(f"Data: {from_variable}, from {DATA_VARIABLE}")
        return Path(from_variable).expanduser()
    if source and source.about and source.about.data:
        say(f"Data: {source.about.data}, as recorded in {source.name}")
        return source.about.data
    raise GazeprobeError(f"No data is named. Pass --data, or set {DATA_VARIABLE}.")


def listed(given: object) -> list[Any]:
    """An option that takes one value or several, as a list; ``[None]`` for none."""
    return (list(given) or [None]) if isinstance(given, list | tuple) else [given]


def flattened(results: Sequence[PathLike | Sequence[PathLike]]) -> list[Path]:
    """Results files, given one by one or in lists."""
    return [Path(path).expanduser() for given in results for path in listed(given) if path is not None]


def run_names(runs: Sequence["Run"], *, by_file: bool = False) -> list[str]:
    """Names that tell runs apart: their models', else their files'."""
    models, paths = [run.provenance["model"] for run in runs], [run.path for run in runs]
    offered = [models, [path.stem for path in paths], [f"{path.parent.name}/{path.stem}" for path in paths]][by_file:]
    return next((names for names in offered if len(set(names)) == len(runs)), list(map(str, paths)))


def flag(option: str) -> str:
    return "--set" if option == "settings" else f"--{option.replace('_', '-')}"


def find_results(
    results: PathLike | None,
    options: dict[str, Any],
    needs: Needs,
    out: PathLike | None = None,
    overwrite: bool = False,
) -> Path:
    """The results file to analyse: the one given, or that of a model pass, which is run unless it is stored."""
    if unknown := options.keys() - {one.name for one in fields(Request)}:
        raise TypeError(f"unexpected keyword argument {some(unknown)}")
    given = {name: value for name, value in options.items() if value is not None}
    if results is not None:
        if names := [flag(name) for name in given] + ["--out"] * (out is not None):
            raise GazeprobeError(
                f"{results} holds a finished model pass, which {', '.join(names)} cannot change. "
                "Give either a results file, or --model and its options."
            )
        return Path(results).expanduser()
    out = None if out is None else Path(out).expanduser()
    if "maps" in given:
        from gazeprobe.pipeline.supplied import store_maps

        return store_maps(given, needs, out, overwrite)
    if "model" not in given:
        raise GazeprobeError("Give a results file, or --model.")

    from gazeprobe.pipeline.prepare import prepare

    prepared = prepare(Request(**given), needs, out, overwrite)

    from gazeprobe.pipeline.run import run_model

    return run_model(prepared)
