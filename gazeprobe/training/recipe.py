"""A training recipe: a TOML file, checked key by key. docs/training.md describes each setting."""

import difflib
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from gazeprobe.data.windows import require_protocol
from gazeprobe.errors import GazeprobeError
from gazeprobe.files import open_text

Count = Annotated[int, Field(ge=1, le=10**8)]
Size = Annotated[int, Field(ge=1, le=4096)]
Share = Annotated[float, Field(ge=0, lt=1)]
Positive = Annotated[float, Field(gt=0)]
Colour = Annotated[list[float], Field(min_length=3, max_length=3)]
# Settings that name a file or folder, unless they hold one of these words.
_PATHS = {
    ("data", "path"): (),
    ("data", "flow"): ("tvl1", "dis"),
    **{("start", stream): ("scratch", "imagenet") for stream in ("rgb", "flow", "gaze")},
}


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)


class Data(_Section):
    """What to train, validate and test on."""

    path: str | None = None
    train: str | None = None
    test: str | None = None
    validation: str | Share = 0.0
    flow: str = "tvl1"


class Network(_Section):
    """The arguments of ``StreamNet`` or ``STAM``. One that is not given keeps that class's default."""

    family: Literal["streams", "stam"] = "streams"
    streams: list[Literal["rgb", "flow", "gaze"]] = ["rgb"]
    backbone: Literal["resnet", "inception"] | None = None
    fusion: Literal["cma", "non-local"] | None = None
    after: list[str] | None = None
    aggregate: Literal["sum", "concat"] | None = None
    width: Annotated[int, Field(ge=1, le=512)] | None = None
    depths: list[Annotated[int, Field(ge=1, le=100)]] | None = None
    variant: Literal["original", "mmaction2", "pyslowfast"] | None = None
    activation: Literal["relu", "leaky-relu", "swish", "gelu", "mish"] | None = None
    attention_blocks: int | None = None
    normalisation: Literal["min-max", "subtract-min"] | None = None
    dropout: Share | None = None


class Start(_Section):
    """Each stream's first weights: ``scratch``, ``imagenet`` or a file."""

    rgb: str = "scratch"
    flow: str = "scratch"
    gaze: str = "scratch"
    head: bool = False


class Input(_Section):
    """The fields of the ``Model``."""

    frames: Size = 32
    stride: Size = 2
    resize: Size = 256
    crop: Size = 224
    mean: Colour | None = None
    std: Colour | None = None
    gaze_sigma: Positive = 40.0
    gaze_events: Literal["fixations", "all"] = "fixations"


class Augment(_Section):
    """What varies from one showing of a clip to the next, besides the window's start."""

    crop: bool = True
    flip: bool = True
    flip_negates_flow: bool = True
    jitter: Share = 0.0


class Training(_Section):
    """The optimiser and its schedule. A step is one update of the weights."""

    steps: Annotated[int, Field(ge=0, le=10**8)] = 1000
    batch_size: Size = 8
    accumulate: Size = 1
    optimiser: Literal["sgd", "ranger"] = "sgd"
    rate: Positive | None = None
    momentum: Share = 0.9
    weight_decay: Annotated[float, Field(ge=0)] = 0.0
    clip_norm: Positive | None = None
    schedule: Literal["step", "plateau", "cosine"] = "step"
    milestones: list[Count] = []
    factor: Annotated[float, Field(gt=0, lt=1)] = 0.1
    patience: Annotated[int, Field(ge=0)] = 5
    validate_every: Count = 100
    precision: Literal["auto", "fp32", "bf16", "fp16"] = "auto"
    freeze: str | None = None
    batch_norm_momentum: Annotated[float, Field(gt=0, le=1)] | None = None
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0


class Supervision(_Section):
    """The gaze target of STAM's attention."""

    weight: Annotated[float, Field(ge=0)] = 0.1
    sigma_cells: Positive | None = None
    cell_centres: bool = True


class Test(_Section):
    """The protocol that the checkpoint records for ``evaluate``."""

    windows: int | str = 10
    consensus: Literal["probabilities", "logits"] = "probabilities"


class Recipe(_Section):
    """Everything that decides a training run."""

    data: Data = Data()
    network: Network = Network()
    start: Start = Start()
    input: Input = Input()
    augment: Augment = Augment()
    training: Training = Training()
    supervision: Supervision = Supervision()
    test: Test = Test()

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        require_protocol(self.test.windows)
        if self.training.schedule == "plateau" and not self.data.validation:
            raise GazeprobeError("the plateau schedule needs data.validation: a split's name, or a share like 0.1.")
        if "supervision" in self.model_fields_set and self.network.family != "stam":
            raise GazeprobeError("[supervision] is for STAM's attention, but network.family is not 'stam'.")
        return self


def read_recipe(path: Path, overrides: Mapping[str, object] | None = None, fold: int = 1) -> Recipe:
    """Read a recipe with its bases, apply ``section.key`` overrides, and put ``fold`` in the place of ``{fold}``."""
    settings = _read(path, ())
    for name, value in (overrides or {}).items():
        section, _, key = name.partition(".")
        settings = _merged(settings, _located({section: {key: value}}, Path()))
    return make_recipe(_with_fold(settings, fold), str(path))


def make_recipe(settings: Mapping[str, Any], source: str) -> Recipe:
    """Check settings, naming each key that is mistyped or has a wrong value."""
    try:
        return Recipe.model_validate(settings)
    except ValidationError as error:
        faults = {fault["loc"][:2]: _describe(fault) for fault in reversed(error.errors())}
        raise GazeprobeError(f"{source}: {' '.join(reversed(faults.values()))}") from None
    except GazeprobeError as error:
        raise GazeprobeError(f"{source}: {error}") from None


def _describe(fault: Mapping[str, Any]) -> str:
    name = ".".join(map(str, fault["loc"][:2]))
    if fault["type"] != "extra_forbidden":
        return f"{name} is {fault['input']!r}, but {fault['msg'].replace('Input', 'it').replace('List', 'it')}."
    known = [
        "base",
        *Recipe.model_fields,
        *(f"{section}.{key}" for section, keys in Recipe().model_dump().items() for key in keys),
    ]
    alike = [one for one in known if one.endswith(f".{fault['loc'][-1]}")] or difflib.get_close_matches(
        name, known, n=1
    )
    return f"{name} is not a setting." + (f" Did you mean {alike[0]}?" if alike else "")


def _read(path: Path, within: tuple[Path, ...]) -> dict[str, Any]:
    if path.resolve() in within:
        raise GazeprobeError(f"{path} is its own base.")
    with open_text(path) as lines:
        try:
            own = tomllib.loads("".join(lines))
        except tomllib.TOMLDecodeError as error:
            raise GazeprobeError(f"{path} is not valid TOML: {error}.") from None
    bases, settings = own.pop("base", []), dict[str, Any]()
    for base in bases if isinstance(bases, list) else [bases]:
        settings = _merged(settings, _read(path.parent / str(base), (*within, path.resolve())))
    return _merged(settings, _located(own, path.parent))


def _merged(under: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    both = {name for name in over if isinstance(over[name], dict) and isinstance(under.get(name), dict)}
    return under | over | {name: under[name] | over[name] for name in both}


def _located(settings: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Make paths absolute, from the folder of the file that states them."""
    for (section, key), words in _PATHS.items():
        value = settings[section].get(key) if isinstance(settings.get(section), dict) else None
        if isinstance(value, str | Path) and value not in words:
            settings[section][key] = str((folder / Path(value).expanduser()).resolve())
    return settings


def _with_fold(value: Any, fold: int) -> Any:
    if isinstance(value, dict):
        return {key: _with_fold(item, fold) for key, item in value.items()}
    return value.replace("{fold}", str(fold)) if isinstance(value, str) else value
