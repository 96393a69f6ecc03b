"""Sets the accuracy of the checkpoints that you have trained beside the papers' figures.

python -m analyses.published [--checkpoints checkpoints] [--format markdown]
"""

import math
from pathlib import Path

import click

import gazeprobe
from gazeprobe.display.text import Table, interval, number, render_document
from gazeprobe.errors import GazeprobeError

_THREE, _FIRST = (1, 2, 3), (1,)
# For each table, the folds that it is over, and each recipe's published top-1 and mean-class accuracy in percent.
PUBLISHED = {
    "Zhang et al. (2022), Table 1: RGB and flow": (
        _THREE,
        {
            "flow-non-local-block4": (72.09, 64.22),
            "flow-non-local-block5": (71.32, 63.43),
            "flow-cma-block4": (72.95, 64.65),
            "flow-cma-block5": (71.86, 63.99),
        },
    ),
    "Zhang et al. (2022), Table 2: RGB and gaze": (
        _THREE,
        {"rgb": (64.34, math.nan), "gaze-cma-res5": (64.89, math.nan), "gaze-cma-res4-res5": (66.12, math.nan)},
    ),
    "Straminsky et al., Table 1: RGB": (
        _FIRST,
        {
            "lu-rgb": (63.56, 56.34),
            "lu-600-rgb": (54.79, 43.86),
            "ranger-rgb": (61.02, 54.56),
            "expanded-rgb": (59.89, 53.23),
            "leaky-relu-rgb": (61.22, 54.78),
        },
    ),
    "Straminsky et al., Table 2: flow": (
        _FIRST,
        {
            "lu-flow": (60.09, 50.99),
            "lu-600-flow": (48.81, 34.61),
            "ranger-flow": (55.88, 45.44),
            "expanded-flow": (56.18, 46.17),
            "leaky-relu-flow": (56.57, 45.92),
        },
    ),
}


def _row(name: str, figures: tuple[float, float], checkpoints: list[Path]) -> list[str]:
    top1, mean_class = (number(figure, 2) for figure in figures)
    if not checkpoints:
        return [name, top1, "", mean_class, "", "not trained"]
    result = gazeprobe.evaluate(model=checkpoints)
    yours = result.rows.iloc[-1]
    cells = [
        f"{number(yours[f'{prefix}accuracy'], percent=True)} "
        + interval(yours[f"{prefix}ci_low"], yours[f"{prefix}ci_high"], percent=True)
        for prefix in ("", "mean_class_")
    ]
    return [name, top1, cells[0], mean_class, cells[1], f"{yours['split']}: {yours['clips']:,} clips"]


@click.command(help=__doc__)
@click.option("--checkpoints", type=click.Path(path_type=Path), default="checkpoints", help="Where train wrote.")
@click.option("--format", type=click.Choice(["table", "markdown", "latex"]), default="table")
def main(checkpoints: Path, format: str) -> None:
    document: list[str | Table] = []
    for title, (folds, recipes) in PUBLISHED.items():
        rows = []
        for name, figures in recipes.items():
            trained = [
                path for fold in folds if (path := checkpoints / f"{name}-{fold}" / "model.safetensors").exists()
            ]
            try:
                rows.append(_row(name, figures, trained))
            except GazeprobeError as error:
                raise click.ClickException(str(error)) from error
        headings = ["Recipe", "Published top-1", "Yours", "Published mean class", "Yours", "Yours, tested on"]
        document += [f"{title}, on EGTEA's split {' + '.join(map(str, folds))}", Table(headings, rows)]
    click.echo(render_document(document, format), nl=False)


if __name__ == "__main__":
    main()
