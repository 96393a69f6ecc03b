"""From a recipe to a model with its first weights."""

import inspect
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from torch import nn

from gazeprobe.errors import GazeprobeError, require_choice
from gazeprobe.models.backbone import Backbone
from gazeprobe.models.checkpoint import load_checkpoint
from gazeprobe.models.description import is_checkpoint
from gazeprobe.models.model import Model
from gazeprobe.models.pretrained import Pretrained, imagenet, recognise
from gazeprobe.models.stam import STAM
from gazeprobe.models.streams import StreamNet
from gazeprobe.models.weights import read_stored
from gazeprobe.training.recipe import Recipe

# The settings that each backbone reads, and that its weights are bound to.
_ONLY_FOR = {"resnet": ("depths", "variant"), "inception": ("activation",)}


def build_model(recipe: Recipe, classes: Sequence[str], flow: str | None) -> Model:
    """The recipe's model, each stream starting from scratch, from inflated ImageNet weights or from a checkpoint."""
    family = STAM if recipe.network.family == "stam" else StreamNet
    config = recipe.network.model_dump(exclude={"family"}, exclude_none=True)
    backbone = config.get("backbone", "inception" if family is STAM else "resnet")
    foreign = [name for kind, names in _ONLY_FOR.items() if kind != backbone for name in names]
    for name in config:
        if name in foreign or name not in inspect.signature(family).parameters:
            raise GazeprobeError(f"network.{name} does not apply to family {recipe.network.family!r} on {backbone}.")

    starts = {
        name: start for name in recipe.network.streams if (start := _start(recipe, name, backbone, classes, flow))
    }
    for start in starts.values():
        for name, value in start.config.items():
            if name in inspect.signature(family).parameters and config.setdefault(name, value) != value:
                raise GazeprobeError(
                    f"The weights in {start.source} need network.{name} = {value!r}, not {config[name]!r}."
                )
    net: Any = family(len(classes), **config)
    for name, start in starts.items():
        (_start_stam if family is STAM else _start_stream)(net, name, start, recipe.start.head)

    settings = recipe.input.model_dump(exclude_none=True)
    if "rgb" in starts:
        settings = dict(zip(("mean", "std"), starts["rgb"].scaling, strict=True)) | settings
    declared = {"attention": net.attention_layers} if family is STAM else {"stages": StreamNet.STAGES}
    return Model(
        net,
        net.layers,
        classes,
        inputs=recipe.network.streams,
        flow=flow,
        **settings,
        **declared,
        **recipe.test.model_dump(),
    )


def _start(recipe: Recipe, stream: str, backbone: str, classes: Sequence[str], flow: str | None) -> Pretrained | None:
    start = getattr(recipe.start, stream)
    if start in ("scratch", "imagenet"):
        return imagenet(backbone) if start == "imagenet" else None
    if not is_checkpoint(Path(start)):
        return recognise(read_stored(Path(start)).weights, start)

    model = load_checkpoint(Path(start))
    if stream not in model.inputs:
        raise GazeprobeError(f"{start} has no {stream} stream.")
    if recipe.start.head and list(model.classes) != list(classes):
        raise GazeprobeError(f"The head of {start} is for other classes. Set start.head = false.")
    if stream == "flow" and model.flow != flow and not recipe.training.steps:
        raise GazeprobeError(f"{start} was trained on {model.flow} flow, but data.flow is {flow}.")
    net: Any = model.net
    own = net.streams[stream] if hasattr(net, "streams") else net
    weights = own.state_dict()
    parts = {
        part: {key.removeprefix(f"{part}."): value for key, value in weights.items() if key.startswith(f"{part}.")}
        for part in ("backbone", "attention", "head")
    }
    if isinstance(own, Backbone):
        parts["backbone"] = {key: value for key, value in weights.items() if not key.startswith("head.")}
        parts["head"] = net.head.state_dict()
    bound = ["variant"] * (backbone == "resnet") + ["normalisation"] * bool(parts["attention"])
    return Pretrained(
        start, parts, (model.mean, model.std), {name: net.config[name] for name in bound if name in net.config}
    )


def _start_stream(net: StreamNet, name: str, start: Pretrained, head: bool) -> None:
    start.load_into(net.streams[name], "backbone")
    if head and len(net.streams) > 1:
        raise GazeprobeError(
            "Streams that share a head cannot take it from one stream's weights. Set start.head = false."
        )
    if head:
        start.load_into(net.head, "head")


def _start_stam(net: Any, name: str, start: Pretrained, head: bool) -> None:
    stream = net.streams[name]
    start.load_into(stream.backbone, "backbone")
    if head:
        start.load_into(stream.head, "head")
    if given := start.parts.get("attention"):
        if stream.attention is None:
            raise GazeprobeError(f"{start.source} has an attention module, but network.attention_blocks is 0.")
        added = [
            index for index in range(1, len(stream.attention.blocks)) if f"blocks.{index}.b0.conv.weight" not in given
        ]
        start.load_into(stream.attention, "attention", fresh=tuple(f"blocks.{index}." for index in added))
        stream.attention.copy_first_block(to=added)


def frozen_stages(recipe: Recipe, net: nn.Module) -> list[nn.Module]:
    """The stages up to ``training.freeze``, in each stream that does not start from scratch."""
    last = recipe.training.freeze
    if last is None:
        return []
    stages = []
    for name in (name for name in recipe.network.streams if getattr(recipe.start, name) != "scratch"):
        backbone = next(part for part in net.get_submodule(f"streams.{name}").modules() if isinstance(part, Backbone))
        require_choice("training.freeze", last, backbone.channels)
        children = dict(backbone.named_children())
        stages += list(children.values())[: list(children).index(last) + 1]
    if not stages:
        raise GazeprobeError("training.freeze would keep random weights: every stream starts from scratch.")
    return stages
