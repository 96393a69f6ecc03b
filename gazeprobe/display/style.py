"""The figures' one style: safe for colour-blind readers, and drawn at the size of a paper's column."""

from collections.abc import Callable, Iterable
from contextvars import ContextVar
from pathlib import Path
from textwrap import fill
from typing import Any

import matplotlib
import numpy as np
import seaborn as sns
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gazeprobe.files import replacing

COLUMN = 3.4  # inches
BLUE, ORANGE, *_ = sns.color_palette("colorblind")
GREY = "0.45"
_STYLE: dict[Any, Any] = {
    "font.size": 8,
    "axes.titlesize": 8,
    "xtick.labelsize": 7.5,
    "ytick.labelsize": 7.5,
    "axes.linewidth": 0.6,
    "text.usetex": False,
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
}
_SAVING = ContextVar("saving", default=False)


def panels(width: float, height: float, title: str, count: int = 1, **options: Any) -> Any:
    """Axes side by side on a new figure. It is pyplot's, and so shows in a notebook, unless it is only to be saved."""
    lines = [part for line in title.splitlines() for part in fill(line, int(15 * width)).splitlines()]
    with matplotlib.rc_context(_STYLE):
        make = Figure if _SAVING.get() else pyplot.figure
        figure = make(figsize=(width, height + 0.14 * len(lines)), layout="constrained")
        if lines:
            figure.suptitle("\n".join(lines), fontsize=8, parse_math=False)
        return figure.subplots(1, count, **options)


def finish(axes: Axes, *, legend: bool = False) -> None:
    """A light grid, no box, and a legend as large as the axes' labels, which may be the caller's."""
    axes.grid(axis="y", color="0.92", linewidth=0.6)
    axes.set_axisbelow(True)
    sns.despine(ax=axes)
    if legend:
        axes.legend(frameon=False, fontsize=0.9 * float(axes.xaxis.label.get_fontsize()))


def save(draw: Callable[[], Any], paths: Iterable[Path]) -> None:
    """Draw a figure, and write it in the format that each path ends in."""
    token = _SAVING.set(True)
    try:
        with matplotlib.rc_context(_STYLE):
            figure = np.ravel(draw())[0].get_figure(root=True)
            for path in paths:
                with replacing(path) as scratch:
                    figure.savefig(scratch, format=path.suffix[1:].lower(), dpi=300)
                figure.set_layout_engine("none")  # it is laid out now
    finally:
        _SAVING.reset(token)
