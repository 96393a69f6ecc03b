"""What ``--model`` takes. Tells the kinds apart, and what is known of each, before torch is imported."""

import json
import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gazeprobe.data.labels import unnamed_classes
from gazeprobe.errors import GazeprobeError, some
from gazeprobe.files import PathLike, open_text
from gazeprobe.models.description import Description, is_checkpoint, read_description
from gazeprobe.progress import say

if TYPE_CHECKING:
    from gazeprobe.models.model import Model

_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_FILE_ENDINGS = (".safetensors", ".pt", ".pth", ".pyth", ".ckpt", ".pkl", ".bin", ".py")
# The fields of a ``Model`` that ``--set`` may change.
_SETTABLE = (
    "frames",
    "stride",
    "resize",
    "crop",
    "mean",
    "std",
    "layer",
    "layout",
    "grid",
    "extra_tokens",
    "flow",
    "name",
)


@dataclass(frozen=True)
class ModelSource:
    """A model that has been found, but not yet loaded.

    Attributes:
        name: As the user gave it.
        build: Loads it, given a zero-shot model's vocabulary and the settings, of which it removes those that it uses.
        zero_shot: Whether its classes are whatever it is given.
        foreign: Whether its preprocessing is its family's, and not stated by the user or by gazeprobe's training.
        classes: Its classes, where known.
        about: What it says of itself, if it is a checkpoint.
        code: The file that builds it.
    """

    name: str
    build: "Callable[[Sequence[str], dict[str, Any]], Model]"
    zero_shot: bool = False
    foreign: bool = False
    classes: Sequence[str] | None = None
    about: Description | None = None
    code: Path | None = None

    def load(
        self, classes: Sequence[str] | None, settings: Mapping[str, Any] | None = None, numbered: Sequence[str] = ()
    ) -> "Model":
        """Load the model.

        Args:
            classes: Names its outputs, or is a zero-shot model's vocabulary.
            settings: Fields to change, and answers to what its loader asks.
            numbered: The data's classes, if the data numbers them. They name as many outputs that have no names.
        """
        if self.zero_shot and not classes:
            raise GazeprobeError(
                f"{self.name} chooses among the action names that it is given, and the data names none. "
                "Pass --classes FILE, with a name a line."
            )
        fields = dict(settings or {})
        model = self.build(classes or (), fields)
        if classes and len(classes) != len(model.classes):
            raise GazeprobeError(f"--classes names {len(classes)} classes, but {self.name} has {len(model.classes)}.")
        if not classes and list(model.classes) == unnamed_classes(len(numbered)):
            say(f"Classes: the dataset's {len(numbered)}, in the order of its ids")
            classes = numbered
        if unknown := [name for name in fields if name not in _SETTABLE]:
            raise GazeprobeError(
                f"--set {some(unknown)} does not apply to {self.name}. It takes {', '.join(_SETTABLE)}."
            )
        if "layer" in fields:  # stages hold only for the layer that they were declared with
            fields["stages"] = ()
        fields.setdefault(
            "name", model.name or (Path(self.name).resolve().name if Path(self.name).exists() else self.name)
        )
        try:
            model = replace(model, classes=classes or model.classes, **fields)
        except (TypeError, ValueError):
            raise GazeprobeError(
                f"--set has a value of the wrong kind in {fields}. Write lists like [1,2,3]."
            ) from None
        if self.foreign:
            say(f"Model: {model.describe()}. --set changes any that is not as it was trained.")
        return model


def find_model(model: "Model | PathLike") -> ModelSource:
    """Find what ``--model`` names."""
    if not isinstance(model, str | os.PathLike):
        if not isinstance(model, _module("model").Model):
            raise GazeprobeError(f"model must be a gazeprobe.Model, a path or a name; got {type(model).__name__}.")
        return ModelSource(type(model.net).__name__, lambda *_: model, classes=model.classes)

    name, path = os.fspath(model), Path(model).expanduser()
    file, _, function = name.rpartition(":")
    if file.endswith(".py"):
        code = Path(file).expanduser()
        if not code.is_file():
            raise GazeprobeError(f"{code} does not exist.")
        return ModelSource(name, lambda *_: _module("builder").load_built(code, function), code=code)
    if path.is_file():
        if path.suffix == ".py":
            raise GazeprobeError(f"Name the function in {path} that builds the model, like --model {name}:build.")
        if not is_checkpoint(path):
            return ModelSource(name, lambda _, settings: _module("foreign").load_foreign(path, settings), foreign=True)
        about = read_description(path)
        return ModelSource(
            name, lambda *_: _module("checkpoint").load_checkpoint(path), classes=about.model["classes"], about=about
        )
    if (path / "config.json").is_file():
        return _hub(name, str(path), path / "config.json")
    if _HUB_NAME.fullmatch(name) and not path.exists() and not name.endswith(_FILE_ENDINGS):
        return _hub(name, name, _download_config(name))
    raise GazeprobeError(
        f"{name} {'is a folder without config.json' if path.is_dir() else 'does not exist'}. "
        "--model takes a checkpoint, a Hugging Face name or folder, or file.py:function."
    )


def load_model(
    model: PathLike, *, classes: Sequence[str] | None = None, settings: Mapping[str, Any] | None = None
) -> "Model":
    """Load anything that ``--model`` takes. ``classes`` and ``settings`` are ``--classes`` and ``--set``."""
    return find_model(model).load(classes, settings)


def _module(name: str) -> Any:
    """One of the loaders, which import torch."""
    return import_module(f"gazeprobe.models.{name}")


def _hub(name: str, place: str, config: Path) -> ModelSource:
    with open_text(config) as lines:
        try:
            zero_shot = json.loads("".join(lines))["model_type"] == "xclip"
        except (ValueError, LookupError, TypeError):
            raise GazeprobeError(f"{config} is not the configuration of a transformers model.") from None
    if zero_shot:
        return ModelSource(name, lambda classes, _: _module("xclip").load_xclip(place, classes), True, True)
    return ModelSource(name, lambda _, settings: _module("hub").load_classifier(place, settings), foreign=True)


def _download_config(name: str) -> Path:
    try:
        from huggingface_hub import hf_hub_download

        return Path(hf_hub_download(name, "config.json"))
    except ImportError:
        raise GazeprobeError(f"{name} is no file here. For Hugging Face, install the hub extra: '.[hub]'.") from None
    except (OSError, ValueError) as error:
        raise GazeprobeError(
            f"{name} is no checkpoint here, and cannot be loaded from Hugging Face: {str(error).splitlines()[0]}"
        ) from error
