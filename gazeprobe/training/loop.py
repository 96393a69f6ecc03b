"""The training loop, with all that it needs to resume."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, nullcontext
from itertools import islice
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn.parallel import DistributedDataParallel
from torch.optim import lr_scheduler

from gazeprobe import ranks
from gazeprobe.errors import GazeprobeError
from gazeprobe.maps.faster import keep_pools_narrow
from gazeprobe.maps.hardware import reduced_precision
from gazeprobe.maps.inputs import model_inputs
from gazeprobe.maps.network import DTYPES
from gazeprobe.models.model import Model
from gazeprobe.training.building import frozen_stages
from gazeprobe.training.losses import BatchLoss
from gazeprobe.training.padding import pad_short_inputs_first
from gazeprobe.training.ranger import Ranger
from gazeprobe.training.recipe import Recipe
from gazeprobe.training.samples import Labelled, Samples

LOG_COLUMNS = (
    "step",
    "rate",
    "loss",
    "accuracy",
    "validation_loss",
    "validation_accuracy",
    "seconds",
    "waiting_seconds",
)
_DEFAULT_RATES = {"sgd": 0.01, "ranger": 1e-3}


class Trainer:
    """Trains ``model.net`` in place. Several ranks each take a part of every batch.

    Attributes:
        log: A row of ``LOG_COLUMNS`` for each step taken.
        precision: The precision in use. Weights and their updates are always fp32.
    """

    def __init__(self, recipe: Recipe, model: Model, device: torch.device, workers: int) -> None:
        self._model, self._device, self._workers = model, device, workers
        settings = self._settings = recipe.training
        self.log: list[list[float]] = []
        self.precision = (reduced_precision(device) or "fp32") if settings.precision == "auto" else settings.precision

        net = model.net.to(device).to(memory_format=torch.channels_last_3d)
        keep_pools_narrow(net, device)
        if device.type == "cpu" and self.precision != "fp32":
            pad_short_inputs_first(net)
        for norm in net.modules():
            if settings.batch_norm_momentum and isinstance(norm, nn.BatchNorm1d | nn.BatchNorm3d):
                norm.momentum = settings.batch_norm_momentum
        self._frozen = nn.ModuleList(frozen_stages(recipe, net)).requires_grad_(False)
        if settings.batch_size % ranks.count():
            raise GazeprobeError(
                f"training.batch_size is {settings.batch_size}, which {ranks.count()} ranks cannot share."
            )
        self._own_batch = settings.batch_size // ranks.count()
        self._loss = BatchLoss(net, recipe.supervision)
        self._shared: Any = None
        if ranks.count() > 1:
            group = torch.distributed.new_group(backend="nccl") if device.type == "cuda" else None
            self._shared = DistributedDataParallel(self._loss, process_group=group)
        weights = [weight for weight in net.parameters() if weight.requires_grad]
        rate = settings.rate or _DEFAULT_RATES[settings.optimiser]
        optimiser = self._optimiser = (
            Ranger(weights, rate, settings.weight_decay)
            if settings.optimiser == "ranger"
            else torch.optim.SGD(weights, rate, settings.momentum, weight_decay=settings.weight_decay)
        )
        schedules = {
            "step": lambda: lr_scheduler.MultiStepLR(optimiser, settings.milestones, settings.factor),
            "plateau": lambda: lr_scheduler.ReduceLROnPlateau(
                optimiser, factor=settings.factor, patience=settings.patience
            ),
            "cosine": lambda: lr_scheduler.CosineAnnealingLR(optimiser, max(settings.steps, 1)),
        }
        self._schedule: Any = schedules[settings.schedule]()
        self._scaler = torch.amp.GradScaler(device.type, enabled=self.precision == "fp16")
        self._parts: dict[str, Any] = {
            "net": net,
            "optimiser": optimiser,
            "schedule": self._schedule,
            "scaler": self._scaler,
        }

    def state(self) -> dict[str, Any]:
        """All that the next step depends on. Random numbers are not in it: each step seeds its own."""
        return {name: part.state_dict() for name, part in self._parts.items()} | {"log": self.log}

    def restore(self, state: dict[str, Any]) -> None:
        """Go on from ``state``."""
        for name, part in self._parts.items():
            if state[name]:
                part.load_state_dict(state[name])
        self.log = state["log"]

    def steps(self, training: Samples, validation: Samples | None) -> Iterator[int]:
        """Take the steps that are left, yielding each one's number when the state is fit to save."""
        settings = self._settings
        each = settings.batch_size * settings.accumulate
        numbers = range(len(self.log) * each + ranks.own(), settings.steps * each, ranks.count())
        with closing(training.read(numbers, self._workers, 2 * self._own_batch)) as samples:
            for step in range(len(self.log) + 1, settings.steps + 1):
                began, rate = time.perf_counter(), self._optimiser.param_groups[0]["lr"]
                loss, accuracy, waited = self._step(step, samples)
                seconds = time.perf_counter() - began
                validated = [math.nan, math.nan]
                if validation and (step % settings.validate_every == 0 or step == settings.steps):
                    validated = self._validate(validation)
                if settings.schedule != "plateau":
                    self._schedule.step()
                elif not math.isnan(validated[0]):
                    self._schedule.step(validated[0])
                self.log.append([step, rate, loss, accuracy, *validated, seconds, waited])
                yield step
        self._model.net.eval()

    def _step(self, step: int, samples: Iterator[Labelled]) -> tuple[float, float, float]:
        settings, waited = self._settings, 0.0
        torch.manual_seed(int(np.random.SeedSequence([settings.seed, 2, step, ranks.own()]).generate_state(1)[0]))
        self._model.net.train()
        self._frozen.eval()
        self._optimiser.zero_grad()
        totals = torch.zeros(2, device=self._device)
        for left in reversed(range(settings.accumulate)):
            began = time.perf_counter()
            batch = list(islice(samples, self._own_batch))
            waited += time.perf_counter() - began
            with self._shared.no_sync() if self._shared and left else nullcontext():
                measured = self._measure(self._shared or self._loss, batch) / settings.accumulate
                self._scaler.scale(measured[0]).backward()
            totals += measured.detach()
        loss, accuracy = np.mean(ranks.gather(totals.tolist()), axis=0).tolist()
        if not math.isfinite(loss):
            raise GazeprobeError(f"The loss is {loss} at step {step}. Lower training.rate, or set precision = 'fp32'.")
        if settings.clip_norm:
            self._scaler.unscale_(self._optimiser)
            nn.utils.clip_grad_norm_(self._model.net.parameters(), settings.clip_norm)
        self._scaler.step(self._optimiser)
        self._scaler.update()
        return loss, accuracy, waited

    def _measure(self, loss: nn.Module, batch: Sequence[Labelled]) -> torch.Tensor:
        inputs = model_inputs(self._model, batch, self._device)
        reduced = self.precision != "fp32"
        with torch.autocast(self._device.type, DTYPES[self.precision] if reduced else None, enabled=reduced):
            return loss(inputs, batch)

    @torch.no_grad()
    def _validate(self, validation: Samples) -> list[float]:
        """Mean loss and accuracy on each clip's middle window."""
        size, totals = self._own_batch, torch.zeros(2, device=self._device)
        self._model.net.eval()
        with closing(
            validation.read(range(ranks.own(), len(validation), ranks.count()), self._workers, size)
        ) as samples:
            while batch := list(islice(samples, size)):
                totals += self._measure(self._loss, batch) * len(batch)
        return (np.sum(ranks.gather(totals.tolist()), axis=0) / len(validation)).tolist()
