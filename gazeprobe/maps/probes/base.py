"""What the probes share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch

from gazeprobe.data.labels import class_indices
from gazeprobe.data.study import Study
from gazeprobe.data.substitutes import Substitutes, decoy_class
from gazeprobe.data.windows import Segment
from gazeprobe.maps.engine import Engine
from gazeprobe.maps.feed import Window
from gazeprobe.maps.inputs import Inputs
from gazeprobe.maps.methods import Explained, Explainer

Arrays = dict[str, torch.Tensor]


@dataclass(frozen=True)
class Batch:
    """A batch that the pass has just run.

    Attributes:
        explainer: What ran it.
        windows: Its windows.
        inputs: The network's arguments, with real gaze.
        logits: What they gave.
        grids: The layers' features under them.
        map_inputs: The arguments from which maps were made: the same, or with uniform gaze.
        explained: Those maps, and the logits that came with them.
    """

    explainer: Explainer
    windows: Sequence[Window]
    inputs: Inputs
    logits: torch.Tensor
    grids: list[torch.Tensor]
    map_inputs: Inputs
    explained: Explained


class Probe(ABC):
    """Made once for a pass, with the pass's first windows on which to try the model."""

    def __init__(self, study: Study, engine: Engine, first: Sequence[Window], seed: int) -> None:
        self.study, self.engine, self.seed = study, engine, seed
        self.model, self.device = engine.exact.network.model, engine.exact.network.device
        self.labels = class_indices(study.clips, self.model.classes)
        substitutes = Substitutes(study, self.model.resize, self.model.crop, self.model.gaze_events, seed)
        self._path: Callable[[str, int], np.ndarray | None] = lru_cache(maxsize=256)(
            lambda kind, clip: getattr(substitutes, kind)(clip)
        )
        self.prepare(first)

    def prepare(self, first: Sequence[Window]) -> None:  # noqa: B027
        """Refuse a model that the probe does not apply to, and set up."""

    @abstractmethod
    def batch(self, batch: Batch) -> Arrays:
        """Arrays with a row for each of the batch's windows."""

    def finish(self, segment: Segment, arrays: Arrays, predicted: int) -> Arrays:
        """What to store of a segment's arrays, now that its predicted class is known."""
        return arrays

    def gaze(self, kind: str, segment: Segment, window: int) -> np.ndarray | None:
        """A window's (frames, 2) ``real``, ``donor``, ``shifted`` or ``centre`` gaze, if its clip has any."""
        path = self._path(kind, segment.clip)
        frames = segment.frames(window, self.model.frames, self.model.stride) - self.study.clips[segment.clip].start
        return None if path is None else path[frames]

    def decoy(self, clip: int) -> int:
        """A clip's wrong class."""
        return decoy_class(self.seed, self.study.clips[clip].name, int(self.labels[clip]), len(self.model.classes))
