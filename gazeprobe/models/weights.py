"""Reads another library's checkpoint file, without running any of it."""

import pickle
import re
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file

from gazeprobe.errors import GazeprobeError, some

Weights = dict[str, torch.Tensor]
_WRAPPERS = ("state_dict", "model_state", "model_state_dict", "model", "module", "net")
# What training checkpoints hold beside their weights. None of it is needed, so none of it is built.
_IGNORED = (
    "argparse.Namespace",
    "builtins.getattr",
    "mmengine.logging.history_buffer.HistoryBuffer",
    "numpy.dtype",
    "numpy.ndarray",
    *(f"numpy.{core}.multiarray.{name}" for core in ("core", "_core") for name in ("scalar", "_reconstruct")),
    *(f"{module}.{name}Path" for module in ("pathlib", "pathlib._local") for name in ("Posix", "Windows")),
)
_DICTIONARIES = tuple(
    f"{module}.AttributeDict"
    for module in (
        "lightning.fabric.utilities.data",
        "lightning_fabric.utilities.data",
        "pytorch_lightning.utilities.parsing",
    )
)


class _Inert:
    """Stands in for an ignored class or function."""

    def __init__(self, *_: object) -> None:
        pass

    def __setstate__(self, _: object) -> None:
        pass


@dataclass(frozen=True)
class Stored:
    """A file's state dict, and the text of the configuration that PySlowFast or mmengine stored with it."""

    weights: Weights
    config: str = ""


def read_stored(path: Path) -> Stored:
    """Read a safetensors or torch file, whatever its name ends in."""
    with path.open("rb") as file:
        head = file.read(4096)
    stand_ins: list[Any] = [*((_Inert, name) for name in _IGNORED), *((dict, name) for name in _DICTIONARIES)]
    try:
        if head[8:9] == b"{":
            return Stored(load_file(path))
        with (
            path.open("rb") as file,
            torch.serialization.safe_globals(stand_ins),
            warnings.catch_warnings(action="ignore"),
        ):
            stored = torch.load(file, map_location="cpu", weights_only=True)
    except (SafetensorError, pickle.UnpicklingError, RuntimeError, EOFError, LookupError, ValueError, OSError) as error:
        raise GazeprobeError(f"{path} {_diagnosis(head, str(error))}") from None

    about = stored if isinstance(stored, dict) else {}
    meta = about["meta"] if isinstance(about.get("meta"), dict) else {}
    config = next(
        (text for text in (about.get("cfg"), meta.get("cfg"), meta.get("config")) if isinstance(text, str)), ""
    )
    for wrapper in _WRAPPERS:
        if isinstance(stored, dict) and isinstance(stored.get(wrapper), dict):
            stored = stored[wrapper]
    if not (isinstance(stored, dict) and stored and all(isinstance(one, torch.Tensor) for one in stored.values())):
        raise GazeprobeError(f"{path} holds no state dict, bare or under {some(_WRAPPERS, 9)}.")
    return Stored(stored, config)


def _diagnosis(head: bytes, error: str) -> str:
    resave = "Save its state dict alone, with its own library: torch.save(model.state_dict(), path)."
    if head.startswith(b"version https://git-lfs"):
        return "is only a Git LFS pointer. Fetch the file with `git lfs pull`."
    if b"blobs" in head[:64]:
        return f"is a Caffe2 pickle. Load it in PySlowFast, which converts it. {resave}"
    if unsafe := re.search(r"GLOBAL (\S+)", error):
        return f"holds a {unsafe[1]}, which is not safe to unpickle. {resave}"
    if "Unsupported operand" in error and head.startswith((b"PK", b"\x80")):
        return f"is a pickle of a newer protocol, which cannot be opened safely. {resave}"
    if "TorchScript" in error:
        return f"is a TorchScript program, whose layers cannot be read. {resave}"
    return "is no torch or safetensors file, or is cut short. Download or copy it again."


def unwrap(weights: Mapping[str, torch.Tensor], keys: Iterable[str], source: object, prefix: str | None) -> Weights:
    """The network inside DataParallel, Lightning or any other wrapper, found by one of the ``keys`` that it may have.

    Without a ``prefix``, there must be one such network and nothing beside it.
    """
    if prefix is None:
        endings = tuple(f".{key}" for key in keys)
        # The first ending that occurs decides, since a family's key may be the tail of another's.
        ending = next((one for one in endings if any(f".{key}".endswith(one) for key in weights)), None)
        prefixes = sorted({key.removesuffix(ending[1:]) for key in weights if ending and f".{key}".endswith(ending)})
        if len(prefixes) > 1:
            raise GazeprobeError(f"{source} holds networks under {some(prefixes)}. Choose one with --set prefix=.")
        prefix = prefixes[0] if prefixes else ""
        if beside := [key for key in weights if not key.startswith(prefix)]:
            raise GazeprobeError(
                f"{source} holds a network under {prefix!r}, and beside it {some(beside)}. If those take no part in "
                f"its logits, pass --set prefix={prefix}; if they do, use --model file.py:function."
            )
    prefix = prefix and prefix.removesuffix(".") + "."
    if not (inside := {key.removeprefix(prefix): value for key, value in weights.items() if key.startswith(prefix)}):
        raise GazeprobeError(f"No key of {source} starts with {prefix!r}. They begin {some(weights, 3)}.")
    return inside


def repeats(weights: Iterable[str], pattern: str) -> int:
    """How many numbered blocks the keys name; ``pattern`` captures the number."""
    return len({match[1] for key in weights if (match := re.match(pattern, key))})
