"""What the benchmarks share. It imports no torch, since a child's peak memory counts its parent's."""

import os
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import click

from gazeprobe.data.study import processors

ROOT = Path(__file__).parents[1]
rounds_option = click.option("--rounds", default=3, show_default=True, help="Times that each command runs.")
work_option = click.option(
    "--work",
    type=click.Path(path_type=Path, resolve_path=True),
    default="cache/benchmark",
    help="Keeps the clips and the model.",
)


@dataclass(frozen=True)
class Timing:
    """One process's wall time, peak memory and standard output."""

    seconds: float
    megabytes: float
    output: bytes


def timed(arguments: Sequence[object], folder: Path) -> Timing:
    """Run a Python module in a process of its own."""
    began = time.perf_counter()
    command, environment = [sys.executable, "-m", *map(str, arguments)], os.environ | {"PYTHONPATH": str(ROOT)}
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=folder, env=environment) as child:
        output = child.stdout.read() if child.stdout else b""
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise click.ClickException(f"{' '.join(command)} failed.")
    return Timing(time.perf_counter() - began, usage.ru_maxrss / 1024, output)


def workload(work: Path) -> tuple[Path, Path]:
    """The checkpoint and the manifest of ``analyses.workload``, generated if they are not there."""
    if not (work / "manifest.csv").exists():
        click.echo("Generating clips", err=True)
        timed(["analyses.workload", work], ROOT)
    return work / "model.safetensors", work / "manifest.csv"


def machine(device: str, rounds: int) -> str:
    """The conditions of a measurement."""
    return f"{device}, {processors()} cores, torch {version('torch')}; {rounds} rounds."
