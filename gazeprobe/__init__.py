"""Does a video action model look where people look?

Names are imported on first use, so that ``import gazeprobe`` loads neither torch nor pandas.
"""

from typing import TYPE_CHECKING

from gazeprobe.lazy import lazy_names

if TYPE_CHECKING:
    from gazeprobe.errors import GazeprobeError
    from gazeprobe.models.model import Model
    from gazeprobe.pipeline.check import Check, check
    from gazeprobe.pipeline.demo import demo
    from gazeprobe.pipeline.evaluate import Evaluation, evaluate
    from gazeprobe.pipeline.hitrate import HitRate, hitrate
    from gazeprobe.pipeline.overlay import Overlay, overlay
    from gazeprobe.pipeline.train import Trained, train
    from gazeprobe.progress import quiet

__version__ = "0.1.0"
__all__ = [
    "Check",
    "Evaluation",
    "GazeprobeError",
    "HitRate",
    "Model",
    "Overlay",
    "Trained",
    "check",
    "demo",
    "evaluate",
    "hitrate",
    "overlay",
    "quiet",
    "train",
]

_HOMES = {
    "Check": "pipeline.check",
    "Evaluation": "pipeline.evaluate",
    "GazeprobeError": "errors",
    "HitRate": "pipeline.hitrate",
    "Model": "models.model",
    "Overlay": "pipeline.overlay",
    "Trained": "pipeline.train",
    "check": "pipeline.check",
    "demo": "pipeline.demo",
    "evaluate": "pipeline.evaluate",
    "hitrate": "pipeline.hitrate",
    "models": "models",
    "overlay": "pipeline.overlay",
    "quiet": "progress",
    "train": "pipeline.train",
}
__getattr__ = lazy_names(__name__, _HOMES)
