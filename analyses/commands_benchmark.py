"""Times every command, and its Python function, on a small and a large generated study with a small network.

python -m analyses.commands_benchmark
"""

import json
import tempfile
from pathlib import Path
from typing import Any

import click

from analyses.timing import machine, timed, work_option, workload
from gazeprobe.display.text import Table, render_document

CALL = """import json, sys, gazeprobe
name, files, options = json.loads(sys.argv[1])
with gazeprobe.quiet():
    getattr(gazeprobe, name)(*files, **options)
"""


def calls(work: Path, data: Path) -> dict[str, tuple[str, list[str], dict[str, Any]]]:
    """Each row's command, results files and options. Later ones read what earlier ones store."""
    run = {"model": str(work / "small.safetensors"), "data": str(data)}
    return {
        "check": ("check", [], {"data": str(data)}),
        "hitrate --model": ("hitrate", [], run | {"out": "run.h5"}),
        "evaluate --model": ("evaluate", [], run | {"out": "other.h5", "windows": 2}),
        **{f"{name} --model": (name, [], run | {"out": "run.h5"}) for name in ("ablate", "pool", "sanity")},
        **{name: (name, ["run.h5"], {}) for name in ("hitrate", "lag", "sensitivity", "saliency")},
        "hitrate --by verb": ("hitrate", ["run.h5"], {"by": "verb"}),
        "compare": ("compare", ["run.h5", "other.h5"], {}),
        "overlay": ("overlay", ["run.h5"], {"out": "sheet.png"}),
        "report": ("report", ["run.h5"], {}),
        "train, 50 steps": ("train", [str(work / "small.toml")], {"data": str(data)}),
    }


@click.command(help=__doc__)
@work_option
def main(work: Path) -> None:
    workload(work)
    rows: dict[str, list[str]] = {}
    for study in ("small", "large"):
        with tempfile.TemporaryDirectory() as for_command, tempfile.TemporaryDirectory() as for_function:
            for row, (name, files, options) in calls(work, work / f"{study}.csv").items():
                flags = [f"--{option}={value}" for option, value in options.items()]
                command = timed(["gazeprobe", "--quiet", name, *files, *flags], Path(for_command))
                function = timed([CALL, json.dumps([name, files, options])], Path(for_function), "-c")
                rows.setdefault(row, [row]).extend(f"{one.seconds:.1f}" for one in (command, function))
                rows[row] += [f"{command.megabytes:,.0f}"] * (study == "large")
                click.echo(rows[row], err=True)
    headings = ["Seconds", "Small: command", "Python", "Large: command", "Python", "Peak MB"]
    click.echo(render_document([machine(1), Table(headings, list(rows.values()))], "markdown"), nl=False)


if __name__ == "__main__":
    main()
