"""Measures how time and memory grow with clips and with a recording's length; and times a report, an MP4 and --help.

python -m analyses.scale_benchmark
"""

import tempfile
from pathlib import Path

import click

from analyses.timing import Timing, machine, timed, work_option, workload
from gazeprobe.data.probing import probe
from gazeprobe.display.text import Table, render_document


@click.command(help=__doc__)
@work_option
def main(work: Path) -> None:
    checkpoint, manifest = workload(work)
    small, rows = work / "small.safetensors", []
    with tempfile.TemporaryDirectory() as empty:

        def run(*arguments: object) -> Timing:
            return timed(["gazeprobe", "--quiet", *arguments], Path(empty))

        def add(name: str, timing: Timing, remark: str = "") -> None:
            rows.append(
                [
                    name,
                    f"{timing.seconds:.2f}" if timing.seconds < 1 else f"{timing.seconds:.1f}",
                    f"{timing.megabytes:,.0f}",
                    remark,
                ]
            )
            click.echo(rows[-1], err=True)

        for model, pair in (
            (checkpoint, {"40 clips, ResNet-50": manifest, "400 clips": work / "copies-10.csv"}),
            (
                small,
                {
                    "A recording of 6 minutes, small network": work / "6-minutes.csv",
                    "One of an hour": work / "60-minutes.csv",
                },
            ),
        ):
            short, long = (
                run("hitrate", "--model", model, "--data", data, "--out", f"{data.stem}.h5") for data in pair.values()
            )
            growth = f"{long.seconds / short.seconds:.1f}x the time, {long.megabytes / short.megabytes:.2f}x the memory"
            for name, timing, remark in zip(pair, (short, long), ("", growth), strict=True):
                add(name, timing, remark)

        run("ablate", "--model", small, "--data", work / "copies-50.csv", "--out", "many.h5")
        run("lag", "many.h5")
        run("hitrate", "many.h5", "--by", "participant")
        timing = run("report", "many.h5", "--out", "report")
        sizes = {path.name: path.stat().st_size / 1e6 for path in Path(empty, "report").rglob("*.*")}
        add("report on 2,000 clips", timing, f"page {sizes['index.html']:.1f} MB, folder {sum(sizes.values()):.1f} MB")

        longest = max(work.glob("[0-9]*[0-9].mp4"), key=lambda path: path.stat().st_size)
        timing = run("overlay", "manifest.h5", "--clip", longest.stem, "--out", "clip.mp4")
        add("overlay, 640×480 MP4", timing, f"{probe(longest).seconds / timing.seconds:.1f}x real time")
        add("--help", run("--help"))
    click.echo(render_document([machine(1), Table(["Work", "Seconds", "Peak MB", ""], rows)], "markdown"), nl=False)


if __name__ == "__main__":
    main()
