"""What the benchmarks share. It imports no torch, since a child's peak memory counts its parent's."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import click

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


def timed(arguments: Sequence[object], folder: Path, how: str = "-m") -> Timing:
    """Run a Python module, or with ``-c`` some code, in a process of its own."""
    began = time.perf_counter()
    command, environment = [sys.executable, how, *map(str, arguments)], os.environ | {"PYTHONPATH": str(ROOT)}
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=folder, env=environment) as child:
        output = child.stdout.read() if child.stdout else b""
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise click.ClickException(f"{' '.join(command)} failed.")
    return Timing(time.perf_counter() - began, usage.ru_maxrss / 1024, output)


def in_turns(commands: Mapping[str, Sequence[object]], rounds: int) -> dict[str, list[Timing]]:
    """Run each command once a round. A round starts in an empty folder, so that it finds no stored result."""
    timings: dict[str, list[Timing]] = {name: [] for name in commands}
    for _ in range(rounds):
        with tempfile.TemporaryDirectory() as empty:
            for name, command in commands.items():
                timings[name].append(timed(command, Path(empty)))
                click.echo(f"{name}: {timings[name][-1].seconds:.1f} s", err=True)
    return timings


def seconds_each(work: Callable[[], object], seconds: float = 4) -> float:
    """The median time of a call, over a few seconds of calls after a first one."""
    work()
    times: list[float] = []
    while sum(times) < seconds or len(times) < 3:
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return statistics.median(times)


def spread(values: Sequence[float], digits: int = 1) -> str:
    """The median, and the range."""
    middle, low, high = (f"{value:,.{digits}f}" for value in (statistics.median(values), min(values), max(values)))
    return f"{middle} ({low} to {high})"


def workload(work: Path) -> tuple[Path, Path]:
    """The ResNet's checkpoint and the 40 clips' manifest. All the benchmarks' work is generated if it is not there."""
    if not (work / "copies-50.csv").exists():
        click.echo("Generating clips", err=True)
        timed(["analyses.generate", work], ROOT)
    return work / "model.safetensors", work / "manifest.csv"


def machine(rounds: int) -> str:
    """The conditions of a measurement."""
    code = "from gazeprobe.maps.hardware import *; print(device_name(choose_device('auto')), processors(), sep=', ')"
    device = timed([code], ROOT, "-c").output.decode().strip()
    return f"{device} cores, torch {version('torch')}; {rounds} round{'s' * (rounds > 1)}."
