"""The figures. Each is drawn on the axes given, or on a new figure, and returns its axes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes

from gazeprobe.display.style import BLUE, COLUMN, GREY, ORANGE, finish, panels

_LINE: dict[str, Any] = {"markersize": 3, "linewidth": 1.2}


def hit_rate(
    by_threshold: pd.DataFrame, by_area: pd.DataFrame, *, title: str, axes: Sequence[Axes] | None = None
) -> tuple[Axes, Axes]:
    """Hit rate and chance against threshold, and against area."""
    left, right = panels(2 * COLUMN, 2.5, title, 2, sharey=True) if axes is None else axes
    hit_curves(by_threshold, "threshold", title=title, axes=left, legend=False)
    hit_curves(by_area, "area", title=title, axes=right).set_ylabel("")
    return left, right


def hit_curves(rows: pd.DataFrame, against: str, *, title: str, axes: Axes | None = None, legend: bool = True) -> Axes:
    """Hit rate with its band, chance and the fixed disc, against ``threshold`` or ``area``."""
    axes, rows = axes or panels(COLUMN, 2.5, title), rows.sort_values(against)
    x = rows[against] * (100 if against == "area" else 1)
    axes.fill_between(x, 100 * rows["ci_low"], 100 * rows["ci_high"], color=BLUE, alpha=0.2, linewidth=0)
    label = "Hit rate, 95% CI" if rows["ci_low"].notna().any() else "Hit rate"
    axes.plot(x, 100 * rows["hit_rate"], "o-", color=BLUE, label=label, **_LINE)
    if rows["chance"].notna().any():
        axes.plot(x, 100 * rows["chance"], "s--", color=ORANGE, label="Chance", **_LINE)
    axes.plot(x, 100 * rows["disc_hit_rate"], "^:", color=GREY, label="Fixed disc", **_LINE)
    axes.set(xlabel="Threshold on the scaled map", ylabel="Gaze in the mask (% of frames)", ylim=(-2, 102))
    if against == "area":
        axes.set(xlabel="Mask area (% of the crop)", xlim=(0, None))
    finish(axes, legend=legend)
    return axes


def density(cells: pd.DataFrame, *, title: str, axes: Sequence[Axes] | None = None) -> list[Axes]:
    """Where gaze falls, beside where the map is high, each averaged over the scored frames."""
    both = list(panels(COLUMN, 2.35, title, 2) if axes is None else axes)
    scales = (("gaze_density", "Gaze density", "Times uniform"), ("mean_map", "Mean map", "Scaled in each frame"))
    for own, (column, name, unit) in zip(both, scales, strict=True):
        values = cells.pivot_table(column, "y", "x").to_numpy()
        image = own.imshow(values, cmap="cividis", extent=(0, 1, 1, 0), vmin=0, interpolation="bilinear", aspect="auto")
        own.set(title=name, xticks=[], yticks=[])
        own.figure.colorbar(image, ax=own, location="bottom", label=unit, aspect=14, pad=0.04, shrink=0.85)
    return both


def curves(log: pd.DataFrame, *, title: str) -> Sequence[Axes]:
    """Loss, accuracy and the learning rate against the step. Training's are smoothed over a fiftieth of the steps."""
    three = loss, accuracy, rate = panels(2 * COLUMN, 2.2, title, 3)
    for axes, name, unit in ((loss, "loss", 1), (accuracy, "accuracy", 100)):
        smooth = log[name].rolling(max(1, len(log) // 50), center=True, min_periods=1).mean()
        axes.plot(log["step"], unit * smooth, color=BLUE, linewidth=1, label="Training")
        if len(held := log.dropna(subset=f"validation_{name}")):
            axes.plot(held["step"], unit * held[f"validation_{name}"], "s--", color=ORANGE, label="Validation", **_LINE)
    rate.plot(log["step"], log["rate"], color=GREY, drawstyle="steps-post")
    for axes, label, top in zip(three, ("Loss", "Accuracy (%)", "Learning rate"), (None, 102, None), strict=True):
        axes.set(xlabel="Step", ylabel=label, ylim=(0, top))
        finish(axes, legend=axes is loss)
    return list(three)


def confusion(counts: pd.DataFrame, *, title: str, axes: Axes | None = None) -> Axes:
    """Each true class's clips by predicted class, shaded by their share, and with counts where there is room."""
    side = min(COLUMN - 1 + len(counts) / 10, 18)
    axes = axes or panels(side + 0.8, side, title)
    shares = 100 * counts.div(counts.sum(axis=1).where(lambda clips: clips > 0), axis=0)
    names = [name.replace("$", r"\$") for name in counts.index] if len(counts) <= 150 else False
    sns.heatmap(
        shares.to_numpy(),
        vmin=0,
        vmax=100,
        cmap="Blues",
        annot=counts.to_numpy() if len(counts) <= 15 else False,
        annot_kws={"size": 7},
        fmt="d",
        square=True,
        xticklabels=names,
        yticklabels=names,
        cbar_kws={"label": "Of the true class's clips (%)", "shrink": 0.7},
        ax=axes,
    )
    size = 7.5 if len(counts) <= 30 else 6
    axes.tick_params("x", labelrotation=90, labelsize=size)
    axes.tick_params("y", labelrotation=0, labelsize=size)
    axes.set(xlabel="Predicted class", ylabel="True class")
    return axes


def forest(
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
    labels = [name if len(name) <= 60 else f"{name[:35]}…{name[-24:]}" for name in rows[names]]
    labels = [
        " ".join(name.split()) + " (n/a)" * pd.isna(value) for name, value in zip(labels, rows[values], strict=True)
    ]
    width = max(COLUMN, 2.1 + 0.055 * max(map(len, labels)))
    axes, places = axes or panels(width, 0.65 + 0.17 * len(rows), title), np.arange(len(rows))
    axes.plot(100 * rows[values], places, "o", color=BLUE, markersize=4)
    axes.hlines(places, 100 * rows[f"{bounds}ci_low"], 100 * rows[f"{bounds}ci_high"], color=BLUE, linewidth=1.2)
    axes.axvline(100 * line, color=GREY, linewidth=0.8, linestyle="--", zorder=1)
    if margin:
        axes.axvspan(100 * (line - margin), 100 * (line + margin), color="0.9", linewidth=0, zorder=0)
    axes.set_yticks(places, labels, parse_math=False)
    axes.set_xlabel(label, loc="right")
    axes.set_ylim(len(rows) - 0.4, -0.6)
    finish(axes)
    return axes


def sanity(maps: pd.DataFrame, masking: pd.DataFrame, *, title: str, axes: Sequence[Axes] | None = None) -> list[Axes]:
    """The excess of each kind of map, and the change in accuracy under each mask."""
    left, right = panels(2 * COLUMN, 1.2, title, 2) if axes is None else axes
    return [
        forest(maps, "maps", "excess", "Excess at 10% area (points)", title=title, bounds="excess_", axes=left),
        forest(masking, "masked", "delta", "Accuracy when masked (points)", title=title, axes=right),
    ]


def lag(rows: pd.DataFrame, peak: Sequence[float], cell: float, *, title: str, axes: Axes | None = None) -> Axes:
    """Shuffled AUC against lag, with its band, the peak's interval, and a bar as wide as one temporal cell."""
    axes = axes or panels(COLUMN, 2.4, title)
    axes.plot(rows["lag_seconds"], rows["shuffled_auc"], color=BLUE, linewidth=1.2)
    axes.fill_between(rows["lag_seconds"], rows["ci_low"], rows["ci_high"], color=BLUE, alpha=0.2, linewidth=0)
    axes.axvline(peak[0], color=ORANGE, linewidth=1.2, label=f"Peak, {peak[0]:+.2f} s")
    if not np.isnan(peak[1]):
        axes.axvspan(peak[1], peak[2], color=ORANGE, alpha=0.15, linewidth=0)
    axes.axhline(0.5, color=GREY, linewidth=0.8, linestyle="--", label="Chance")
    axes.axvline(0, color="0.8", linewidth=0.8, zorder=0)
    bar = {"color": "0.2", "linewidth": 3, "solid_capstyle": "butt", "transform": axes.get_xaxis_transform()}
    axes.plot([-cell / 2, cell / 2], [0.03] * 2, label="One cell", **bar)  # type: ignore[arg-type]
    axes.set(xlabel="Lag (s); positive where gaze leads", ylabel="Shuffled AUC")
    axes.locator_params("x", nbins=5)
    finish(axes, legend=True)
    return axes


def saliency(curve: pd.DataFrame, *, title: str, axes: Axes | None = None) -> Axes:
    """Precision, recall and F1 against the threshold."""
    axes = axes or panels(COLUMN, 2.4, title)
    for name, style, colour in (("f1", "o-", BLUE), ("precision", "s--", ORANGE), ("recall", "^:", GREY)):
        axes.plot(curve["threshold"], curve[name], style, color=colour, label=name.capitalize(), **_LINE)
    axes.set(xlabel="Threshold (a best F1 here is chosen on these data)", ylim=(0, 1.02))
    finish(axes, legend=True)
    return axes
