"""Times ``ablate`` and ``pool`` beside ``evaluate``, in turns, on the RGB-and-gaze ResNet-50 and generated clips.

python -m analyses.controls_benchmark [--rounds 3]
"""

import statistics
from pathlib import Path

import click

from analyses.timing import in_turns, machine, rounds_option, spread, work_option, workload
from gazeprobe.display.text import Table, render_document


@click.command(help=__doc__)
@rounds_option
@work_option
def main(rounds: int, work: Path) -> None:
    _, manifest = workload(work)
    options = ["--model", work / "gaze.safetensors", "--data", manifest, "--windows", 10]
    commands = {
        name: ["gazeprobe", "--quiet", name, *options, "--out", f"{name}.h5"] for name in ("evaluate", "ablate", "pool")
    }
    seconds = {name: [one.seconds for one in runs] for name, runs in in_turns(commands, rounds).items()}
    one = statistics.median(seconds["evaluate"])
    rows = [[name, spread(own), f"{statistics.median(own) / one:.2f}"] for name, own in seconds.items()]
    table = Table(["Command", "Seconds", "Evaluations' worth"], rows)
    click.echo(render_document([machine(rounds), table], "markdown"), nl=False)


if __name__ == "__main__":
    main()
