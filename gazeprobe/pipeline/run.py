"""Runs a model over a study, once: reuses a stored result, or resumes from shards, where the fingerprint matches."""

import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from datetime import UTC, datetime
from importlib.metadata import version
from itertools import chain, islice
from pathlib import Path

import torch

import gazeprobe
from gazeprobe import limits
from gazeprobe.data.flow import Flow, open_flow
from gazeprobe.data.labels import class_indices
from gazeprobe.data.sources import require_runnable
from gazeprobe.data.windows import Segment, SegmentMaps, plan_segments
from gazeprobe.errors import GazeprobeError, counted
from gazeprobe.files import CACHE, alone, replacing
from gazeprobe.maps.engine import Engine, precision_to_try, set_up
from gazeprobe.maps.feed import Feed, places
from gazeprobe.maps.hardware import choose_device, decoding_threads, device_name
from gazeprobe.maps.probes import PROBES
from gazeprobe.maps.sweep import Sweep
from gazeprobe.models.identity import digest_network
from gazeprobe.models.model import Model
from gazeprobe.pipeline.prepare import Prepared
from gazeprobe.pipeline.request import RECORDED
from gazeprobe.progress import say, working
from gazeprobe.store.additions import add_probe
from gazeprobe.store.fingerprint import digest, digest_file, digest_study
from gazeprobe.store.reading import open_run, stored_fingerprint
from gazeprobe.store.shards import Shards
from gazeprobe.store.writing import write_results

# The precision check takes every fourth of the first windows, since neighbours are nearly the same.
_FIRST_WINDOWS, _CHECK_EVERY = 13, 4
_BATCH_SIZE = {"cpu": 4, "cuda": 16, "mps": 4}


def run_model(prepared: Prepared) -> Path:
    """The results file for a request."""
    # Whatever mode the caller is in, gradient methods need gradients and fp32 must mean fp32.
    with torch.inference_mode(False), torch.enable_grad():
        device = choose_device(prepared.request.device)
        model = prepared.source.load(prepared.classes)
        prepared.needs.check(prepared.study, model.classes, model.inputs, model.name)
        if "gaze" in model.inputs:
            require_runnable(prepared.study)
        with torch.autocast(device.type, enabled=False):
            return _Pass(prepared, model, device).results()


class _Pass:
    def __init__(self, prepared: Prepared, model: Model, device: torch.device) -> None:
        self.prepared, self.model, self.device = prepared, model, device
        self.request, self.study, self.probe = prepared.request, prepared.study, prepared.needs.probe
        windows = model.windows if self.request.windows == RECORDED else self.request.windows
        self.flow = _flow(prepared, model)
        code = prepared.source.code
        self.settings = {
            "gazeprobe": gazeprobe.__version__,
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
        self.fingerprints = {
            name: digest(self.settings, model.settings(), name, name == "fp32" or asked == "auto")
            for name in precisions
        }

    def path(self, precision: str) -> Path:
        return self.prepared.out or _cached(self.fingerprints[precision])

    def results(self) -> Path:
        stored = self._stored()
        if not self._answers(stored):
            with alone(self.path(next(iter(self.fingerprints)))):
                if not self._answers(stored := self._stored()):
                    return self._compute(stored)
        say(f"Results: {self.path(str(stored))}, from an earlier run of the same model on the same data")
        return self.path(str(stored))

    def _answers(self, stored: str | None) -> bool:
        """Whether the stored run holds all that is asked for."""
        if stored is None or self.probe is None:
            return stored is not None
        with open_run(self.path(stored)) as run:
            return run.has(self.probe.name)

    def _stored(self) -> str | None:
        """The precision of a stored run that matches, copied from the cache to ``out`` if need be."""
        out = self.prepared.out
        for precision, fingerprint in self.fingerprints.items():
            if stored_fingerprint(self.path(precision)) == fingerprint:
                return precision
        if out and out.exists() and not self.prepared.overwrite:
            raise GazeprobeError(
                f"{out} holds results of another model, data or settings. Choose another name, or pass --overwrite."
            )
        for precision, fingerprint in self.fingerprints.items():
            if out and stored_fingerprint(_cached(fingerprint)) == fingerprint:
                with replacing(out) as scratch:
                    shutil.copyfile(_cached(fingerprint), scratch)
                return precision
        return None

    def _shards(self, precision: str) -> Shards:
        return Shards(self.path(precision), digest(self.fingerprints[precision], self.probe and self.probe.name))

    def _compute(self, stored: str | None) -> Path:
        """Run the pass. If a run is ``stored`` in some precision, use that, and keep only what the probe adds."""
        segments, precision = self.segments, stored or list(self.fingerprints)[-1]
        finished: dict[int, int] = {}
        for name in [stored] if stored else self.fingerprints:
            if done := self._shards(name).predicted():
                precision, finished = name, done
        if finished:
            say(f"Resuming: {len(finished):,} of {counted(len(segments), 'segment')} are done")
        if pending := [segment for segment in segments if segment.first_window not in finished]:
            precision = self._sweep(
                pending, precision, check=self.request.precision == "auto" and not (finished or stored)
            )
        path, shards = self.path(precision), self._shards(precision)
        if len(shards.predicted()) != len(segments):
            raise GazeprobeError(f"Part of the finished work in {shards.folder} has gone. Run the command again.")
        if not stored:
            write_results(path, self.fingerprints[precision], self.study, self.model.settings(), segments, shards)
        if self.probe:
            add_probe(path, self.probe.name, shards)
        shards.remove()
        say(f"Results: {path}")
        return path

    def _sweep(self, segments: Sequence[Segment], precision: str, *, check: bool) -> str:
        """Run the model on these segments, into shards. Returns the precision used."""
        began, request = time.monotonic(), self.request
        feed = Feed(self.study, self.model, self.flow, request.workers or decoding_threads(self.device))
        total = sum(len(segment.starts) for segment in segments)
        with closing(feed.windows(places(segments))) as windows, working("Running windows", total) as advance:
            first = list(islice(windows, _FIRST_WINDOWS))
            engine = set_up(self.model, first[::_CHECK_EVERY], self.device, request.method, precision, check)
            self._require_scorable(engine, segments)
            precision = engine.explainer.network.precision
            batch_size = request.batch_size or (_BATCH_SIZE[self.device.type] if engine.explainer.batches else 1)
            labels = class_indices(self.study.clips, self.model.classes)
            probe = PROBES[self.probe.kind](self.study, engine, first[:1], self.probe.seed) if self.probe else None
            sweep = Sweep(engine, feed, labels, batch_size, request.gaze_input == "real", advance, probe)
            results: Iterator[SegmentMaps] = sweep(chain((first.pop(0) for _ in range(len(first))), windows))
            self._shards(precision).write(results, self._provenance(engine))
        say(f"Ran {counted(total, 'window')} on {self.device.type} in {precision}, in {time.monotonic() - began:.1f} s")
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
            "model": self.model.name,
            "method": engine.explainer.method,
            "precision": engine.explainer.network.precision,
            "precision_check": engine.check,
            "gaze_offset": self.request.gaze_offset,
            "device": device_name(self.device),
            "versions": {name: version(name) for name in ("torch", "av", "captum", "numpy")},
            "started": datetime.now(UTC).isoformat(timespec="seconds"),
        }


def _cached(fingerprint: str) -> Path:
    return CACHE / f"{fingerprint[:16]}.h5"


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
