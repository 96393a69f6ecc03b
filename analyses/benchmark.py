"""Times the whole ``gazeprobe hitrate`` command beside a careful captum loop, in turns, on the same generated clips.

python -m analyses.benchmark [--rounds 3]
"""

import json
import statistics
import tempfile
from pathlib import Path
from typing import Any

import click

from analyses.timing import Timing, machine, rounds_option, timed, work_option, workload
from gazeprobe.display.text import Table, render_document

BASELINE = "captum loop, --windows 10"


@click.command(help=__doc__)
@rounds_option
@work_option
def main(rounds: int, work: Path) -> None:
    checkpoint, manifest = workload(work)
    ours = ["gazeprobe", "--quiet", "hitrate", "--format", "json"]
    run = [*ours, "--model", checkpoint, "--data", manifest]
    commands: dict[str, list[Any]] = {
        BASELINE: ["analyses.captum_loop", checkpoint, manifest],
        "gazeprobe --windows 10": [*run, "--windows", 10, "--out", "auto.h5"],
        "gazeprobe --windows 10 --precision fp32": [*run, "--windows", 10, "--precision", "fp32"],
        "gazeprobe --windows cover": run,
        "gazeprobe, rescoring the first": [*ours, "auto.h5"],
    }
    timings: dict[str, list[Timing]] = {name: [] for name in commands}
    for _ in range(rounds):
        with tempfile.TemporaryDirectory() as empty:  # so that no command finds a stored result
            for name, command in commands.items():
                timings[name].append(timed(command, Path(empty)))
                click.echo(f"{name}: {timings[name][-1].seconds:.1f} s", err=True)

    outputs = {name: json.loads(runs[0].output) for name, runs in timings.items()}

    def median(name: str) -> float:
        return statistics.median(timing.seconds for timing in timings[name])

    rows = []
    for name, runs in timings.items():
        pairs = zip(outputs[name]["rows"], outputs[BASELINE]["rows"], strict=True)
        gap = max(abs(ours["hit_rate"] - theirs["hit_rate"]) for ours, theirs in pairs)
        same_work = "--windows 10" in name and name != BASELINE
        seconds = [timing.seconds for timing in runs]
        rows.append(
            [
                name,
                outputs[name].get("settings", {}).get("precision", "fp32"),
                f"{median(name):.1f} ({min(seconds):.1f} to {max(seconds):.1f})",
                f"{median(BASELINE) / median(name):.1f}x" if same_work else "",
                f"{max(timing.megabytes for timing in runs):,.0f}",
                f"{100 * gap:.2f}" if same_work else "",
            ]
        )
    device = outputs["gazeprobe --windows cover"]["settings"]["device"]
    headings = [
        "Command",
        "Precision",
        "Seconds: median (range)",
        "Speed-up",
        "Peak MB",
        "Largest hit-rate gap, points",
    ]
    click.echo(render_document([machine(device, rounds), Table(headings, rows)], "markdown"), nl=False)


if __name__ == "__main__":
    main()
