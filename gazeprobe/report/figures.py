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


def _figure(width: float, height: float, title: str) -> Figure:
    figure = Figure(figsize=(width, height), layout="constrained")
    figure.suptitle(
        "\n".join(fill(line, int(12 * width)) for line in title.splitlines()), fontsize=10, parse_math=False
    )
    return figure


def _finish(axes: Axes) -> None:
    axes.grid(axis="y", color="0.92")
    axes.set_axisbelow(True)
    sns.despine(ax=axes)


def hit_rate_figure(
    by_threshold: pd.DataFrame, by_area: pd.DataFrame, title: str, axes: Sequence[Axes] | None = None
) -> tuple[Axes, Axes]:
    """Hit rate and chance against threshold, and against area, on a new figure or on two given axes."""
    if axes is None:
        axes = list(_figure(7.2, 3.3, title).subplots(1, 2, sharey=True))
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
    _finish(axes)


def curves_figure(log: pd.DataFrame, title: str) -> Sequence[Axes]:
    """Loss, accuracy and the learning rate against the step. Training's are smoothed over a fiftieth of the steps."""
    panels = loss, accuracy, rate = _figure(9, 3, title).subplots(1, 3)
    for axes, name, unit in ((loss, "loss", 1), (accuracy, "accuracy", 100)):
        smooth = log[name].rolling(max(1, len(log) // 50), center=True, min_periods=1).mean()
        axes.plot(log["step"], unit * smooth, color=_BLUE, linewidth=1, label="Training")
        if len(validated := log.dropna(subset=f"validation_{name}")):
            axes.plot(
                validated["step"],
                unit * validated[f"validation_{name}"],
                "s--",
                color=_ORANGE,
                markersize=3.5,
                label="Validation",
            )
    rate.plot(log["step"], log["rate"], color=_GREY, drawstyle="steps-post")
    loss.legend(frameon=False, fontsize=9)
    for axes, label, top in zip(panels, ("Loss", "Accuracy (%)", "Learning rate"), (None, 102, None), strict=True):
        axes.set(xlabel="Step", ylabel=label, ylim=(0, top))
        _finish(axes)
    return list(panels)


def confusion_figure(confusion: pd.DataFrame, title: str, axes: Axes | None = None) -> Axes:
    """Each true class's clips by predicted class, shaded by their share, and with counts where there is room."""
    count = len(confusion)
    side = min(4 + count / 10, 18)
    axes = axes or _figure(side + 1, side, title).subplots()
    shares = 100 * confusion.div(confusion.sum(axis=1).where(lambda clips: clips > 0), axis=0)
    named = count <= 150
    names = [name.replace("$", r"\$") for name in confusion.index] if named else False
    sns.heatmap(
        shares.to_numpy(),
        vmin=0,
        vmax=100,
        cmap="Blues",
        annot=confusion.to_numpy() if count <= 15 else False,
        fmt="d",
        square=True,
        xticklabels=names,
        yticklabels=names,
        cbar_kws={"label": "Share of the true class's clips (%)", "shrink": 0.7},
        ax=axes,
    )
    size = 9 if count <= 30 else 6
    axes.tick_params("x", labelrotation=90, labelsize=size)
    axes.tick_params("y", labelrotation=0, labelsize=size)
    axes.set(xlabel="Predicted class", ylabel="True class")
    return axes


def save_figure(axes: Axes, path: Path) -> None:
    """Write the figure that holds ``axes``, in the format that the path ends in."""
    figure = axes.get_figure(root=True)
    with replacing(path) as scratch:
        figure.savefig(scratch, format=path.suffix[1:].lower(), dpi=200)  # type: ignore[union-attr]
