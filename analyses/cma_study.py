"""The analyses of Zhang et al. (2022), each with its controls: Table 3, CAM-weighted pooling and gaze ablation.

python -m analyses.cma_study --data EGTEA [--flow-model CHECKPOINT] [--gaze-model CHECKPOINT]
"""

from pathlib import Path

import click

import gazeprobe
from gazeprobe.display import tables
from gazeprobe.display.sections import PUBLISHED
from gazeprobe.display.text import Document, render_document


def study(data: Path, flow_model: Path, gaze_model: Path, out: Path, overwrite: bool) -> Document:
    """Run the three analyses under the paper's ten windows, with their figures in ``out``."""
    shared = {"data": data, "windows": 10, "overwrite": overwrite}
    ablation = gazeprobe.ablate(model=gaze_model, figure=out / "ablation.pdf", **shared)  # type: ignore[arg-type]
    pooling = gazeprobe.pool(model=flow_model, figure=out / "pooling.pdf", **shared)  # type: ignore[arg-type]
    hits = gazeprobe.hitrate(pooling.path, figure=out / "hitrate.pdf", overwrite=overwrite)
    guess = gazeprobe.hitrate(pooling.path, scale="class-softmax", interpolation="nearest")
    beside = hits.rows.assign(published=list(PUBLISHED.values()), guess=guess.rows["hit_rate"])
    columns = {
        "Threshold": tables.Number("threshold", 2),
        "Published %": tables.share("published"),
        "Class-softmax, nearest cell % (a reconstruction)": tables.share("guess"),
        "Frame scale %": tables.share("hit_rate"),
    }
    return [
        "Table 3. The paper does not give its scale, so neither of the last two columns need match it.",
        tables.formatted(beside, columns),
        *hits.document(),
        "The paper reports 95% accuracy under true-cam pooling.",
        *pooling.document(),
        "The paper reports no change in accuracy under uniform gaze.",
        *ablation.document(),
    ]


def _checkpoint(flag: str, recipe: str) -> click.Option:
    default = f"checkpoints/{recipe}-1/model.safetensors"
    return click.Option([flag], type=click.Path(exists=True, path_type=Path), default=default, show_default=True)


@click.command(
    help=__doc__,
    params=[_checkpoint("--flow-model", "flow-cma-block4"), _checkpoint("--gaze-model", "gaze-cma-res4-res5")],
)
@click.option("--data", type=click.Path(exists=True, path_type=Path), required=True, help="EGTEA's folder.")
@click.option("--out", type=click.Path(path_type=Path), default="reports/cma-study", help="For the figures.")
@click.option("--format", type=click.Choice(["table", "markdown", "latex"]), default="table")
@click.option("--overwrite", is_flag=True, help="Replace figures that exist.")
def main(flow_model: Path, gaze_model: Path, data: Path, out: Path, format: str, overwrite: bool) -> None:
    try:
        click.echo(render_document(study(data, flow_model, gaze_model, out, overwrite), format), nl=False)
    except gazeprobe.GazeprobeError as error:
        raise click.ClickException(str(error)) from error


if __name__ == "__main__":
    main()
