"""torchvision's video models, built by torchvision itself, each with the preprocessing of its Kinetics weights."""

from typing import Any

from torch import nn

from gazeprobe.data.labels import unnamed_classes
from gazeprobe.errors import GazeprobeError
from gazeprobe.models.checkpoint import load_strictly
from gazeprobe.models.model import Model
from gazeprobe.models.weights import Stored, Weights, repeats

Built = tuple[nn.Module, str, dict[str, Any]]


def _resnet(video: Any, weights: Weights) -> Built:
    parts = video.resnet

    def convolution(stage: int) -> type:
        plain = weights.get(f"layer{stage}.0.conv2.0.weight")
        return (
            parts.Conv2Plus1D if plain is None else parts.Conv3DSimple if plain.shape[2] > 1 else parts.Conv3DNoTemporal
        )

    net = parts.VideoResNet(
        parts.Bottleneck if "layer1.0.conv3.0.weight" in weights else parts.BasicBlock,
        [convolution(stage) for stage in range(1, 5)],
        [repeats(weights, rf"layer{stage}\.(\d+)") for stage in range(1, 5)],
        parts.R2Plus1dStem if "stem.3.weight" in weights else parts.BasicStem,
        len(weights["fc.weight"]),
    )
    return net, "r3d_18", {"layer": "layer4", "frames": 16, "stride": 2}


def _s3d(video: Any, weights: Weights) -> Built:
    return video.S3D(len(weights["classifier.1.weight"])), "s3d", {"layer": "features", "frames": 128, "stride": 2}


def _swin(video: Any, weights: Weights) -> Built:
    patches, stages = weights["patch_embed.proj.weight"].shape, range(0, repeats(weights, r"features\.(\d+)"), 2)
    net = video.SwinTransformer3d(
        list(patches[2:]),
        patches[0],
        [repeats(weights, rf"features\.{stage}\.(\d+)") for stage in stages],
        [weights[f"features.{stage}.0.attn.relative_position_bias_table"].shape[1] for stage in stages],
        [8, 7, 7],
        num_classes=len(weights["head.weight"]),
    )
    return net, "swin3d_t", {"layer": "norm", "layout": "b t h w c", "frames": 32, "stride": 2}


def _mvit(video: Any, weights: Weights) -> Built:
    name = "mvit_v1_b" if "pos_encoding.spatial_pos" in weights else "mvit_v2_s"
    net = getattr(video, name)(num_classes=len(weights["head.1.weight"]))
    tokens = {"layout": "b (t h w) c", "grid": (8, 7, 7), "extra_tokens": (1, 0)}
    return net, name, {"layer": f"blocks.{len(net.blocks) - 1}.norm1", "frames": 16, "stride": 4, **tokens}


KEYS = {
    "layer1.0.conv1.1.running_mean": _resnet,
    "features.5.branch1.1.0.0.weight": _s3d,
    "features.0.0.attn.relative_position_bias_table": _swin,
    "pos_encoding.class_token": _mvit,
}


def load_torchvision(stored: Stored, source: str, _settings: dict[str, Any]) -> Model:
    """The model. With 400 outputs, its classes are taken to be those of Kinetics."""
    try:
        from torchvision import models
    except ImportError:
        raise GazeprobeError(f"{source} needs torchvision. Install gazeprobe with its hub extra: '.[hub]'.") from None
    try:
        net, like, fields = next(KEYS[key] for key in KEYS if key in stored.weights)(models.video, stored.weights)
    except (KeyError, ValueError, IndexError) as error:
        raise GazeprobeError(
            f"{source} is a changed video model of torchvision's ({error!r}). Use --model file.py:function."
        ) from None
    load_strictly(net, stored.weights, source)

    published = models.get_model_weights(like).DEFAULT
    preset, kinetics = published.transforms(), published.meta["categories"]
    count = len(next(reversed(net.state_dict().values())))
    resize = preset.resize_size[0] if len(preset.resize_size) == 1 else tuple(preset.resize_size[::-1])
    classes = kinetics if count == len(kinetics) else unnamed_classes(count)
    return Model(
        net.eval(), classes=classes, resize=resize, crop=preset.crop_size[0], mean=preset.mean, std=preset.std, **fields
    )
