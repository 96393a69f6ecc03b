"""Times gazeprobe beside captum, torchcam and pytorch-grad-cam, in turns: a window, and the whole job.

pip install -e '.[peers]'; python -m analyses.benchmark [--rounds 3] [--network resnet|inception]
"""

import json
import statistics
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from analyses.timing import in_turns, machine, rounds_option, spread, work_option, workload
from gazeprobe.display.text import Table, render_document

PEERS = ("captum", "torchcam", "pytorch-grad-cam")
NETWORKS = {"resnet": ("ResNet-50 I3D", "model.safetensors"), "inception": ("Inception I3D", "inception.safetensors")}


def a_window(checkpoint: Path, rounds: int) -> tuple[Table, str]:
    """The table, and the fastest peer. pytorch-grad-cam does not run under the CPU's autocast."""
    peers: dict[str, list[Any]] = {name: ["analyses.peers", name, checkpoint] for name in PEERS}
    autocast = {f"{name}, autocast": ["analyses.peers", f"{name}+autocast", checkpoint] for name in PEERS[:2]}
    ours = {
        "gazeprobe": ["analyses.window", "command", "auto", checkpoint],
        "gazeprobe, fp32": ["analyses.window", "command", "fp32", checkpoint],
        "gazeprobe, called from Python": ["analyses.window", "library", "auto", checkpoint],
    }
    each = {
        name: [1000 * float(one.output) for one in runs]
        for name, runs in in_turns(peers | autocast | ours, rounds).items()
    }
    median = {name: statistics.median(times) for name, times in each.items()}
    fastest = [min(group, key=median.__getitem__) for group in (peers, autocast)]
    rows = [
        [name, spread(times, 0), *(f"{median[peer] / median[name]:.1f}x" * (name in ours) for peer in fastest)]
        for name, times in each.items()
    ]
    return Table(["A window", "Milliseconds", *(f"Against {peer}" for peer in fastest)], rows), fastest[0]


def whole_job(checkpoint: Path, manifest: Path, peer: str, rounds: int) -> Iterator[Table | str]:
    """The table, and what it shows of precision and of rescoring."""
    ours = ["gazeprobe", "--quiet", "hitrate", "--format", "json"]
    run = [*ours, "--model", checkpoint, "--data", manifest]
    commands: dict[str, list[Any]] = {
        f"{peer} loop": ["analyses.peers", peer, checkpoint, manifest],
        "gazeprobe": [*run, "--windows", 10, "--out", "auto.h5"],
        "gazeprobe --precision fp32": [*run, "--windows", 10, "--precision", "fp32"],
        "gazeprobe --windows cover": run,
        "gazeprobe, rescoring": [*ours, "auto.h5"],
    }
    timings = in_turns(commands, rounds)
    outputs = [json.loads(runs[0].output) for runs in timings.values()]
    medians = [statistics.median(one.seconds for one in runs) for runs in timings.values()]
    rows = [
        [
            name,
            outputs[row].get("settings", {}).get("precision", "fp32"),
            spread([one.seconds for one in runs], 2 if medians[row] < 2 else 1),
            f"{medians[0] / medians[row]:.1f}x" * (row in (1, 2)),
            f"{max(one.megabytes for one in runs):,.0f}",
        ]
        for row, (name, runs) in enumerate(timings.items())
    ]
    yield Table(["The whole job", "Precision", "Seconds", "Speed-up", "Peak MB"], rows)
    theirs, auto, exact = ([row["hit_rate"] for row in output["rows"]] for output in outputs[:3])
    gaps = [100 * max(abs(a - b) for a, b in zip(exact, other, strict=True)) for other in (auto, theirs)]
    yield (
        f"Rescoring is {medians[1] / medians[4]:.0f}x as fast as the run. Against gazeprobe in fp32, hit rates differ "
        f"by at most {gaps[0]:.2f} points under auto, and {gaps[1]:.2f} in the loop."
    )


@click.command(help=__doc__)
@rounds_option
@work_option
@click.option("--network", "networks", type=click.Choice(list(NETWORKS)), multiple=True, default=list(NETWORKS))
def main(rounds: int, work: Path, networks: tuple[str, ...]) -> None:
    _, manifest = workload(work)
    click.echo(machine(rounds))
    for title, file in map(NETWORKS.__getitem__, networks):
        table, peer = a_window(work / file, rounds)
        click.echo(
            "\n" + render_document([title, table, *whole_job(work / file, manifest, peer, rounds)], "markdown"),
            nl=False,
        )


if __name__ == "__main__":
    main()
