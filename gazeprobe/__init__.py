"""Does a video action model look where people look?

Names are imported on first use, so that ``import gazeprobe`` loads neither torch nor pandas.
"""

from typing import TYPE_CHECKING

from gazeprobe.lazy import lazy_names

if TYPE_CHECKING:
    from gazeprobe.errors import GazeprobeError
    from gazeprobe.models.model import Model
    from gazeprobe.pipeline.ablate import ablate
    from gazeprobe.pipeline.analysis import Analysis, stored
    from gazeprobe.pipeline.check import Check, check
    from gazeprobe.pipeline.compare import compare
    from gazeprobe.pipeline.demo import demo
    from gazeprobe.pipeline.evaluate import Evaluation, evaluate
    from gazeprobe.pipeline.hitrate import HitRate, hitrate
    from gazeprobe.pipeline.lag import lag
    from gazeprobe.pipeline.overlay import Overlay, overlay
    from gazeprobe.pipeline.pool import pool
    from gazeprobe.pipeline.report import Report, report
    from gazeprobe.pipeline.saliency import saliency
    from gazeprobe.pipeline.sanity import sanity
    from gazeprobe.pipeline.sensitivity import sensitivity
    from gazeprobe.pipeline.train import Trained, train
    from gazeprobe.progress import quiet

__version__ = "0.2.0"
__all__ = [
    "Analysis",
    "Check",
    "Evaluation",
    "GazeprobeError",
    "HitRate",
    "Model",
    "Overlay",
    "Report",
    "Trained",
    "ablate",
    "check",
    "compare",
    "demo",
    "evaluate",
    "hitrate",
    "lag",
    "overlay",
    "pool",
    "quiet",
    "report",
    "saliency",
    "sanity",
    "sensitivity",
    "stored",
    "train",
]

# Each function lives in the pipeline's module of its name.
_HOMES = {name: f"pipeline.{name}" for name in __all__} | {
    "Analysis": "pipeline.analysis",
    "Check": "pipeline.check",
    "Evaluation": "pipeline.evaluate",
    "GazeprobeError": "errors",
    "HitRate": "pipeline.hitrate",
    "Model": "models.model",
    "Overlay": "pipeline.overlay",
    "Report": "pipeline.report",
    "Trained": "pipeline.train",
    "models": "models",
    "quiet": "progress",
    "stored": "pipeline.analysis",
}
__getattr__ = lazy_names(__name__, _HOMES)
