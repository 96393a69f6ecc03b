"""gazeprobe's own checkpoint: safetensors weights, with a description of the model inside."""

import json
from collections.abc import Mapping
from pathlib import Path

import torch
from safetensors.torch import load_file, save
from torch import nn

from gazeprobe.errors import GazeprobeError, some
from gazeprobe.files import PathLike, check_output, relative_to_file, replacing
from gazeprobe.models import description
from gazeprobe.models.inception import InceptionI3D
from gazeprobe.models.model import Model
from gazeprobe.models.resnet import ResNetI3D
from gazeprobe.models.stam import STAM
from gazeprobe.models.streams import StreamNet

_ARCHITECTURES: dict[str, type[nn.Module]] = {
    "resnet-i3d": ResNetI3D,
    "inception-i3d": InceptionI3D,
    "streams": StreamNet,
    "stam": STAM,
}


def save_checkpoint(
    model: Model,
    path: PathLike,
    *,
    data: PathLike | None = None,
    test_split: str | None = None,
    flow_frames: PathLike | None = None,
    training: Mapping[str, object] | None = None,
    overwrite: bool = False,
) -> None:
    """Write a model whose network is one of gazeprobe's.

    Args:
        model: The model.
        path: Ends in ``.safetensors``.
        data: The dataset that analyses use when they are given none.
        test_split: The split that they use when they are given none.
        flow_frames: The folder of flow frames that they use when they are given none.
        training: How the model was trained, as ``train`` records it.
        overwrite: Replace an existing file.
    """
    path = Path(path)
    check_output(path, [".safetensors"], overwrite=overwrite)
    architecture = {family: name for name, family in _ARCHITECTURES.items()}.get(type(model.net))
    if architecture is None:
        raise GazeprobeError(f"A checkpoint cannot rebuild a {type(model.net).__name__}. Use --model file.py:function.")
    stored = {
        "version": description.VERSION,
        "architecture": architecture,
        "config": model.net.config,
        "model": model.settings(),
        **{
            name: place and [str(Path(place).resolve()), relative_to_file(Path(place), path)]
            for name, place in (("data", data), ("flow_frames", flow_frames))
        },
        "training": training or {},
        "test_split": test_split,
    }
    weights = {name: value.detach().cpu().contiguous() for name, value in model.net.state_dict().items()}
    with replacing(path) as scratch:
        scratch.write_bytes(save(weights, metadata={description.KEY: json.dumps(stored)}))


def load_checkpoint(path: Path) -> Model:
    """Rebuild a checkpoint's model."""
    described = description.read_description(path)
    if described.architecture not in _ARCHITECTURES:
        raise GazeprobeError(f"{path} holds a {described.architecture!r} network, unknown to this gazeprobe. Upgrade.")
    with torch.device("meta"):
        net = _ARCHITECTURES[described.architecture](**described.config)
    load_strictly(net, load_file(path), path)
    return Model(net.eval(), **described.model, name=path.resolve().parent.name if path.stem == "model" else path.name)


def load_strictly(net: nn.Module, weights: Mapping[str, torch.Tensor], source: object) -> None:
    """Give ``net`` these weights. One key that is missing, unexpected or of another shape is an error."""
    wanted = net.state_dict()
    # Older torch did not store this counter, which only training reads.
    weights = {key: torch.tensor(0) for key in wanted if key.endswith("num_batches_tracked")} | dict(weights)
    require_fit(
        source,
        missing=[key for key in wanted if key not in weights],
        unexpected=[key for key in weights if key not in wanted],
        misshapen=[key for key in wanted if key in weights and wanted[key].shape != weights[key].shape],
    )
    net.load_state_dict(weights, assign=True)


def require_fit(source: object, **faults: list[str]) -> None:
    """Raise if any of the named lists of keys is not empty."""
    if found := [f"{fault} {some(keys)}" for fault, keys in faults.items() if keys]:
        raise GazeprobeError(f"The weights in {source} do not fit the network: {'; '.join(found)}.")
