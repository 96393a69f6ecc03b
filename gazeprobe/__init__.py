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
    from gazeprobe.pipeline.hitrate import HitRate, hitrate
    from gazeprobe.pipeline.overlay import Overlay, overlay
    from gazeprobe.progress import quiet

__version__ = "0.1.0"
__all__ = ["Check", "GazeprobeError", "HitRate", "Model", "Overlay", "check", "demo", "hitrate", "overlay", "quiet"]

_HOMES = {
    "Check": "pipeline.check",
    "GazeprobeError": "errors",
    "HitRate": "pipeline.hitrate",
    "Model": "models.model",
    "Overlay": "pipeline.overlay",
    "check": "pipeline.check",
    "demo": "pipeline.demo",
    "hitrate": "pipeline.hitrate",
    "models": "models",
    "overlay": "pipeline.overlay",
    "quiet": "progress",
}
__getattr__ = lazy_names(__name__, _HOMES)
