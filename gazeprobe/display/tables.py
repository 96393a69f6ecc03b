"""The layout of each table."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gazeprobe.display import wording
from gazeprobe.display.text import UNKNOWN, Table, interval, number

# Each measure's name, its digits, and whether it is shown in percent.
MEASURES = {
    "hit_rate": ("Hit rate, %", 1, True),
    "excess": ("Excess, points", 1, True),
    "auc": ("AUC", 3, False),
    "shuffled_auc": ("Shuffled AUC", 3, False),
    "nss": ("NSS", 2, False),
    "peak_distance": ("Peak to gaze, crop widths", 3, False),
    "accuracy": ("Top-1 accuracy, %", 1, True),
    "mean_class_accuracy": ("Mean-class accuracy, %", 1, True),
}


@dataclass(frozen=True)
class Number:
    """How to show a column of numbers or, with ``interval``, the columns ``<name>ci_low`` and ``<name>ci_high``."""

    name: str
    digits: int = 1
    percent: bool = False
    signed: bool = False
    interval: bool = False

    def of(self, row: Mapping[str, Any]) -> str:
        """One row's cell."""
        style = {"percent": self.percent, "signed": self.signed}
        if self.interval:
            return interval(
                row.get(f"{self.name}ci_low", np.nan), row.get(f"{self.name}ci_high", np.nan), self.digits, **style
            )
        return number(row.get(self.name, np.nan), self.digits, **style)


# Columns by their headings. A name alone is a column of text or counts.
Columns = dict[str, str | Number]


def share(name: str) -> Number:
    """A column in percent."""
    return Number(name, percent=True)


def points(name: str) -> Number:
    """A column of signed differences in percent."""
    return Number(name, percent=True, signed=True)


def with_interval(heading: str, name: str, digits: int = 1, *, bounds: str = "", **style: bool) -> Columns:
    """A column and its interval. What follows a heading's ``|`` only keeps it apart from others."""
    return {heading: Number(name, digits, **style), f"95% CI|{name}": Number(bounds, digits, interval=True, **style)}


_HIT_RATE = with_interval("Hit %", "hit_rate", percent=True)
_EXCESS = {
    "Chance %": share("chance"),
    **with_interval("Excess", "excess", bounds="excess_", percent=True, signed=True),
}
ACCURACY_CHANGE: Columns = {
    "Accuracy %": share("accuracy"),
    **with_interval("Change", "delta", percent=True, signed=True),
}
LOG_PROBABILITY: Columns = {"Log-probability": Number("log_probability_change", 3, signed=True)}
FLIPS: Columns = {
    "Clips": "clips",
    "Left out": "clips_left_out",
    "Right to wrong": "right_to_wrong",
    "Wrong to right": "wrong_to_right",
    **LOG_PROBABILITY,
    "Largest logit change": Number("largest_logit_change", 3),
}


def formatted(rows: pd.DataFrame, columns: Mapping[str, str | Number]) -> Table:
    """A data frame's rows as text."""

    def cell(row: Mapping[str, Any], column: str | Number) -> str:
        if isinstance(column, Number):
            return column.of(row)
        if isinstance(value := row[column], bool):
            return "yes" if value else "no"
        return value if isinstance(value, str) else "" if pd.isna(value) else f"{value:,.0f}"

    cells = [[cell(row, column) for column in columns.values()] for row in rows.to_dict("records")]
    return Table(
        [heading.rpartition("|")[0] if heading.startswith("95% CI|") else heading for heading in columns], cells
    )


def change(row: pd.Series, name: str = "delta", bounds: str = "") -> str:
    """A difference with its interval, in words."""
    limits = Number(bounds, percent=True, signed=True, interval=True).of(row)
    return (
        "unknown" if pd.isna(row.get(name)) else f"{points(name).of(row)} points {limits}".removesuffix(f" {UNKNOWN}")
    )


def threshold_name(value: float) -> str:
    """``0.50``, or all the digits that it has."""
    return "by area" if pd.isna(value) else f"{value:.2f}" if round(value, 2) == value else f"{value:g}"


def mask_name(row: pd.Series) -> str:
    """``10% area`` or ``threshold 0.50``."""
    return (
        f"{100 * row['area']:g}% area" if pd.isna(row["threshold"]) else f"threshold {threshold_name(row['threshold'])}"
    )


def rows_table(rows: pd.DataFrame) -> Table:
    """Hit rate and its controls, in percent."""
    columns = {
        "Threshold": "threshold",
        **_HIT_RATE,
        "Area %": share("area"),
        **_EXCESS,
        "Disc %": share("disc_hit_rate"),
    }
    return formatted(rows.assign(threshold=rows["threshold"].map(threshold_name)), columns)


def area_table(rows: pd.DataFrame) -> Table:
    """The same for rows that are all at fixed areas."""
    return formatted(rows, {"Area %": share("area"), **_HIT_RATE, **_EXCESS, "Disc %": share("disc_hit_rate")})


def breakdown(groups: pd.DataFrame, settings: Mapping[str, Any]) -> list[Table | str]:
    """A table of the groups at each mask, and what its tests are."""
    shown = groups.assign(
        mask=groups.apply(mask_name, axis=1),
        **{
            name: groups[name].map(lambda p: "<0.001" if p < 0.001 else number(p, 3))
            for name in ("p_excess", "p_difference")
        },
    )
    columns: Columns = {
        "Group": "group",
        "Frames": "frames",
        "Clips": "clips",
        "People": "participants",
        "Hit %": share("hit_rate"),
    }
    columns |= {**_EXCESS, "p": "p_excess", "Against rest": points("difference"), "p, rest": "p_difference"}
    parts: list[Table | str] = []
    for mask, rows in shown.groupby("mask", sort=False):
        parts += [f"By {settings['by']}, at {mask}:", formatted(rows, columns)]
    return [
        *parts,
        "The tests are of each group's excess against zero, and against that of all other groups, by the jackknife "
        f"over {settings['by_interval_unit']}s, with Holm's correction. Donors are not narrowed to the group.",
    ]


def headline_sentence(row: pd.Series) -> str:
    """The answer at one area, in words."""
    hit, disc = (number(row[name], percent=True) for name in ("hit_rate", "disc_hit_rate"))
    sentence = f"Gaze falls in the top {row['area']:.0%} of the map on {hit}% of frames"
    if not pd.isna(row["chance"]):
        bounds = interval(row["excess_ci_low"], row["excess_ci_high"], percent=True, signed=True)
        sentence += (
            f", against {number(row['chance'], percent=True)}% by chance: an excess of "
            f"{number(row['excess'], percent=True, signed=True)} points{'' if bounds == UNKNOWN else f' {bounds}'}"
        )
    return f"{sentence}. A fixed disc of that area gets {disc}%."


def summary_table(summary: pd.DataFrame) -> Table:
    """The threshold-free scores and accuracy."""
    rows = []
    for name, value, low, high in summary.itertuples():
        title, digits, percent = MEASURES[name]
        rows.append([title, number(value, digits, percent=percent), "" if percent else interval(low, high, digits)])
    return Table(["Measure", "Value", "95% CI"], rows)


def frames_table(counts: Mapping[str, int], heading: str = "Frames") -> Table:
    """What became of the frames. Reasons that never arose are left out."""
    total = counts["total"]
    shown = {wording.OUTCOMES[name]: count for name, count in counts.items() if count and name != "total"}
    return Table(
        [heading, "Count", "%"],
        [
            [name, f"{count:,}", number(count / max(total, 1), percent=True)]
            for name, count in (shown | {"total": total}).items()
        ],
    )


def accuracy_table(rows: pd.DataFrame) -> Table:
    """Top-1 and mean-class accuracy, a row for each model."""
    mean_class = with_interval("Mean class %", "mean_class_accuracy", bounds="mean_class_", percent=True)
    top1 = with_interval("Top-1 %", "accuracy", percent=True)
    return formatted(rows, {"Model": "model", "Split": "split", "Clips": "clips", **top1, **mean_class})


def per_class_table(per_class: pd.DataFrame) -> Table:
    """Accuracy in each class that has clips."""
    columns = {"Class": "class", "Clips": "clips", **with_interval("Right %", "accuracy", percent=True)}
    return formatted(per_class[per_class["clips"] > 0], columns)
