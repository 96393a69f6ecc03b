"""Chooses how to run a model: the method, the rewriting and the precision, each checked on the run's first windows."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import torch

from gazeprobe.errors import GazeprobeError
from gazeprobe.maps.faster import faster, watching_for_folds
from gazeprobe.maps.feed import Window
from gazeprobe.maps.hardware import reduced_precision
from gazeprobe.maps.head import Trial, try_network
from gazeprobe.maps.inputs import Inputs, model_inputs
from gazeprobe.maps.methods import Explainer
from gazeprobe.maps.network import Network, private_copy
from gazeprobe.models.model import Model

# A reduced precision passes if, against fp32, it moves no probability by more than this...
MAX_PROBABILITY_SHIFT = 0.03
# ...and moves the maps, scaled to 0..1 in each time step, by no more than this root mean square.
MAX_MAP_SHIFT = 0.02
# A smaller network or a shorter run gains too little from a reduced precision to be worth its error.
_FEWEST_WEIGHTS, _FEWEST_WINDOWS = 1_000_000, 32
_REWRITE_TOLERANCE = 1e-3


@dataclass(frozen=True)
class Engine:
    """The explainer to use, the fp32 one for batches that overflow in it, and what the precision check measured."""

    explainer: Explainer
    exact: Explainer
    check: dict[str, float]


def precision_to_try(model: Model, method: str, device: torch.device, windows: int) -> str | None:
    """The reduced precision that ``--precision auto`` may take for a run of so many windows, if it passes the check."""
    large = sum(weight.numel() for weight in model.net.parameters()) >= _FEWEST_WEIGHTS and windows >= _FEWEST_WINDOWS
    return reduced_precision(device) if large and method in ("auto", "cam", "hirescam", "attention") else None


def set_up(
    model: Model, windows: Sequence[Window], device: torch.device, method: str, precision: str, check: bool
) -> Engine:
    """Try the model on some first windows, and return the fastest way of running it that gives its results.

    With ``check``, a reduced ``precision`` is taken only if it stays close to fp32.
    """
    inputs = model_inputs(model, windows, device)
    first = tuple(tensor[:1] for tensor in inputs)
    try:
        plain = Network(model, private_copy(model.net, device), device)
        with watching_for_folds(plain.net, passes=2) as folds:
            trial = try_network(plain, first)
    except GazeprobeError:
        raise
    except Exception as error:
        shapes = " and ".join(str(tuple(tensor.shape)) for tensor in first)
        raise GazeprobeError(
            f"{model.name} fails on input of shape {shapes}: {type(error).__name__}: {error}"
        ) from error
    if method == "cam" and trial.head is None:
        raise GazeprobeError(
            f"The logits of {model.name} are not a linear function of the mean of {model.layer!r}, so it has no "
            "classic CAM. Leave out --method, to use HiResCAM."
        )
    if method == "attention" and not model.attention:
        raise GazeprobeError(f"{model.name} has no attention map of its own, as STAM has. Leave out --method.")
    if model.stages and "gaze" in model.inputs:
        with plain.same_video():
            if not (_reproduces(plain, first, trial) and _reproduces(plain, first, trial)):
                raise GazeprobeError(
                    f"The stages of {model.name} do not give its logits, or its layer is not in the second. "
                    "Correct them, or leave them out."
                )
    chosen = ("cam" if trial.head else "hirescam") if method == "auto" else method

    rewritten = faster(plain, folds, "fp32", first)
    rewrites = _reproduces(rewritten, first, trial)
    exact = Explainer(rewritten if rewrites else plain, chosen, tuple(trial.grids[0].shape[2:]), trial.head)
    if precision == "fp32":
        return Engine(exact, exact, {})

    try:
        network = (
            faster(plain, folds, precision, first)
            if rewrites
            else Network(model, private_copy(model.net, device), device, precision)
        )
        reduced = replace(exact, network=network)
        if not check:
            reduced.logits(first)
            return Engine(reduced, exact, {})
        shifts = _shifts(exact, reduced, inputs)
    except (RuntimeError, TypeError) as error:  # an operation has no kernel in this precision
        if not check:
            raise GazeprobeError(
                f"{model.name} does not run in {precision} ({error}). Use --precision fp32."
            ) from error
        return Engine(exact, exact, {})
    passed = shifts["probability_shift"] <= MAX_PROBABILITY_SHIFT and shifts["map_shift"] <= MAX_MAP_SHIFT
    return Engine(reduced if passed else exact, exact, shifts)


def _reproduces(network: Network, inputs: Inputs, trial: Trial) -> bool:
    """Whether a rewritten network gives the trial's results. A ``forward`` may rely on what the rewriting changes."""
    with suppress(Exception), torch.no_grad():
        logits, grids = network.run(inputs)
        pairs = zip([logits, *grids], [trial.logits, *trial.grids], strict=True)
        return all((got - wanted).abs().max() <= _REWRITE_TOLERANCE * wanted.abs().max() for got, wanted in pairs)
    return False


def _shifts(exact: Explainer, reduced: Explainer, inputs: Inputs) -> dict[str, float]:
    """How far a reduced precision moves the probabilities and the top class's maps. NaN for a map without contrast."""
    probabilities, maps = [], []
    # Two windows at a time: in fp32, more would set the whole run's peak of memory.
    for part in zip(*(tensor.split(2) for tensor in inputs), strict=True):
        truth = exact(part, lambda logits: logits.argmax(1, keepdim=True))
        top = truth.logits.argmax(1, keepdim=True)
        rough = reduced(part, lambda _, top=top: top)  # type: ignore[misc]
        probabilities.append(truth.logits.softmax(1) - rough.logits.softmax(1))
        maps.append(_scaled(truth.of(top[:, 0])) - _scaled(rough.of(top[:, 0])))
    return {
        "probability_shift": float(torch.cat(probabilities).abs().max()),
        "map_shift": float(torch.cat(maps).square().mean().sqrt()),
    }


def _scaled(maps: torch.Tensor) -> torch.Tensor:
    low, high = maps.flatten(2).aminmax(dim=2, keepdim=True)
    return (maps.flatten(2) - low) / (high - low)
