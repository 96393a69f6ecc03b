"""Times the whole ``gazeprobe hitrate`` command beside a careful captum loop, in turns, on the same generated clips.

python -m analyses.benchmark [--rounds 3]
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import click

from gazeprobe.data.study import processors
from gazeprobe.report.text import Table, render_document

BASELINE = "captum loop, --windows 10"
ROOT = Path(__file__).parents[1]


@dataclass(frozen=True)
class Timing:
    """One process's wall time, peak memory and JSON output."""

    seconds: float
    megabytes: float
    output: dict[str, Any]


def timed(arguments: list[object], folder: Path) -> Timing:
    """Run a Python module in a process of its own. Its peak memory counts this one's, so this one imports no torch."""
    began = time.perf_counter()
    command = [sys.executable, "-m", *map(str, arguments)]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, cwd=folder, env=os.environ | {"PYTHONPATH": str(ROOT)}
    ) as child:
        output = child.stdout.read() if child.stdout else b""
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise click.ClickException(f"{' '.join(command)} failed.")
    return Timing(time.perf_counter() - began, usage.ru_maxrss / 1024, json.loads(output))


@click.command(help=__doc__)
@click.option("--rounds", default=3, show_default=True, help="Times that each command runs.")
@click.option(
    "--work", type=click.Path(path_type=Path), default="cache/benchmark", help="Keeps the clips and the model."
)
def main(rounds: int, work: Path) -> None:
    work = work.resolve()
    checkpoint, manifest = work / "model.safetensors", work / "manifest.csv"
    if not manifest.exists():
        click.echo("Generating clips", err=True)
        subprocess.run([sys.executable, "-m", "analyses.workload", work], cwd=ROOT, check=True)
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

    device = timings["gazeprobe --windows cover"][0].output["settings"]["device"]

    def median(name: str) -> float:
        return statistics.median(timing.seconds for timing in timings[name])

    rows = []
    for name, runs in timings.items():
        pairs = zip(runs[0].output["rows"], timings[BASELINE][0].output["rows"], strict=True)
        gap = max(abs(ours["hit_rate"] - theirs["hit_rate"]) for ours, theirs in pairs)
        same_work = "--windows 10" in name and name != BASELINE
        seconds = [timing.seconds for timing in runs]
        rows.append(
            [
                name,
                runs[0].output.get("settings", {}).get("precision", "fp32"),
                f"{median(name):.1f} ({min(seconds):.1f} to {max(seconds):.1f})",
                f"{median(BASELINE) / median(name):.1f}x" if same_work else "",
                f"{max(timing.megabytes for timing in runs):,.0f}",
                f"{100 * gap:.2f}" if same_work else "",
            ]
        )
    machine = f"{device}, {processors()} cores, torch {version('torch')}; {rounds} rounds."
    headings = [
        "Command",
        "Precision",
        "Seconds: median (range)",
        "Speed-up",
        "Peak MB",
        "Largest hit-rate gap, points",
    ]
    click.echo(render_document([machine, Table(headings, rows)], "markdown"), nl=False)


if __name__ == "__main__":
    main()
