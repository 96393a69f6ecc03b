"""``--model`` for another library's checkpoint: its keys tell its family, and so its loader."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from gazeprobe.errors import GazeprobeError, some
from gazeprobe.models import hub, i3d, pretrained, torchvision_video
from gazeprobe.models.model import Model
from gazeprobe.models.weights import Stored, Weights, read_stored, unwrap

# A key that only one family has, and its loader. A loader removes from the settings those that it uses.
_LOADERS: dict[str, Callable[[Stored, str, dict[str, Any]], Model]] = {
    **{family.key: i3d.load_i3d for family in pretrained.VIDEO_FAMILIES},
    **dict.fromkeys(torchvision_video.KEYS, torchvision_video.load_torchvision),
    **dict.fromkeys(hub.KEYS, hub.load_state),
}
OWN_CODE = """Any PyTorch network can be described in a file, and passed as --model my_model.py:build:

    import gazeprobe, torch

    def build():
        net = MyNetwork()  # (B, 3, T, H, W) -> (B, classes) logits
        net.load_state_dict(torch.load("weights.pt"))
        return gazeprobe.Model(net, layer="layer4", classes=["cut", "pour"], frames=32, stride=2)

gazeprobe's examples/ folder has such files for SlowFast, X3D and a 2D network."""


def load_foreign(path: Path, settings: dict[str, Any]) -> Model:
    """The model in a checkpoint that gazeprobe did not write."""
    stored = read_stored(path)
    weights = unwrap(stored.weights, _LOADERS, path, settings.pop("prefix", None))
    key = next((key for key in _LOADERS if key in weights), None)
    if key is None or _is_lookalike(weights, key):
        raise GazeprobeError(
            f"{path} is not a gazeprobe checkpoint, nor a network that is known by its keys, which begin "
            f"{some(weights, 3)}. {OWN_CODE}"
        )
    return _LOADERS[key](Stored(weights, stored.config), str(path), settings)


def _is_lookalike(weights: Weights, key: str) -> bool:
    """SlowFast, X3D, Non-local and 2D networks have an I3D's key too."""
    marks = ("pathway1", "conv_xy", "nonlocal", "non_local")
    return (weights[key].ndim == 4 and "conv." in key) or any(mark in name for name in weights for mark in marks)
