"""The commands that check data, draw, train and demonstrate."""

import shlex
from typing import Any

import click

import gazeprobe
from gazeprobe.cli import options
from gazeprobe.cli.group import given, main, show


@main.command()
@options.data
@options.events
@options.flag("--decode", "Also decode every frame, to find damaged video.")
@options.output_format
def check(format: str, **values: Any) -> None:
    """Count clips, frames and usable gaze, and list problems.

    Needs no model. Exits with 1 if an analysis of the data would fail.
    """
    result = gazeprobe.check(**given(values))
    click.echo(result.to_text(format), nl=False)
    if not result.ok:
        raise click.ClickException(
            " ".join(p.message.rstrip(":.") + "." for p in result.problems if p.severity == "error")
        )


@main.command()
@options.models
@options.maps
@click.option("--out", metavar="FILE", required=True, help="A picture (.png, .jpg) or a video (.mp4).")
@click.option("--clip", metavar="NAME", help="The clip to draw.  [default: the first]")
@click.option("--threshold", type=float, help="The mask's level.  [default: 0.5]")
@click.option("--area", type=float, help="The mask's share of the crop, instead.")
@click.option("--frames", type=int, metavar="N", help="Frames on a contact sheet.  [default: 12]")
@click.option("--frame", type=int, metavar="N", help="Draw this frame alone, at the video's size.")
@click.option("--video", metavar="FILE", help="The clip's video, if it has moved.")
@options.scoring
@options.overwrite
def overlay(**values: Any) -> None:
    """Draw a clip's map, mask outline and gaze on its frames.

    Several RESULTS files, or models, are drawn side by side.
    """
    show(gazeprobe.overlay(**given(values)).path)


@main.command()
@click.argument("results", nargs=-1, required=True)
@click.option("--out", metavar="FOLDER", help="For index.html, tables and figures.  [default: reports/RESULTS]")
@click.option("--frames/--no-frames", default=None, help="Whether the page holds pictures of the recordings.")
@options.flag("--published", "Add the CMA paper's published row to the table in its layout.")
@options.thresholds
@options.scoring
@options.overwrite
def report(results: tuple[str, ...], **values: Any) -> None:
    """Write a page, tables and figures from RESULTS files.

    It holds the hit rate, and every analysis that has been run on them. Prints the page's path.
    """
    show(gazeprobe.report(*results, **given(values)).page)


@main.command()
@click.argument("recipe")
@click.option("--data", metavar="PATH", help="The dataset, in place of the recipe's.")
@click.option("--out", metavar="FOLDER", help="For the checkpoint, log and curves.  [default: checkpoints/RECIPE]")
@click.option("--fold", type=int, metavar="N", help="Takes the place of {fold} in the recipe.  [default: 1]")
@options.settings("Like training.steps=100.")
@options.device
@options.workers
@options.overwrite
def train(**values: Any) -> None:
    """Train the network that a TOML recipe describes.

    Prints the checkpoint's path. Run it again to resume.
    """
    show(gazeprobe.train(**given(values)).checkpoint)


@main.command()
@click.option("--out", metavar="FOLDER", help="Where to put everything.  [default: cache/demo and reports/demo]")
@click.option("--seed", type=click.IntRange(0, 2**32), help="Of the study and the training.  [default: 0]")
@options.output_format
def demo(format: str, **values: Any) -> None:
    """Generate a small study, train a model on it, and analyse it."""
    made = gazeprobe.demo(**given(values))
    analyses = [made.hitrate, made.ablation, made.pooling, made.lag]
    # Programs get one result to parse; the others are in the results file.
    click.echo(
        "\n\n".join(result.to_text(format) for result in analyses[: 1 if format in ("json", "csv") else None]), nl=False
    )
    checkpoint, results, manifest = (
        shlex.quote(str(path)) for path in (made.checkpoint, made.hitrate.path, made.manifest)
    )
    click.echo(
        f"\nThe study is generated: these numbers say nothing about real people.\n"
        f"Report: {made.report.page}\n\nTry next:\n"
        f"  gazeprobe hitrate --model {checkpoint}\n"
        f"  gazeprobe hitrate {results} --areas 0.05,0.1,0.2 --format latex\n"
        f"  gazeprobe hitrate {results} --by noun\n"
        f"  gazeprobe sanity --model {checkpoint}\n"
        f"  gazeprobe overlay {results} --clip {made.overlay.clip} --out clip.mp4\n"
        f"  gazeprobe check --data {manifest}",
        err=format != "table",
    )
