"""Runs a model over a study, as far as no stored work has the same fingerprint."""

import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime
from importlib.metadata import version
from itertools import chain, islice
from pathlib import Path

import torch

import gazeprobe
from gazeprobe import limits, ranks
from gazeprobe.data import egtea
from gazeprobe.data.flow import Flow, open_flow
from gazeprobe.data.labels import class_indices
from gazeprobe.data.sources import require_runnable
from gazeprobe.data.windows import Segment, SegmentMaps, plan_segments
from gazeprobe.errors import GazeprobeError, counted
from gazeprobe.files import CACHE
from gazeprobe.maps.engine import Engine, precision_to_try, set_up
from gazeprobe.maps.feed import Feed, places
from gazeprobe.maps.hardware import choose_device, decoding_threads, device_name
from gazeprobe.maps.probes import PROBES
from gazeprobe.maps.sweep import Sweep, fitting_batch_size
from gazeprobe.models.identity import digest_network
from gazeprobe.models.model import Model
from gazeprobe.pipeline.passes import Pass
from gazeprobe.pipeline.prepare import Prepared
from gazeprobe.pipeline.request import RECORDED
from gazeprobe.progress import say, working
from gazeprobe.store.fingerprint import digest, digest_file, digest_study

# The precision check takes every fourth of the first windows, since neighbours are nearly the same.
_FIRST_WINDOWS, _CHECK_EVERY = 13, 4
# The last release that changed what a pass computes. Results stored since then still answer a request.
_COMPUTED_AS_IN = "0.1.0"


def run_model(prepared: Prepared) -> Path:
    """The results file for a request."""
    # Whatever mode the caller is in, gradient methods need gradients and fp32 must mean fp32.
    with torch.inference_mode(False), torch.enable_grad():
        device = choose_device(prepared.request.device)
        numbered = prepared.study.labels if prepared.study.kind == egtea.KIND else ()
        model = prepared.source.load(prepared.classes, prepared.request.settings, numbered)
        prepared.needs.check(prepared.study, model.classes, model.inputs, model.name)
        if "gaze" in model.inputs:
            require_runnable(prepared.study)
        with torch.autocast(device.type, enabled=False):
            runner = _Runner(prepared, model, device)
            return runner.job.results(runner.sweep)


class _Runner:
    def __init__(self, prepared: Prepared, model: Model, device: torch.device) -> None:
        self.prepared, self.model, self.device = prepared, model, device
        self.request, self.study, self.probe = prepared.request, prepared.study, prepared.needs.probe
        windows = model.windows if self.request.windows == RECORDED else self.request.windows
        self.flow = _flow(prepared, model)
        code = prepared.source.code
        self.settings = {
            "gazeprobe": _COMPUTED_AS_IN,
            "network_sha256": digest_network(model.net),
            "builder_sha256": code and digest_file(code),
            "data_sha256": digest_study(self.study),
            "method_asked": self.request.method,
            "windows": windows,
            "flow": self.flow and self.flow.kind,
            "flow_identity": self.flow and self.flow.identity,
            "gaze_input": self.request.gaze_input if "gaze" in model.inputs else None,
        }
        # The precisions that would answer this request, each with the fingerprint of a run in it. A reduced precision
        # that was never checked does not answer "auto".
        asked = self.request.precision
        self.segments = plan_segments(self.study.clips, model.span, windows)
        reduced = precision_to_try(model, self.request.method, device, self.segments[-1].rows.stop)
        precisions = [asked] if asked != "auto" else ["fp32", *filter(None, [reduced])]
        fingerprints = {
            name: digest(self.settings, model.settings(), name, name == "fp32" or asked == "auto")
            for name in precisions
        }
        probe = self.probe.name if self.probe else None
        self.job = Pass(
            self.study, model.settings(), self.segments, fingerprints, prepared.out, prepared.overwrite, probe
        )

    def sweep(self, segments: Sequence[Segment], precision: str, settled: bool) -> str:
        """Run the model on these segments, into shards. Returns the precision used."""
        began, request = time.monotonic(), self.request
        feed = Feed(self.study, self.model, self.flow, request.workers or decoding_threads(self.device))
        total = sum(len(segment.starts) for segment in segments)
        with closing(feed.windows(places(segments))) as windows, working("Running windows", total) as advance:
            # Every rank, and every resumed run, tries the model on the same windows, and so runs it alike.
            opening = list(islice(places(self.segments), _FIRST_WINDOWS))
            first = list(islice(windows, len(opening) * (list(islice(places(segments), len(opening))) == opening)))
            trial = first[::_CHECK_EVERY] or list(feed.windows(opening[::_CHECK_EVERY]))
            check = request.precision == "auto" and not settled
            engine = set_up(self.model, trial, self.device, request.method, precision, check)
            if len(set(ranks.gather(engine.explainer.network.precision))) > 1:
                engine = replace(engine, explainer=engine.exact)
            self._require_scorable(engine, self.segments)
            precision = engine.explainer.network.precision
            batch_size = request.batch_size or fitting_batch_size(engine.explainer, trial[0])
            labels = class_indices(self.study.clips, self.model.classes)
            probe = PROBES[self.probe.kind](self.study, engine, trial[:1], self.probe.seed) if self.probe else None
            sweep = Sweep(engine, feed, labels, batch_size, request.gaze_input == "real", advance, probe)
            results: Iterator[SegmentMaps] = sweep(chain((first.pop(0) for _ in range(len(first))), windows))
            self.job.shards(precision).write(results, self._provenance(engine))
        where = self.device.type + f", as one of {ranks.count()} ranks," * (ranks.count() > 1)
        say(f"Ran {counted(total, 'window')} on {where} in {precision}, in {time.monotonic() - began:.1f} s")
        return precision

    def _require_scorable(self, engine: Engine, segments: Sequence[Segment]) -> None:
        if self.prepared.needs.scoring.scale == "class-softmax" and engine.explainer.method != "cam":
            raise GazeprobeError(
                f"--scale class-softmax needs classic CAMs, but {self.model.name} gives {engine.explainer.method} maps."
            )
        longest = max(segments, key=lambda segment: segment.stop - segment.start)
        _, height, width = engine.explainer.grid
        if (longest.stop - longest.start) * height * width > limits.MAP_VALUES_PER_CLIP:
            raise GazeprobeError(
                f"Clip {self.study.clips[longest.clip].name!r} with {height}×{width} maps is over the limit of "
                f"{limits.MAP_VALUES_PER_CLIP:,} map values a clip. Cut it with start and end, or read a later layer."
            )

    def _provenance(self, engine: Engine) -> dict[str, object]:
        return self.settings | {
            "gazeprobe": gazeprobe.__version__,
            "model": self.model.name,
            "method": engine.explainer.method,
            "precision": engine.explainer.network.precision,
            "precision_check": engine.check,
            "gaze_offset": self.request.gaze_offset,
            "device": device_name(self.device),
            "versions": {name: version(name) for name in ("torch", "av", "captum", "numpy")},
            "started": datetime.now(UTC).isoformat(timespec="seconds"),
        }


def _flow(prepared: Prepared, model: Model) -> Flow | None:
    """The model's flow, refusing another kind than it was trained on unless that is asked for."""
    request, about = prepared.request, prepared.source.about
    if "flow" not in model.inputs:
        if request.flow is not None:
            raise GazeprobeError(f"{model.name} has no flow input. Leave out --flow.")
        return None
    wanted = request.flow or (about and about.flow_frames) or model.flow
    if wanted == "frames" and not request.flow:
        raise GazeprobeError(f"{model.name} was trained on precomputed flow frames. Name their folder with --flow.")
    flow = open_flow(str(wanted), prepared.study.videos.values(), CACHE / "flow")
    if flow.kind != model.flow and not request.other_flow:
        raise GazeprobeError(
            f"{model.name} was trained on {model.flow} flow, and may do much worse on {flow.kind}. "
            "Leave out --flow, or add --other-flow."
        )
    return flow
