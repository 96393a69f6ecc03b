"""The model pass: batches windows across clips, and gives back each segment's maps as soon as it is whole."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

import numpy as np
import torch

from gazeprobe.data.labels import NO_CLASS
from gazeprobe.data.windows import Segment, SegmentMaps
from gazeprobe.errors import GazeprobeError
from gazeprobe.maps.engine import Engine
from gazeprobe.maps.feed import Feed, Window
from gazeprobe.maps.hardware import is_out_of_memory
from gazeprobe.maps.inputs import model_inputs, with_gaze
from gazeprobe.maps.methods import Explainer
from gazeprobe.maps.probes.base import Arrays, Batch, Probe
from gazeprobe.progress import say

# On the CPU, small windows are batched up to this many pixels.
_BATCH_PIXELS, _LARGEST_BATCH = 1_000_000, 32
# A segment of no more windows keeps its head's graph until its prediction is known. A longer one's windows run again.
_KEPT_WINDOWS = 12


@dataclass(frozen=True)
class _Done:
    """One window's (classes,) logits, the (n, T, H, W) maps of its (n,) classes, and its rows of a probe's arrays.

    ``more`` gives its (1, T, H, W) map of another class, where the head's graph has been kept.
    """

    segment: Segment
    logits: torch.Tensor
    classes: list[int]
    maps: torch.Tensor
    extras: Arrays
    more: Callable[[int], torch.Tensor] | None


def fitting_batch_size(explainer: Explainer, window: Window) -> int:
    """Windows to run together. On CUDA, as many as take half of the free memory, going by what one takes."""
    model, device = explainer.network.model, explainer.network.device
    if not explainer.batches:
        return 1
    if device.type != "cuda":
        # Unless freed memory is kept, glibc maps a large batch's every output afresh, which costs more than it gains.
        fewest = 4 if os.environ.get("MALLOC_MMAP_MAX_") == "0" else 1
        return int(np.clip(_BATCH_PIXELS // (model.frames * model.crop**2), fewest, _LARGEST_BATCH))
    torch.cuda.reset_peak_memory_stats(device)
    before = torch.cuda.memory_allocated(device)
    explainer(model_inputs(model, [window], device), lambda logits: logits.argmax(1, keepdim=True))
    each = torch.cuda.max_memory_allocated(device) - before
    return int(np.clip(torch.cuda.mem_get_info(device)[0] // (2 * max(each, 1)), 1, _LARGEST_BATCH))


@dataclass
class Sweep:
    """One pass of a model over segments.

    Attributes:
        engine: How to run the model.
        feed: Where windows come from.
        labels: Each clip's true class.
        batch_size: Windows run together. It is halved whenever memory runs out.
        real_gaze: Whether a gaze input is real when maps are made. Logits always come from real gaze.
        advance: Told of each batch's number of windows.
        probe: What an analysis adds to the pass.
    """

    engine: Engine
    feed: Feed
    labels: np.ndarray
    batch_size: int
    real_gaze: bool
    advance: Callable[[int], None]
    probe: Probe | None

    def __call__(self, windows: Iterable[Window]) -> Iterator[SegmentMaps]:
        """Run the windows, which come segment by segment."""
        stream = self._run(windows)
        for first in stream:
            yield self._finish([first, *islice(stream, len(first.segment.starts) - 1)])

    def _run(self, windows: Iterable[Window], predicted: int | None = None) -> Iterator[_Done]:
        waiting = iter(windows)
        while batch := list(islice(waiting, self.batch_size)):
            done = self._fitted(batch, predicted)
            self.advance(len(batch) if predicted is None else 0)
            yield from done

    def _fitted(self, batch: Sequence[Window], predicted: int | None) -> list[_Done]:
        done: list[_Done] = []
        while part := batch[len(done) : len(done) + self.batch_size]:
            try:
                done += self._finite(part, predicted)
            except (RuntimeError, MemoryError) as error:
                if not is_out_of_memory(error):
                    raise
                if len(part) == 1:
                    raise GazeprobeError(
                        "One window does not fit in memory. Free the device, or pass --device cpu. "
                        "Finished clips are kept."
                    ) from error
                self.batch_size = len(part) // 2
                say(f"Out of memory: going on with batches of {self.batch_size}")
        return done

    def _finite(self, batch: Sequence[Window], predicted: int | None) -> list[_Done]:
        """Run a batch; again in fp32, if it overflows a reduced precision."""
        done = self._batch(self.engine.explainer, batch, predicted)
        if self.engine.explainer is self.engine.exact or all(
            window.maps.isfinite().all() and window.logits.isfinite().all() for window in done
        ):
            return done
        return self._batch(self.engine.exact, batch, predicted)

    def _batch(self, explainer: Explainer, batch: Sequence[Window], predicted: int | None) -> list[_Done]:
        with explainer.network.same_video() if explainer.batches else nullcontext():
            return self._explain(explainer, batch, predicted)

    def _explain(self, explainer: Explainer, batch: Sequence[Window], predicted: int | None) -> list[_Done]:
        model = explainer.network.model
        inputs = map_inputs = model_inputs(model, batch, explainer.network.device)
        real = None
        if "gaze" in model.inputs and not self.real_gaze:
            real = explainer.forward(inputs)
            map_inputs = with_gaze(model, inputs, np.full((len(batch), model.frames, 2), np.nan))

        def wanted(logits: torch.Tensor) -> torch.Tensor:
            if predicted is not None:
                return torch.full((len(batch), 1), predicted)
            # The segment's prediction is not known until its last window has run. This window's own is the best guess.
            guess = (real[0] if real else logits).argmax(1).cpu()
            true = torch.as_tensor(self.labels[[window.segment.clip for window in batch]])
            return torch.stack([torch.where(true == NO_CLASS, guess, true), guess], dim=1)

        explained = explainer(map_inputs, wanted)
        logits, grids = real or (explained.logits, explained.grids)
        extras = {}
        if self.probe and predicted is None:
            probed = self.probe.batch(Batch(explainer, batch, inputs, logits, grids, map_inputs, explained))
            extras = {name: values.cpu() for name, values in probed.items()}
        rows = zip(batch, logits.cpu(), explained.classes.tolist(), explained.maps.cpu(), strict=True)
        more, count, device = explained.more, len(batch), logits.device

        def other(row: int, wanted: int) -> torch.Tensor:
            return more(torch.full((count,), wanted, device=device))[row, None].cpu()  # type: ignore[misc]

        return [
            _Done(
                window.segment,
                own,
                classes,
                maps,
                {name: values[row] for name, values in extras.items()},
                partial(other, row) if more and len(window.segment.starts) <= _KEPT_WINDOWS else None,
            )
            for row, (window, own, classes, maps) in enumerate(rows)
        ]

    def _finish(self, windows: list[_Done]) -> SegmentMaps:
        segment = windows[0].segment
        logits = torch.stack([window.logits for window in windows])
        scores = torch.tensor(segment.weights, dtype=torch.float64) @ logits.double().softmax(1)
        predicted = int(scores.argmax()) if scores.isfinite().all() else NO_CLASS

        for_predicted = [
            replace(one, classes=[predicted], maps=one.more(predicted))
            if one.more and predicted not in (NO_CLASS, *one.classes)
            else one
            for one in windows
        ]
        if guessed_wrong := [
            index for index, one in enumerate(for_predicted) if predicted not in (NO_CLASS, *one.classes)
        ]:
            again = self._run(self.feed.windows((segment, index) for index in guessed_wrong), predicted)
            for index, window in zip(guessed_wrong, again, strict=True):
                for_predicted[index] = window

        def maps(source: list[_Done], wanted: int) -> np.ndarray:
            if wanted == NO_CLASS:
                return np.full((len(source), *source[0].maps.shape[1:]), np.nan, dtype=np.float32)
            return torch.stack([window.maps[window.classes.index(wanted)] for window in source]).numpy()

        log_sum_exp = None
        if self.engine.explainer.method == "cam":
            log_sum_exp = torch.stack([window.maps.logsumexp(0) for window in windows]).numpy()
        true = int(self.labels[segment.clip])
        gathered = {name: torch.stack([window.extras[name] for window in windows]) for name in windows[0].extras}
        probed = self.probe.finish(segment, gathered, predicted) if self.probe else {}
        extras = {name: values.cpu().numpy() for name, values in probed.items()}
        return SegmentMaps(
            segment, predicted, logits.numpy(), maps(windows, true), maps(for_predicted, predicted), log_sum_exp, extras
        )
