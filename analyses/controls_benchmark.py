"""Times ``ablate`` and ``pool`` beside ``evaluate``, in turns, on the RGB-and-gaze ResNet-50 and generated clips.

python -m analyses.controls_benchmark [--rounds 3]
"""

import statistics
import tempfile
from pathlib import Path

import click

from analyses.timing import machine, rounds_option, timed, work_option, workload
from gazeprobe.display.text import Table, render_document
from gazeprobe.store.reading import open_run


@click.command(help=__doc__)
@rounds_option
@work_option
def main(rounds: int, work: Path) -> None:
    _, manifest = workload(work)
    seconds: dict[str, list[float]] = {"evaluate": [], "ablate": [], "pool": []}
    for command in list(seconds) * rounds:
        with tempfile.TemporaryDirectory() as empty:  # so that no command finds a stored result
            options = ["--model", work / "gaze.safetensors", "--data", manifest, "--windows", 10, "--out", "run.h5"]
            seconds[command].append(timed(["gazeprobe", "--quiet", command, *options], Path(empty)).seconds)
            with open_run(Path(empty, "run.h5")) as run:
                about = run.provenance
        click.echo(f"{command}: {seconds[command][-1]:.1f} s", err=True)
    one = statistics.median(seconds["evaluate"])
    rows = [
        [
            name,
            f"{statistics.median(own):.1f} ({min(own):.1f} to {max(own):.1f})",
            f"{statistics.median(own) / one:.2f}",
        ]
        for name, own in seconds.items()
    ]
    table = Table(["Command", "Seconds: median (range)", "Evaluations' worth"], rows)
    click.echo(
        render_document([f"{machine(about['device'], rounds)} In {about['precision']}.", table], "markdown"), nl=False
    )


if __name__ == "__main__":
    main()
