"""X-CLIP (Ni et al., 2022) from Hugging Face: a zero-shot model, which scores video against the classes' names."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import nn

from gazeprobe.models.hub import require_loaded, transformers_for
from gazeprobe.models.model import Model

_STRIDE = 4


class _EncodedNames(nn.Module):
    """Takes the place of the text encoder, whose input never changes."""

    def __init__(self, pooled: torch.Tensor) -> None:
        super().__init__()
        self.register_buffer("pooled", pooled)

    def forward(self, **_: object) -> tuple[None, object]:
        return None, self.pooled


class _ZeroShot(nn.Module):
    def __init__(self, xclip: Any) -> None:
        super().__init__()
        self.xclip = xclip

    def forward(self, video: torch.Tensor) -> torch.Tensor:
        return self.xclip(pixel_values=video.transpose(1, 2)).logits_per_video


def load_xclip(name: str, classes: Sequence[str]) -> Model:
    """Load a Hugging Face name or folder, to choose among ``classes``."""
    with transformers_for(name) as transformers:
        xclip, report = transformers.XCLIPModel.from_pretrained(name, dtype=torch.float32, output_loading_info=True)
        processor = transformers.AutoProcessor.from_pretrained(name, trust_remote_code=False)
    require_loaded(name, report)
    config = xclip.config

    tokens = processor.tokenizer(
        [name.replace("_", " ") for name in classes],
        padding=True,
        truncation=True,
        max_length=config.text_config.max_position_embeddings,
        return_tensors="pt",
    )
    with torch.no_grad():
        xclip.text_model = _EncodedNames(xclip.text_model(tokens["input_ids"], tokens["attention_mask"]).pooler_output)
    vision, images = config.vision_config, processor.image_processor
    side = vision.image_size // vision.patch_size
    return Model(
        _ZeroShot(xclip),
        # Later patch tokens barely reach the logits, and at the block's input the map lights up the background.
        layer=f"xclip.vision_model.encoder.layers.{vision.num_hidden_layers - 1}.layer_norm1",
        classes=classes,
        frames=vision.num_frames,
        stride=_STRIDE,
        resize=images.size.get("shortest_edge") or vision.image_size,
        crop=vision.image_size,
        mean=images.image_mean,
        std=images.image_std,
        layout="(b t) (h w) c",
        grid=(vision.num_frames, side, side),
        extra_tokens=(1, 1),
        name=name,
    )
