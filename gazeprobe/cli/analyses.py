"""The commands that print an analysis."""

from collections.abc import Callable
from typing import Any

import click

import gazeprobe
from gazeprobe.cli import options
from gazeprobe.cli.group import given, main, show


def _print(analysis: Callable[..., Any], *arguments: Any, format: str, **values: Any) -> None:
    show(analysis(*arguments, **given(values)).to_text(format), nl=False)


@main.command()
@options.thresholds
@options.numbers("--areas", "Cut each frame's map at these shares of the crop instead.")
@click.option("--by", metavar="NAME", help="action, verb, noun, participant, prediction, position or a column.")
@options.scoring
@options.analysis
def hitrate(**values: Any) -> None:
    """Measure how often gaze falls inside the model's map.

    Give --model and --data to run a model, or a RESULTS file to score a stored run again.
    """
    _print(gazeprobe.hitrate, **values)


@main.command()
@click.option("--margin", type=float, metavar="POINTS", help="A change within which is no effect.  [default: 2]")
@options.seed
@options.analysis
def ablate(**values: Any) -> None:
    """Test whether the model uses its gaze input."""
    _print(gazeprobe.ablate, **values)


@main.command()
@options.seed
@options.analysis
def pool(**values: Any) -> None:
    """Test whether pooling by the CAM, or by gaze, helps."""
    _print(gazeprobe.pool, **values)


@main.command()
@click.option("--max-lag", type=float, metavar="SECONDS", help="Either way.  [default: 2]")
@options.scoring
@options.analysis
def lag(**values: Any) -> None:
    """Find whether gaze leads the map or follows it."""
    _print(gazeprobe.lag, **values)


@main.command()
@options.numbers("--gaze-errors", "Calibration errors, as shares of the picture's width.  [default: 0.02,0.05]")
@options.scoring
@options.analysis
def sensitivity(**values: Any) -> None:
    """Show how far each choice of scoring moves the headline."""
    _print(gazeprobe.sensitivity, **values)


@main.command()
@options.seed
@options.interpolation
@options.events
@options.analysis
def sanity(**values: Any) -> None:
    """Check that the maps depend on the weights and the class."""
    _print(gazeprobe.sanity, **values)


@main.command()
@click.option("--threshold", type=float, help="A level chosen beforehand.  [default: chosen on other participants]")
@options.scoring
@options.analysis
def saliency(**values: Any) -> None:
    """Score the map as a gaze predictor: F1 and angular error."""
    _print(gazeprobe.saliency, **values)


@main.command()
@click.argument("results", nargs=-1, required=True)
@click.option("--area", type=float, help="The masks' share of the smallest crop.  [default: 0.1]")
@options.scoring
@options.outputs
def compare(results: tuple[str, ...], **values: Any) -> None:
    """Measure paired differences between models' RESULTS files."""
    _print(gazeprobe.compare, *results, **values)


@main.command()
@options.models
@options.results_out
@options.outputs
def evaluate(**values: Any) -> None:
    """Measure top-1, mean-class and per-class accuracy.

    Give --model, or RESULTS files. With one for each split, it also gives their mean.
    """
    _print(gazeprobe.evaluate, **values)
