"""Figures, in one style that is safe for colour-blind readers."""

from collections.abc import Sequence
from pathlib import Path
from textwrap import fill

import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gazeprobe.files import replacing

_BLUE, _ORANGE, *_ = sns.color_palette("colorblind")
_GREY = "0.45"


def hit_rate_figure(
    by_threshold: pd.DataFrame, by_area: pd.DataFrame, title: str, axes: Sequence[Axes] | None = None
) -> tuple[Axes, Axes]:
    """Hit rate and chance against threshold, and against area, on a new figure or on two given axes."""
    if axes is None:
        axes = list(Figure(figsize=(7.2, 3.3), layout="constrained").subplots(1, 2, sharey=True))
        axes[0].figure.suptitle("\n".join(fill(line, 90) for line in title.splitlines()), fontsize=10, parse_math=False)
    left, right = axes
    by_threshold, by_area = by_threshold.sort_values("threshold"), by_area.sort_values("area")
    _curves(left, by_threshold["threshold"], by_threshold)
    _curves(right, 100 * by_area["area"], by_area)
    left.set(xlabel="Threshold on the scaled map", ylabel="Frames with gaze in the mask (%)")
    right.set(xlabel="Mask area (% of the crop)", xlim=(0, None))
    right.legend(frameon=False, fontsize=9)
    return left, right


def _curves(axes: Axes, x: pd.Series, rows: pd.DataFrame) -> None:
    known = rows["ci_low"].notna().any()
    axes.fill_between(x, 100 * rows["ci_low"], 100 * rows["ci_high"], color=_BLUE, alpha=0.2, linewidth=0)
    label = "Hit rate, with 95% interval" if known else "Hit rate"
    axes.plot(x, 100 * rows["hit_rate"], "o-", color=_BLUE, markersize=4, label=label)
    if rows["chance"].notna().any():
        axes.plot(x, 100 * rows["chance"], "s--", color=_ORANGE, markersize=3.5, label="Chance")
    axes.plot(x, 100 * rows["disc_hit_rate"], "^:", color=_GREY, markersize=3.5, label="Fixed disc")
    axes.set_ylim(-2, 102)
    axes.grid(axis="y", color="0.92")
    axes.set_axisbelow(True)
    sns.despine(ax=axes)


def save_figure(axes: Axes, path: Path) -> None:
    """Write the figure that holds ``axes``, in the format that the path ends in."""
    figure = axes.get_figure(root=True)
    with replacing(path) as scratch:
        figure.savefig(scratch, format=path.suffix[1:].lower(), dpi=200)  # type: ignore[union-attr]
