"""Times ``gazeprobe train`` in fp32 and in mixed precision, in turns, on generated clips of EGTEA's size.

python -m analyses.training_benchmark [--rounds 3] [--batch-size 4]
"""

import tempfile
from pathlib import Path

import click
import pandas as pd

from analyses.timing import ROOT, machine, rounds_option, timed, work_option, workload
from gazeprobe.display.text import Table, render_document
from gazeprobe.models.description import read_description

RECIPES = ("zhang/gaze-cma-res4-res5", "straminsky/lu-rgb")
_WARM_UP_STEPS = 2


@click.command(help=__doc__)
@rounds_option
@work_option
@click.option("--batch-size", default=4, show_default=True)
@click.option("--steps", default=8, show_default=True, help=f"Of which the first {_WARM_UP_STEPS} are not counted.")
def main(rounds: int, work: Path, batch_size: int, steps: int) -> None:
    _, manifest = workload(work)
    settings = ["data.train=all", 'data.test=""', "start.rgb=scratch", "training.accumulate=1", "training.rate=1e-4"]
    settings += [f"training.steps={steps}", f"training.batch_size={batch_size}"]
    runs = []
    for recipe, precision in [(recipe, precision) for recipe in RECIPES for precision in ("fp32", "auto")] * rounds:
        with tempfile.TemporaryDirectory() as empty:
            command = ["gazeprobe", "--quiet", "train", ROOT / f"analyses/recipes/{recipe}.toml", "--data", manifest]
            options = [f"--set={setting}" for setting in (*settings, f"training.precision={precision}")]
            timing = timed([*command, "--out", ".", *options], Path(empty))
            log = pd.read_csv(Path(empty, "log.csv"))[_WARM_UP_STEPS:]
            about = read_description(Path(empty, "model.safetensors")).training
        rate, waiting = batch_size / log["seconds"].mean(), log["waiting_seconds"].sum() / log["seconds"].sum()
        runs.append(
            (recipe, about["precision"], rate, about.get("peak_device_bytes", 0) / 2**20 or timing.megabytes, waiting)
        )
        click.echo(f"{recipe}, {about['precision']}: {rate:.2f} windows a second", err=True)

    medians = pd.DataFrame(runs, columns=["recipe", "precision", "rate", "megabytes", "waiting"])
    medians = medians.groupby(["recipe", "precision"], sort=False).median()
    rows = [
        [
            recipe,
            precision,
            f"{rate:.2f}",
            f"{rate / medians['rate'][recipe, 'fp32']:.1f}x",
            f"{megabytes:,.0f}",
            f"{waiting:.1%}",
        ]
        for (recipe, precision), rate, megabytes, waiting in medians.itertuples()
    ]
    headings = ["Recipe", "Precision", "Windows a second", "Against fp32", "Peak MB", "Waiting for data"]
    conditions = f"{machine(rounds)} Batches of {batch_size}."
    click.echo(render_document([conditions, Table(headings, rows)], "markdown"), nl=False)


if __name__ == "__main__":
    main()
