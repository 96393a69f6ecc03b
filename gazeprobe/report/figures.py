"""Figures, in one style that is safe for colour-blind readers."""

from collections.abc import Sequence
from pathlib import Path
from textwrap import fill

import numpy as np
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


def forest_figure(
    rows: pd.DataFrame,
    names: str,
    values: str,
    label: str,
    *,
    title: str,
    bounds: str = "",
    line: float = 0.0,
    margin: float = 0.0,
    axes: Axes | None = None,
) -> Axes:
    """Each row's value, in percent, with the interval in ``<bounds>ci_low`` and ``<bounds>ci_high``.

    A vertical line stands at ``line``, and a band reaches ``margin`` to either side of it.
    """
    axes = axes or _figure(5.6, 1.4 + 0.24 * len(rows), title).subplots()
    places = np.arange(len(rows))
    axes.plot(100 * rows[values], places, "o", color=_BLUE, markersize=5)
    axes.hlines(places, 100 * rows[f"{bounds}ci_low"], 100 * rows[f"{bounds}ci_high"], color=_BLUE, linewidth=1.5)
    axes.axvline(100 * line, color=_GREY, linewidth=1, linestyle="--", zorder=1)
    if margin:
        axes.axvspan(100 * (line - margin), 100 * (line + margin), color="0.9", linewidth=0, zorder=0)
    axes.set_yticks(places, rows[names] + np.where(rows[values].isna(), " (n/a)", ""), fontsize=9, parse_math=False)
    axes.set(xlabel=label, ylim=(len(rows) - 0.4, -0.6))
    _finish(axes)
    return axes


def sanity_figure(
    maps: pd.DataFrame, masking: pd.DataFrame, *, title: str, axes: Sequence[Axes] | None = None
) -> list[Axes]:
    """The excess of each kind of map, and the change in accuracy under each mask."""
    left, right = _figure(8, 2.3, title).subplots(1, 2) if axes is None else axes
    return [
        forest_figure(maps, "maps", "excess", "Excess at 10% area (points)", title=title, bounds="excess_", axes=left),
        forest_figure(masking, "masked", "delta", "Accuracy when masked (points)", title=title, axes=right),
    ]


def lag_figure(rows: pd.DataFrame, peak: Sequence[float], cell: float, *, title: str, axes: Axes | None = None) -> Axes:
    """Shuffled AUC against lag, with its band, the peak's interval, and a bar as wide as one temporal cell."""
    axes = axes or _figure(5.6, 3.5, title).subplots()
    axes.plot(rows["lag_seconds"], rows["shuffled_auc"], color=_BLUE)
    axes.fill_between(rows["lag_seconds"], rows["ci_low"], rows["ci_high"], color=_BLUE, alpha=0.2, linewidth=0)
    axes.axvline(peak[0], color=_ORANGE, label=f"Peak, {peak[0]:+.2f} s")
    if not np.isnan(peak[1]):
        axes.axvspan(peak[1], peak[2], color=_ORANGE, alpha=0.15, linewidth=0)
    axes.axhline(0.5, color=_GREY, linewidth=1, linestyle="--", label="Chance")
    axes.axvline(0, color="0.8", linewidth=1, zorder=0)
    ends = np.array([-cell, cell]) / 2
    axes.plot(
        ends,
        [0.03] * 2,
        color="0.2",
        linewidth=3,
        solid_capstyle="butt",
        transform=axes.get_xaxis_transform(),
        label="One cell",
    )
    axes.set(xlabel="Lag (s); positive where gaze leads", ylabel="Shuffled AUC")
    axes.legend(frameon=False, fontsize=9)
    _finish(axes)
    return axes


def saliency_figure(curve: pd.DataFrame, *, title: str, axes: Axes | None = None) -> Axes:
    """Precision, recall and F1 against the threshold."""
    axes = axes or _figure(5.6, 3.5, title).subplots()
    for name, style, colour in (("f1", "o-", _BLUE), ("precision", "s--", _ORANGE), ("recall", "^:", _GREY)):
        axes.plot(curve["threshold"], curve[name], style, color=colour, markersize=3.5, label=name.capitalize())
    axes.set(xlabel="Threshold (the best F1 here is chosen on these data)", ylim=(0, 1.02))
    axes.legend(frameon=False, fontsize=9)
    _finish(axes)
    return axes


def save_figure(axes: Axes, path: Path) -> None:
    """Write the figure that holds ``axes``, in the format that the path ends in."""
    figure = axes.get_figure(root=True)
    with replacing(path) as scratch:
        figure.savefig(scratch, format=path.suffix[1:].lower(), dpi=200)  # type: ignore[union-attr]
