"""The commands. Standard output holds the result alone."""

import shlex
import tomllib
from typing import Any

import click

import gazeprobe
from gazeprobe.cli import options
from gazeprobe.cli.process import tune_process
from gazeprobe.errors import GazeprobeError


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except GazeprobeError as error:
            if ctx.params["traceback"]:
                raise
            raise click.ClickException(str(error)) from error


def _given(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(gazeprobe.__version__, prog_name="gazeprobe")
@click.option("--quiet", "-q", is_flag=True, help="Show no progress or messages.")
@click.option("--traceback", is_flag=True, help="Show where an error arose, such as in your model's code.")
@click.pass_context
def main(context: click.Context, quiet: bool, traceback: bool) -> None:
    """Does a video action model look where people look? Start with `gazeprobe demo`."""
    tune_process()
    if quiet:
        context.with_resource(gazeprobe.quiet())


@main.command()
@options.data
@options.events
@options.output_format
def check(format: str, **values: Any) -> None:
    """Count clips, frames and usable gaze, and list problems.

    Needs no model. Exits with 1 if an analysis of the data would fail.
    """
    result = gazeprobe.check(**_given(values))
    click.echo(result.to_text(format), nl=False)
    if not result.ok:
        raise click.ClickException(
            " ".join(p.message.rstrip(":.") + "." for p in result.problems if p.severity == "error")
        )


@main.command()
@options.one_model
@options.numbers("--thresholds", "Levels of the scaled map.  [default: 0.50 to 0.95]")
@options.numbers("--areas", "Cut each frame's map at these shares of the crop instead.")
@options.scoring
@options.results_out
@click.option("--figure", metavar="FILE", help="Also draw the curves: .png, .pdf or .svg.")
@options.overwrite
@options.output_format
def hitrate(format: str, **values: Any) -> None:
    """Measure how often gaze falls inside the model's map.

    Give --model and --data to run a model, or a RESULTS file to score a stored run again.
    """
    click.echo(gazeprobe.hitrate(**_given(values)).to_text(format), nl=False)


@main.command()
@options.one_model
@click.option("--out", metavar="FILE", required=True, help="A contact sheet (.png, .jpg) or a video (.mp4).")
@click.option("--clip", metavar="NAME", help="The clip to draw.  [default: the first]")
@click.option("--threshold", type=float, help="The mask's level.  [default: 0.5]")
@click.option("--area", type=float, help="The mask's share of the crop, instead.")
@click.option("--frames", type=int, metavar="N", help="Frames on a contact sheet.  [default: 12]")
@click.option("--video", metavar="FILE", help="The clip's video, if it has moved.")
@options.scoring
@options.overwrite
def overlay(**values: Any) -> None:
    """Draw a clip's map, mask outline and gaze on its frames."""
    click.echo(gazeprobe.overlay(**_given(values)).path)


def _settings(_context: click.Context, _option: click.Parameter, pairs: tuple[str, ...]) -> dict[str, Any]:
    settings = {}
    for pair in pairs:
        name, equals, value = pair.partition("=")
        if not equals:
            raise click.BadParameter(f"{pair!r} is not like training.steps=100.")
        try:
            settings[name.strip()] = tomllib.loads(f"value = {value}")["value"]
        except tomllib.TOMLDecodeError:
            settings[name.strip()] = value  # a word or a path needs no quotes
    return settings


@main.command()
@click.argument("recipe")
@click.option("--data", metavar="PATH", help="The dataset, in place of the recipe's.")
@click.option("--out", metavar="FOLDER", help="For the checkpoint, log and curves.  [default: checkpoints/RECIPE]")
@click.option("--fold", type=int, metavar="N", help="Takes the place of {fold} in the recipe.  [default: 1]")
@click.option(
    "--set", "settings", metavar="KEY=VALUE", multiple=True, callback=_settings, help="Like training.steps=100."
)
@options.device
@options.workers
@options.overwrite
def train(**values: Any) -> None:
    """Train the network that a TOML recipe describes.

    Prints the checkpoint's path. Run it again to resume.
    """
    click.echo(gazeprobe.train(**_given(values)).checkpoint)


@main.command()
@options.models
@options.results_out
@click.option("--figure", metavar="FILE", help="Also draw the confusion matrix: .png, .pdf or .svg.")
@options.overwrite
@options.output_format
def evaluate(format: str, **values: Any) -> None:
    """Measure top-1, mean-class and per-class accuracy.

    Give --model, or RESULTS files. With one for each split, it also gives their mean.
    """
    click.echo(gazeprobe.evaluate(**_given(values)).to_text(format), nl=False)


@main.command()
@click.option("--out", metavar="FOLDER", help="Where to put everything.  [default: cache/demo and reports/demo]")
@click.option("--seed", type=click.IntRange(0, 2**32), help="Of the study and the training.  [default: 0]")
@options.output_format
def demo(format: str, **values: Any) -> None:
    """Generate a small study, train a model on it, and analyse it."""
    made = gazeprobe.demo(**_given(values))
    click.echo(made.hitrate.to_text(format), nl=False)
    checkpoint, results, manifest = (
        shlex.quote(str(path)) for path in (made.checkpoint, made.hitrate.path, made.manifest)
    )
    click.echo(
        f"\nThe study is generated: these numbers say nothing about real people.\n"
        f"Pictures: {made.figure} and {made.overlay.path}\n\nTry next:\n"
        f"  gazeprobe hitrate --model {checkpoint}\n"
        f"  gazeprobe hitrate {results} --areas 0.05,0.1,0.2 --format latex\n"
        f"  gazeprobe overlay {results} --clip {made.overlay.clip} --out clip.mp4\n"
        f"  gazeprobe check --data {manifest}",
        err=format != "table",
    )
