"""``Model``, the networks that gazeprobe defines, and one loader for each kind of ``--model``.

Names are imported on first use, so that a checkpoint's description can be read without torch.
"""

from typing import TYPE_CHECKING

from gazeprobe.lazy import lazy_names

if TYPE_CHECKING:
    from gazeprobe.models.attention import CrossModalityAttention
    from gazeprobe.models.checkpoint import save_checkpoint
    from gazeprobe.models.inception import InceptionI3D
    from gazeprobe.models.loading import load_model
    from gazeprobe.models.model import Model
    from gazeprobe.models.resnet import ResNetI3D
    from gazeprobe.models.stam import STAM
    from gazeprobe.models.streams import StreamNet

__all__ = [
    "STAM",
    "CrossModalityAttention",
    "InceptionI3D",
    "Model",
    "ResNetI3D",
    "StreamNet",
    "load_model",
    "save_checkpoint",
]
__getattr__ = lazy_names(
    __name__,
    {
        "CrossModalityAttention": "attention",
        "InceptionI3D": "inception",
        "STAM": "stam",
        "StreamNet": "streams",
        "Model": "model",
        "ResNetI3D": "resnet",
        "load_model": "loading",
        "save_checkpoint": "checkpoint",
    },
)
