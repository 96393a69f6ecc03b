"""What ``--model`` takes. Tells the kinds apart, and what is known of each, before torch is imported."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from gazeprobe.errors import GazeprobeError
from gazeprobe.files import PathLike
from gazeprobe.models.description import Description, read_description

if TYPE_CHECKING:
    from gazeprobe.models.model import Model

_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_FILE_ENDINGS = (".safetensors", ".pt", ".pth", ".pyth", ".ckpt", ".pkl", ".bin", ".py")


@dataclass(frozen=True)
class ModelSource:
    """A model that has been found, but not yet loaded.

    Attributes:
        name: As the user gave it.
        build: Loads it. A zero-shot model is given its vocabulary.
        zero_shot: Whether its classes are whatever it is given.
        classes: Its classes, where known.
        about: What it says of itself, if it is a checkpoint.
        code: The file that builds it.
    """

    name: str
    build: "Callable[[Sequence[str]], Model]"
    zero_shot: bool = False
    classes: Sequence[str] | None = None
    about: Description | None = None
    code: Path | None = None

    def load(self, classes: Sequence[str] | None) -> "Model":
        """Load the model. ``classes`` names its outputs, or is a zero-shot model's vocabulary."""
        if self.zero_shot and not classes:
            raise GazeprobeError(
                f"{self.name} chooses among the action names that it is given, and the data names none. "
                "Pass --classes FILE, with a name a line."
            )
        model = self.build(classes or ())
        if classes and len(classes) != len(model.classes):
            raise GazeprobeError(f"--classes names {len(classes)} classes, but {self.name} has {len(model.classes)}.")
        return replace(model, classes=classes or model.classes, name=model.name or self.name)


def find_model(model: "Model | PathLike") -> ModelSource:
    """Find what ``--model`` names."""
    if not isinstance(model, str | os.PathLike):
        from gazeprobe.models.model import Model

        if not isinstance(model, Model):
            raise GazeprobeError(f"model must be a gazeprobe.Model, a path or a name; got {type(model).__name__}.")
        return ModelSource(type(model.net).__name__, lambda _: model, classes=model.classes)

    name, path = os.fspath(model), Path(model).expanduser()
    file, _, function = name.rpartition(":")
    if file.endswith(".py"):
        code = Path(file).expanduser()
        if not code.is_file():
            raise GazeprobeError(f"{code} does not exist.")
        return ModelSource(name, lambda _: _built(code, function), code=code)
    if path.is_file():
        if path.suffix == ".py":
            raise GazeprobeError(f"Name the function in {path} that builds the model, like --model {name}:build.")
        about = read_description(path)
        return ModelSource(name, lambda _: _checkpoint(path), False, about.model["classes"], about)
    if (path / "config.json").is_file():
        return ModelSource(name, lambda classes: _hub(str(path), classes), zero_shot=True)
    if _HUB_NAME.fullmatch(name) and not path.exists() and not name.endswith(_FILE_ENDINGS):
        return ModelSource(name, lambda classes: _hub(name, classes), zero_shot=True)
    raise GazeprobeError(
        f"{name} {'is a folder without config.json' if path.is_dir() else 'does not exist'}. "
        "--model takes a gazeprobe checkpoint, a Hugging Face name or folder, or file.py:function."
    )


def load_model(model: PathLike, *, classes: Sequence[str] | None = None) -> "Model":
    """Load anything that ``--model`` takes. ``classes`` names the outputs, or is a zero-shot model's vocabulary."""
    return find_model(model).load(classes)


def _built(path: Path, function: str) -> "Model":
    from gazeprobe.models.builder import load_built

    return load_built(path, function)


def _checkpoint(path: Path) -> "Model":
    from gazeprobe.models.checkpoint import load_checkpoint

    return load_checkpoint(path)


def _hub(name: str, classes: Sequence[str]) -> "Model":
    from gazeprobe.models.xclip import load_xclip

    return load_xclip(name, classes)
