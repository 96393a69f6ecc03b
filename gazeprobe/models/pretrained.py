"""Other libraries' weights under our names: I3D checkpoints, and ImageNet networks to inflate."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import torch
from safetensors.torch import load_file
from torch import nn

from gazeprobe.errors import GazeprobeError, some
from gazeprobe.models.checkpoint import require_fit
from gazeprobe.models.weights import Weights, unwrap

_UNIT = ((0.5,) * 3, (0.5,) * 3)
_IMAGENET = ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
_LETTERS = {"1": "a", "2": "b", "3": "c"}


@dataclass(frozen=True)
class Family:
    """One library's naming of one backbone.

    Attributes:
        name: For messages.
        key: A key that only this family has.
        renames: Substitutions that turn its keys into ours, under ``backbone.``, ``attention.`` and ``head.``.
        scaling: The mean and std that its RGB input had.
        config: Arguments that our network needs in order to compute what it does.
    """

    name: str
    key: str
    renames: tuple[tuple[str, Any], ...]
    scaling: tuple[tuple[float, ...], tuple[float, ...]]
    config: dict[str, str] = field(default_factory=dict)


def _stage(match: re.Match[str]) -> str:
    return f"res{int(match[1]) + 1}."


_PIERGIAJ = (
    (r"^logits\.conv3d", "head.fc"),
    (r"\.conv3d\.", ".conv."),
    (r"^attention_inc(?:_(\d))?\.", lambda match: f"attention.blocks.{int(match[1] or 1) - 1}."),
    (r"^attention_pred", "attention.predict"),
)
VIDEO_FAMILIES = (
    Family("Lu's STAM", "attention_pred.conv3d.weight", _PIERGIAJ, _UNIT, {"normalisation": "subtract-min"}),
    Family("piergiaj's I3D", "Mixed_3b.b1a.bn.weight", _PIERGIAJ, _UNIT),
    Family(
        "mmaction2's I3D",
        "backbone.conv1.conv.weight",
        (
            (r"^backbone\.conv1", "stem"),
            (r"^backbone\.layer(\d)\.", _stage),
            (r"\.conv(\d)\.", lambda match: f".{_LETTERS[match[1]]}."),
            ("downsample", "shortcut"),
            (r"^cls_head\.fc_cls", "head.fc"),
        ),
        _IMAGENET,
        {"variant": "mmaction2"},
    ),
    Family(
        "PySlowFast's I3D",
        "s1.pathway0_stem.conv.weight",
        (
            (r"^s1\.pathway0_stem", "stem"),
            (r"^s(\d)\.pathway0_res", r"res\1."),
            ("branch1", "branch2.shortcut"),
            (r"branch2\.(\w+)_bn", r"\1.bn"),
            (r"branch2\.(\w+)", r"\1.conv"),
            (r"^head\.projection", "head.fc"),
        ),
        ((0.45,) * 3, (0.225,) * 3),
        {"variant": "pyslowfast"},
    ),
)
FAMILIES = (
    *VIDEO_FAMILIES,
    Family(
        "a 2D ResNet",
        "layer1.0.conv1.weight",
        (
            (r"^(conv|bn)1", r"stem.\1"),
            (r"^layer(\d)\.", _stage),
            (r"\.(conv|bn)(\d)", lambda match: f".{_LETTERS[match[2]]}.{match[1]}"),
            (r"downsample\.0", "shortcut.conv"),
            (r"downsample\.1", "shortcut.bn"),
            (r"^fc", "head.fc"),
        ),
        _IMAGENET,
    ),
    Family(
        "torchvision's GoogLeNet",
        "inception3a.branch1.conv.weight",
        (
            (r"^conv(\d)", lambda match: "Conv3d_" + ("1a_7x7", "2b_1x1", "2c_3x3")[int(match[1]) - 1]),
            # torchvision letters a stage's blocks from a, and I3D from b.
            (r"^inception(\d)(\w)", lambda match: f"Mixed_{match[1]}{chr(ord(match[2]) + 1)}"),
            ("branch1", "b0"),
            (r"branch(\d)\.(\d)", lambda match: f"b{int(match[1]) - 1}{'ab'[int(match[2])]}"),
            (r"^fc", "head.fc"),
        ),
        _UNIT,
    ),
)


@dataclass(frozen=True)
class Pretrained:
    """One stream's weights under our names, by part (``backbone``, ``attention``, ``head``), and what they expect."""

    source: str
    parts: dict[str, Weights]
    scaling: tuple[Any, Any]
    config: Mapping[str, Any]

    def load_into(self, module: nn.Module, part: str, *, fresh: tuple[str, ...] = ()) -> None:
        """Copy one part's weights into ``module``, strictly, but for the keys that start with one of ``fresh``."""
        wanted, given = module.state_dict(), self.parts.get(part, {})
        fitted = {key: _fit(value, wanted[key]) for key, value in given.items() if key in wanted}
        require_fit(
            self.source,
            missing=[
                key for key in wanted if key not in given and not key.startswith(fresh) and "num_batches" not in key
            ],
            unexpected=[key for key in given if key not in wanted],
            misshapen=[key for key, value in fitted.items() if value.shape != wanted[key].shape],
        )
        module.load_state_dict(fitted, strict=False)


def _fit(value: torch.Tensor, like: torch.Tensor) -> torch.Tensor:
    """Inflate a 2D kernel by spreading it evenly over time, and over the channels of an input that is not RGB."""
    if value.ndim == 4 and like.ndim == 5:
        if value.shape[1] == 3 != like.shape[1]:
            value = value.sum(1, keepdim=True).expand(-1, like.shape[1], -1, -1) / like.shape[1]
        return value[:, :, None].expand(-1, -1, like.shape[2], -1, -1) / like.shape[2]
    return value.flatten(1) if value.ndim == 5 and like.ndim == 2 else value


def recognise(weights: Mapping[str, torch.Tensor], source: str) -> Pretrained:
    """Tell a state dict's family from its keys, and rename them."""
    weights = unwrap(weights, (family.key for family in FAMILIES), source, None)
    family = next((family for family in FAMILIES if family.key in weights), None)
    if family is None:
        known = ", ".join(family.name for family in FAMILIES)
        raise GazeprobeError(
            f"{source} is none of: {known}, or a gazeprobe checkpoint. Its keys begin {some(weights, 3)}."
        )
    parts: dict[str, Weights] = {}
    for key, value in weights.items():
        if not key.startswith(("data_preprocessor.", "aux1.", "aux2.")):
            for pattern, replacement in family.renames:
                key = re.sub(pattern, replacement, key)
            part, _, rest = (key if key.startswith(("head.", "attention.")) else f"backbone.{key}").partition(".")
            parts.setdefault(part, {})[rest] = value
    scaling: tuple[Any, Any] = family.scaling
    if (mean := weights.get("data_preprocessor.mean")) is not None and mean.numel() == 3 and mean.max() > 1:
        scaling = ((mean.flatten() / 255).tolist(), (weights["data_preprocessor.std"].flatten() / 255).tolist())
    return Pretrained(f"{source} ({family.name})", parts, scaling, family.config)


def imagenet(backbone: str) -> Pretrained:
    """Download ImageNet weights: timm's ResNet-50, or torchvision's GoogLeNet."""
    try:
        if backbone == "inception":
            from torchvision.models import GoogLeNet_Weights

            return recognise(GoogLeNet_Weights.IMAGENET1K_V1.get_state_dict(), "ImageNet weights")
        from huggingface_hub import hf_hub_download

        return recognise(load_file(hf_hub_download("timm/resnet50.a1_in1k", "model.safetensors")), "ImageNet weights")
    except ImportError:
        raise GazeprobeError("ImageNet weights need gazeprobe's hub extra: pip install '.[hub]'.") from None
    except OSError as error:
        raise GazeprobeError(f"ImageNet weights cannot be downloaded ({error}). Name a file of them instead.") from None
