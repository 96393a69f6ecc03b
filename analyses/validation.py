"""The validation study: do the intervals cover, and do the controls tell planted models apart?

python -m analyses.validation --egtea FOLDER [--studies 2000]
"""

import tempfile
from pathlib import Path

import click
import pandas as pd

from analyses import coverage, planted
from gazeprobe.display import tables
from gazeprobe.display.text import Document, render_document


@click.command(help=__doc__)
@click.option("--egtea", type=click.Path(exists=True, path_type=Path), required=True, help="Its labels are enough.")
@click.option("--studies", default=2000, show_default=True)
def main(egtea: Path, studies: int) -> None:
    shares = coverage.simulate(*coverage.egtea_structure(egtea), studies).rename_axis("what").reset_index(name="share")
    with tempfile.TemporaryDirectory() as folder:
        ablations, pooling = planted.ablations(Path(folder)), planted.noise_pooling(Path(folder))
    rows = pd.concat([result.rows[1:3].assign(model=name) for name, result in ablations.items()])
    wins = [pooling.summary[name] for name in ("decoy_wins", "decoy_wins_plain")]
    document: Document = [
        tables.formatted(shares, {f"In {studies:,} simulated studies": "what", "%": tables.share("share")}),
        tables.formatted(rows, {"Model": "model", "Gaze": "condition", **tables.ACCURACY_CHANGE, "Verdict": "verdict"}),
        tables.formatted(pooling.rows, {"Weights, on noise": "weighting", **tables.ACCURACY_CHANGE}),
        "A decoy class wins {:.1%} of clips under its own CAM, and {:.1%} under plain pooling.".format(*wins),
    ]
    click.echo(render_document(document, "markdown"), nl=False)


if __name__ == "__main__":
    main()
