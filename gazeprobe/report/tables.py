"""The layout of the hit-rate table and of the frame counts."""

from collections.abc import Mapping

import pandas as pd

from gazeprobe.report import wording
from gazeprobe.report.text import UNKNOWN, Table, interval, number

_SUMMARY = {
    "auc": ("AUC", 3, False),
    "shuffled_auc": ("Shuffled AUC", 3, False),
    "nss": ("NSS", 2, False),
    "peak_distance": ("Peak to gaze, crop widths", 3, False),
    "accuracy": ("Top-1 accuracy, %", 1, True),
    "mean_class_accuracy": ("Mean-class accuracy, %", 1, True),
}


def _threshold(value: float) -> str:
    return "by area" if pd.isna(value) else f"{value:.2f}" if round(value, 2) == value else f"{value:g}"


def rows_table(rows: pd.DataFrame) -> Table:
    """Hit rate and its controls, in percent."""
    return Table(
        ["Threshold", "Hit %", "95% CI", "Area %", "Chance %", "Excess", "95% CI", "Disc %"],
        [
            [
                _threshold(row.threshold),
                number(row.hit_rate, percent=True),
                interval(row.ci_low, row.ci_high, percent=True),
                number(row.area, percent=True),
                number(row.chance, percent=True),
                number(row.excess, percent=True, signed=True),
                interval(row.excess_ci_low, row.excess_ci_high, percent=True, signed=True),
                number(row.disc_hit_rate, percent=True),
            ]
            for row in rows.itertuples()
        ],
    )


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
    for name, (title, digits, percent) in _SUMMARY.items():
        value, low, high = summary.loc[name]
        rows.append([title, number(value, digits, percent=percent), "" if percent else interval(low, high, digits)])
    return Table(["Measure", "Value", "95% CI"], rows)


def frames_table(counts: Mapping[str, int]) -> Table:
    """What became of the frames. Reasons that never arose are left out."""
    total = counts["total"]
    shown = {wording.OUTCOMES[name]: count for name, count in counts.items() if count and name != "total"}
    return Table(
        ["Frames", "Count", "%"],
        [
            [name, f"{count:,}", number(count / max(total, 1), percent=True)]
            for name, count in (shown | {"total": total}).items()
        ],
    )


def _percent_cells(value: float, low: float, high: float) -> list[str]:
    return [number(value, percent=True), interval(low, high, percent=True)]


def accuracy_table(rows: pd.DataFrame) -> Table:
    """Top-1 and mean-class accuracy, a row for each model."""
    cells = [
        [model, split, f"{clips:,}", *_percent_cells(*rest[:3]), *_percent_cells(*rest[3:])]
        for model, split, clips, *rest in rows.to_numpy()
    ]
    return Table(["Model", "Split", "Clips", "Top-1 %", "95% CI", "Mean class %", "95% CI"], cells)


def per_class_table(per_class: pd.DataFrame) -> Table:
    """Accuracy in each class that has clips."""
    cells = [[name, f"{clips:,}", *_percent_cells(*rest)] for name, clips, *rest in per_class.to_numpy() if clips]
    return Table(["Class", "Clips", "Right %", "95% CI"], cells)
