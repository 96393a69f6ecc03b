"""The description inside a gazeprobe checkpoint. Reading it needs no torch."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open

from gazeprobe.errors import GazeprobeError
from gazeprobe.files import find_recorded

KEY = "gazeprobe"
VERSION = 1


@dataclass(frozen=True)
class Description:
    """What a checkpoint says of itself.

    Attributes:
        architecture: The network's family.
        config: The arguments that build the network.
        model: The fields of its ``Model``.
        data: The dataset that it was trained on, if recorded.
        test_split: That dataset's split to test it on, if recorded.
        flow_frames: The folder of flow frames that it was trained on, if any.
        training: The ``recipe``, its ``fingerprint``, and the ``split`` and ``clips`` (by ``clip_key``) trained on.
    """

    architecture: str
    config: dict[str, Any]
    model: dict[str, Any]
    data: Path | None
    test_split: str | None
    flow_frames: Path | None
    training: dict[str, Any]


def is_checkpoint(path: Path) -> bool:
    """Whether a file is a whole safetensors file with a gazeprobe description."""
    return KEY in (_metadata(path) or {})


def _metadata(path: Path) -> dict[str, str] | None:
    try:
        with safe_open(path, framework="numpy") as file:
            return file.metadata() or {}
    except (SafetensorError, OSError):
        return None


def read_description(path: Path) -> Description:
    """Read a checkpoint's description, and refuse any other file."""
    if KEY not in (metadata := _metadata(path) or {}):
        raise GazeprobeError(f"{path} is not a gazeprobe checkpoint, or is cut short.")
    try:
        stored = json.loads(metadata[KEY])
        if stored["version"] > VERSION:
            raise GazeprobeError(f"{path} was written by a newer gazeprobe (format {stored['version']}). Upgrade.")
        data, flow = (
            stored[name] and find_recorded(stored[name][0], stored[name][1], path) for name in ("data", "flow_frames")
        )
        return Description(
            stored["architecture"],
            stored["config"],
            stored["model"],
            data,
            stored["test_split"],
            flow,
            stored["training"],
        )
    except (ValueError, KeyError, TypeError):
        raise GazeprobeError(f"{path} has a damaged description. Restore the file.") from None
