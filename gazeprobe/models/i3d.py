"""Other libraries' I3D and STAM checkpoints, mapped onto gazeprobe's own backbones."""

import re
from typing import Any

import yaml
from torch import nn

from gazeprobe.data.labels import unnamed_classes
from gazeprobe.errors import GazeprobeError
from gazeprobe.models.inception import InceptionI3D
from gazeprobe.models.model import Model
from gazeprobe.models.pretrained import Pretrained, recognise
from gazeprobe.models.resnet import VARIANTS, ResNetI3D, temporal_kernels
from gazeprobe.models.stam import STAM
from gazeprobe.models.weights import Stored, repeats

Settings = dict[str, Any]


def load_i3d(stored: Stored, source: str, settings: Settings) -> Model:
    """The model, with the preprocessing that its library gives it."""
    start = recognise(stored.weights, source)
    try:
        classes = len(start.parts["head"]["fc.weight"])
        if "variant" in start.config:
            net, fields = _resnet(start, classes, stored.config, settings)
        else:
            net, fields = _inception(start, classes, settings)
    except KeyError as error:
        raise GazeprobeError(f"The weights in {start.source} are no whole classifier: they lack {error}.") from None
    fields = dict(zip(("mean", "std"), start.scaling, strict=True)) | fields
    return Model(net.eval(), classes=unnamed_classes(classes), **fields)


def _inputs(channels: int, start: Pretrained) -> Settings:
    if channels not in (2, 3):
        raise GazeprobeError(f"{start.source} takes {channels} channels, which are neither RGB nor one field of flow.")
    return {"inputs": ("rgb",)} if channels == 3 else {"inputs": ("flow",), "flow": "tvl1"}


def _inception(start: Pretrained, classes: int, settings: Settings) -> tuple[nn.Module, Settings]:
    width, channels = start.parts["backbone"]["Conv3d_1a_7x7.conv.weight"].shape[:2]
    fields = _inputs(channels, start)
    if not (blocks := repeats(start.parts.get("attention", ()), r"blocks\.(\d+)")):
        net = InceptionI3D(classes, width=width, channels=channels, activation=settings.pop("activation", "relu"))
        start.load_into(net, "backbone", fresh=("head.",))
        start.load_into(net.head, "head")
        return net, fields | {"layer": net.last_stage, "frames": 64, "stride": 1}

    if not {"normalisation", "activation"} <= settings.keys():
        raise GazeprobeError(
            f"The keys of {start.source} do not tell how its attention was normalised, or its activation. For Lu's "
            "released code, pass --set normalisation=subtract-min --set activation=relu. The paper's normalisation is "
            "min-max, and Straminsky also tried mish, leaky-relu, swish and gelu."
        )
    variant = {name: settings.pop(name) for name in ("normalisation", "activation")}
    stam = STAM(classes, streams=fields["inputs"], attention_blocks=blocks, width=width, **variant)
    for part in ("backbone", "attention", "head"):
        start.load_into(stam.get_submodule(f"streams.{fields['inputs'][0]}.{part}"), part)
    protocol = {"frames": 16, "stride": 1, "resize": 240, "windows": "every:8", "consensus": "logits"}
    return stam, fields | protocol | {"layer": stam.layers, "attention": stam.attention_layers}


def _resnet(start: Pretrained, classes: int, config: str, settings: Settings) -> tuple[nn.Module, Settings]:
    weights, library = start.parts["backbone"], start.config["variant"]
    stem = weights["stem.conv.weight"].shape
    depths = [depth for stage in range(2, 6) if (depth := repeats(weights, rf"res{stage}\.(\d+)"))]
    kernels = [stem[2]] + [
        weights[f"res{stage}.{block}.a.conv.weight"].shape[2]
        for stage, depth in enumerate(depths, 2)
        for block in range(depth)
    ]
    # Without a configuration, the temporal kernels tell the library's own I3D and Slow networks.
    stages = [3 if stage > 1 else 1 for stage, depth in enumerate(depths) for _ in range(depth)]
    variant = library if kernels == temporal_kernels(depths) else "slow" if kernels == [1, *stages] else None
    fields: Settings = {"frames": 32, "stride": 2} if variant == "mmaction2" else {"frames": 8, "stride": 8}
    if config:
        fields |= (_from_pyslowfast if library == "pyslowfast" else _from_mmaction2)(config, start.source)
    variant = settings.pop("variant", fields.pop("variant", variant))
    if variant is None:
        raise GazeprobeError(
            f"The keys of {start.source} do not tell its temporal strides. Pass --set variant= with one of "
            f"{', '.join(VARIANTS)}, and --set frames= and stride= for its window."
        )
    net = ResNetI3D(classes, depths=depths, width=stem[0], channels=stem[1], variant=variant, kernels=kernels)
    start.load_into(net, "backbone", fresh=("head.",))
    start.load_into(net.head, "head")
    if stem[1] != 3:
        raise GazeprobeError(f"{start.source} does not take RGB. Describe its input with --model file.py:function.")
    return net, fields | {"layer": net.last_stage}


def _from_pyslowfast(config: str, source: str) -> Settings:
    try:
        stated = yaml.safe_load(config)
        data, resnet, architecture = stated["DATA"], stated["RESNET"], stated["MODEL"]["ARCH"]
        fields = {"frames": "NUM_FRAMES", "stride": "SAMPLING_RATE", "mean": "MEAN", "std": "STD"}
        found = {field: data[name] for field, name in fields.items()}
        found |= {"crop": data["TRAIN_CROP_SIZE"], "resize": max(data["TEST_CROP_SIZE"], data["TRAIN_CROP_SIZE"])}
        unusual = (
            resnet.get("STRIDE_1X1")
            or data.get("REVERSE_INPUT_CHANNEL")
            or resnet.get("SPATIAL_STRIDES", [[1], [2], [2], [2]]) != [[1], [2], [2], [2]]
            or any(dilation != [1] for dilation in resnet.get("SPATIAL_DILATIONS", ()))
        )
    except (yaml.YAMLError, LookupError, TypeError, AttributeError):
        return {}
    _require_usual(not unusual, source)
    return found | {"variant": "pyslowfast" if architecture in ("i3d", "c2d") else "slow"}


def _from_mmaction2(config: str, source: str) -> Settings:
    """The configuration is Python, which is searched and never run."""

    def stated(name: str) -> set[str]:
        return set(re.findall(rf"\b{name}\s*=\s*(\[[^\]]*\]|\([^)]*\)|[^,)\s]+)", config))

    def numbers(text: str) -> list[float]:
        return [float(number) for number in re.findall(r"[\d.]+", text)]

    usual = {"spatial_strides": [1, 2, 2, 2], "temporal_strides": [1] * 4, "dilations": [1] * 4}
    usual |= {"conv1_stride_s": [2], "pool1_stride_s": [2]}
    same = all(numbers(text) == value for name, value in usual.items() for text in stated(name))
    _require_usual(same and not re.search(r"style\s*=\s*.caffe|to_bgr\s*=\s*True|to_rgb\s*=\s*True", config), source)

    found: Settings = {}
    for field, name in (("frames", "clip_len"), ("stride", "frame_interval")):
        if len(values := stated(name)) == 1 and (text := values.pop()).isdecimal():
            found[field] = int(text)
    for name in ("mean", "std"):
        if len(colours := {tuple(numbers(text)) for text in stated(name) if len(numbers(text)) == 3}) == 1:
            found[name] = [value / 255 for value in colours.pop()]
    strides = stated("conv1_stride_t") | stated("pool1_stride_t")
    second_pool = "False" not in stated("with_pool2") and "SlowOnly" not in config
    variants = {("2", True): "mmaction2", ("1", True): "pyslowfast", ("1", False): "slow"}
    if strides:
        _require_usual((kind := ("".join(strides), second_pool)) in variants, source)
        found["variant"] = variants[kind]
    return found


def _require_usual(usual: bool, source: str) -> None:
    if not usual:
        raise GazeprobeError(
            f"The configuration in {source} has strides, dilations or a channel order that gazeprobe's ResNet lacks. "
            "Build it with its own library, and pass --model file.py:function."
        )
