"""Hugging Face's video classifiers (VideoMAE, TimeSformer, ViViT), built by transformers itself."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import torch
from torch import nn

from gazeprobe.data.labels import unnamed_classes
from gazeprobe.errors import GazeprobeError
from gazeprobe.models.checkpoint import require_fit
from gazeprobe.models.model import Model
from gazeprobe.models.weights import Stored, Weights

# Source frames from one of a window's to the next. No file of these models records it.
_STRIDES = {"videomae": 4, "timesformer": 4, "vivit": 2}
KEYS = tuple(f"{family}.embeddings.patch_embeddings.projection.weight" for family in _STRIDES)


class _Classifier(nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, video: torch.Tensor) -> torch.Tensor:
        model, norm = self.model, getattr(self.model, "fc_norm", None)
        if norm is None or video.requires_grad:
            return model(pixel_values=video.transpose(1, 2)).logits
        # VideoMAE's head, with its norm's divisor held constant: gradient times activation is then the exact CAM.
        pooled = model.videomae(video.transpose(1, 2)).last_hidden_state.mean(dim=1).float()
        variance, mean = torch.var_mean(pooled, dim=1, correction=0, keepdim=True)
        return model.classifier((pooled - mean) * (variance.detach() + norm.eps).rsqrt() * norm.weight + norm.bias)


def load_state(stored: Stored, source: str, settings: dict[str, Any]) -> Model:
    """A state dict, with the configuration that lies beside it or that the settings name."""
    beside = Path(source).with_name("config.json")
    if not (name := settings.pop("config", beside.is_file() and beside.parent)):
        raise GazeprobeError(
            f"{source} holds a Hugging Face model, whose keys do not tell its attention heads or its preprocessing. "
            "Pass --set config= with the name or folder of the model that it was trained from."
        )
    return load_classifier(str(name), settings, stored.weights)


def load_classifier(name: str, settings: dict[str, Any], weights: Weights | None = None) -> Model:
    """Load a name or folder; with ``weights``, only its configuration and preprocessing."""
    with transformers_for(name) as transformers:
        config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
        if config.model_type not in _STRIDES or getattr(config, "attention_type", "") == "space_only":
            raise GazeprobeError(
                f"{name} is a {config.model_type} model; of Hugging Face's, gazeprobe loads X-CLIP, VideoMAE, ViViT "
                "and TimeSformer with attention over time. For any other, use --model file.py:function."
            )
        own = {}
        if weights:  # the configuration may be that of the model before it was fine-tuned
            count = len(weights.get("classifier.weight", ())) or 1
            config.id2label = config.id2label if count == config.num_labels else dict(enumerate(unnamed_classes(count)))
            own = {"state_dict": weights}
        net, report = transformers.MODEL_FOR_VIDEO_CLASSIFICATION_MAPPING[type(config)].from_pretrained(
            None if weights else name,
            config=config,
            dtype=torch.float32,
            output_loading_info=True,
            ignore_mismatched_sizes=True,
            **own,
        )
        preprocessing = _preprocessing(transformers, name, config.image_size, settings)
    require_loaded(name, report)
    names = [config.id2label[index] for index in range(config.num_labels)]
    classes = unnamed_classes(len(names)) if names[0] == "LABEL_0" else names
    window = {"frames": config.num_frames, "stride": _STRIDES[config.model_type], "crop": config.image_size}
    return Model(_Classifier(net).eval(), classes=classes, **_tokens(net, config), **window, **preprocessing)


def _tokens(net: nn.Module, config: Any) -> dict[str, Any]:
    """The layer and its layout. Under a class token, patches reach the logits last through the last block's norm."""
    layer = "model." + [name for name, _ in net.named_modules() if name.endswith(".layernorm_before")][-1]
    if config.model_type == "vivit":
        steps, height, width = config.tubelet_size
    else:
        steps, height, width = getattr(config, "tubelet_size", 1), config.patch_size, config.patch_size
    grid = (config.num_frames // steps, config.image_size // height, config.image_size // width)
    layout = "b (t h w) c"
    if config.model_type == "timesformer":
        layout = "(b t) (h w) c" if config.attention_type == "divided_space_time" else "b (h w t) c"
    if config.model_type == "videomae" and config.use_mean_pooling:
        layer = layer.rpartition(".")[0]
    return {"layer": layer, "layout": layout, "grid": grid, "extra_tokens": (int(config.model_type != "videomae"), 0)}


def _preprocessing(transformers: Any, name: str, side: int, settings: dict[str, Any]) -> dict[str, Any]:
    """``resize``, and the ``mean`` and ``std`` that do on 0..1 what the processor's several steps do."""
    for auto in (transformers.AutoImageProcessor, transformers.AutoVideoProcessor):
        with suppress(OSError):
            processor = auto.from_pretrained(name, trust_remote_code=False)
            break
    else:
        if {"mean", "std"} <= settings.keys():
            return {"resize": side}
        raise GazeprobeError(
            f"{name} has no preprocessor_config.json. Save the model's processor there, or pass its "
            "--set 'mean=[r,g,b]' --set 'std=[r,g,b]', of RGB in 0 to 1."
        )
    size = processor.size
    gain = 255 * (processor.rescale_factor if processor.do_rescale else 1)
    offset = int(bool(getattr(processor, "offset", False)))
    mean, std = (processor.image_mean, processor.image_std) if processor.do_normalize else ((0,) * 3, (1,) * 3)
    return {
        "resize": size.get("shortest_edge") or (size.get("width"), size.get("height")),
        "mean": [(value + offset) / gain for value in mean],
        "std": [value / gain for value in std],
    }


def require_loaded(name: str, report: dict[str, Any]) -> None:
    """transformers only warns of weights that it did not find or use."""
    misshapen = [key for key, *_ in report["mismatched_keys"]]
    require_fit(
        name, missing=sorted(report["missing_keys"]), unexpected=sorted(report["unexpected_keys"]), misshapen=misshapen
    )


@contextmanager
def transformers_for(name: str) -> Iterator[Any]:
    """The library, with its failures worded and its notices kept out of the output: what they report is checked."""
    try:
        import transformers
    except ImportError:
        raise GazeprobeError(f"{name} needs transformers. Install gazeprobe with its hub extra: '.[hub]'.") from None
    logging = transformers.logging
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    if not sys.stderr.isatty():
        logging.disable_progress_bar()
    try:
        yield transformers
    except (OSError, ValueError) as error:
        raise GazeprobeError(f"{name} cannot be loaded by transformers: {str(error).splitlines()[0]}") from error
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()
