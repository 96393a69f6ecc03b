"""How each analysis is shown. A view needs only what the results file stores, so a report computes nothing again."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from typing import Any

import pandas as pd

from gazeprobe.display import tables
from gazeprobe.display.text import UNKNOWN, Document, Table, interval, number

Tables = Mapping[str, pd.DataFrame]
Facts = Mapping[str, Any]
_SHOWN_LAGS = 16
_VERDICTS = {
    "effect": "The model uses its gaze input",
    "improves": "The model does better with another clip's gaze than with the real one",
    "equivalent": "Real gaze is worth no more than the margin to this model",
    "inconclusive": "These clips cannot tell whether the model uses its gaze input",
}


@dataclass(frozen=True)
class View:
    """An analysis for people.

    Attributes:
        heading: Its name.
        question: What it asks.
        answer: What it found, with its control and interval.
        shown: Its tables, and the sentences between them.
        draw: Given ``title`` and ``axes``, draws its figure.
        drawn: The numbers in that figure.
    """

    heading: str
    question: str
    answer: str
    shown: Document
    draw: Callable[..., Any]
    drawn: pd.DataFrame


def figure(name: str, *arguments: Any, **options: Any) -> Callable[..., Any]:
    """One of ``display.figures``, with its data. matplotlib is imported only when it is drawn."""
    return partial(_call, name, *arguments, **options)


def _call(name: str, *arguments: Any, **options: Any) -> Any:
    return getattr(import_module("gazeprobe.display.figures"), name)(*arguments, **options)


def _ablation(stored: Tables, summary: Facts, settings: Facts) -> View:
    rows = stored["rows"]
    donor = rows.iloc[2]
    answer = "There is no other clip whose gaze could stand in, so there is no verdict."
    if donor["clips"]:
        answer = f"{_VERDICTS[donor['verdict']]}: with donor gaze, accuracy changes by {tables.change(donor)}."
    share = summary["gaze_share"]
    shown: Document = [
        tables.formatted(rows, {"Gaze": "condition", **tables.ACCURACY_CHANGE, "Verdict": "verdict"}),
        answer,
        tables.formatted(rows[1:], {"Gaze": "condition", **tables.FLIPS}),
        "" if pd.isna(share) else f"The gaze stream makes {number(share, percent=True)}% of what varies in the logits.",
    ]
    label = "Change in accuracy (points)"
    draw = figure("forest", rows[1:], "condition", "delta", label, margin=settings["margin"] / 100)
    return View("Gaze ablation", "Does the model use its gaze input?", answer, shown, draw, rows[1:])


def _pooling(stored: Tables, summary: Facts, _settings: Facts) -> View:
    rows = stored["rows"]
    wins, before = (number(summary[name], percent=True) for name in ("decoy_wins", "decoy_wins_plain"))
    check = (
        f"Leak check: a wrong class, drawn at random, wins {wins}% of clips when its own CAM weights the pooling, "
        f"against {before}% under plain pooling."
    ) + " So a class's CAM favours that class, right or wrong, and a gain under true-cam is no evidence." * bool(
        summary["leaks"]
    )
    names = {"predicted-cam": "the predicted class's CAM", "gaze": "gaze", "donor-gaze": "another clip's gaze"}
    fair = rows[rows["weighting"].isin(names) & rows["delta"].notna()]
    changes = "; ".join(f"by {names[row['weighting']]}, {tables.change(row)}" for _, row in fair.iterrows())
    columns = {"Weights": "weighting", **tables.ACCURACY_CHANGE, "Uses the label": "uses_label"}
    shown: Document = [tables.formatted(rows, columns | {"Windows unweighted": "windows_pooled_plainly"}), check]
    drawn = rows.assign(weighting=rows["weighting"].replace("true-cam", "true-cam (uses the label)"))[1:]
    draw = figure("forest", drawn, "weighting", "delta", "Change in accuracy (points)")
    answer = f"Change in accuracy from plain pooling, with weights that use no label: {changes}. {check}"
    return View("Weighted pooling", "Does pooling by the CAM, or by gaze, help?", answer, shown, draw, drawn)


def _lag(stored: Tables, summary: Facts, _settings: Facts) -> View:
    rows, cell = stored["rows"], summary["cell_seconds"]
    peak, low, high = (summary[f"peak_{name}"] for name in ("lag_seconds", "ci_low", "ci_high"))
    bounds = interval(low, high, 2, signed=True)
    answer = f"Agreement peaks at {number(peak, 2, signed=True)} s{'' if bounds == UNKNOWN else f' {bounds}'}"
    # Where in its span a cell's evidence lies is not known, so less than half a cell is no finding.
    if (low > 0 or high < 0) and abs(peak) > cell / 2:
        answer += ": gaze leads the map." if peak > 0 else ": gaze follows the map."
    else:
        answer += ", which shows no lead or lag."
    answer += f" One temporal cell of this model spans {cell:.2f} s, which limits what can be resolved."
    if abs(peak) == rows["lag_seconds"].max():
        answer += " The peak is at the end of the range: try a larger --max-lag."
    steps = rows.index - len(rows) // 2
    some = rows[(steps % -(-len(rows) // _SHOWN_LAGS) == 0) | (rows["lag_seconds"] == peak)]
    columns: tables.Columns = {"Lag, s": tables.Number("lag_seconds", 2, signed=True)}
    columns |= {**tables.with_interval("Shuffled AUC", "shuffled_auc", 3), "Frames": "frames"}
    draw = figure("lag", rows, (peak, low, high), cell)
    return View("Lag", "Does gaze lead the map?", answer, [tables.formatted(some, columns), answer], draw, rows)


def _sensitivity(stored: Tables, summary: Facts, _settings: Facts) -> View:
    rows = stored["rows"]
    excess, half = (
        [number(summary[f"{name}_{end}"], percent=True) for end in ("lowest", "highest")]
        for name in ("excess", "hit_rate_at_half")
    )
    answer = (
        f"Over these choices, the excess at 10% area runs from {excess[0]} to {excess[1]} points, "
        f"and the hit rate at threshold 0.5 from {half[0]}% to {half[1]}%."
    )
    named = rows.assign(choice=(rows["choice"] + " " + rows["value"]).str.strip())
    columns = {
        "Choice": "choice",
        "Excess at 10%": tables.points("excess"),
        **tables.with_interval("Change", "change", percent=True, signed=True),
        "Hit % at 0.5": tables.share("hit_rate_at_half"),
        "Its area %": tables.share("area_at_half"),
        "Frames": "frames",
    }
    label = "Excess at 10% area (points)"
    draw = figure("forest", named, "choice", "excess", label, bounds="excess_", line=rows["excess"][0])
    question = "How far do the choices of scoring move the result?"
    return View("Sensitivity", question, answer, [tables.formatted(named, columns), answer], draw, named)


def _sanity(stored: Tables, _summary: Facts, _settings: Facts) -> View:
    rows, masking = stored["rows"], stored["masking"]
    columns: tables.Columns = {"Maps": "maps", "Correlation": tables.Number("correlation", 2)}
    columns |= tables.with_interval("Excess at 10%", "excess", bounds="excess_", percent=True, signed=True)
    shown: Document = [
        tables.formatted(rows, columns | {"Frames": "frames"}),
        "Agreement with gaze that survives random weights comes from the video, not from what the model learned. "
        "Agreement that survives a wrong class is not about the action.",
        tables.formatted(masking, {"Masked": "masked", **tables.ACCURACY_CHANGE, **tables.LOG_PROBABILITY}),
        "A faithful map loses more when its most active region is masked than either other region.",
    ]
    real, random, wrong = (tables.change(row, "excess", "excess_") for _, row in rows.iterrows())
    answer = f"The excess is {real} for the real maps, {random} with random weights, and {wrong} for a wrong class."
    question = "Do the maps depend on the weights and the class?"
    return View("Sanity checks", question, answer, shown, figure("sanity", rows, masking), pd.concat([rows, masking]))


def _saliency(stored: Tables, _summary: Facts, _settings: Facts) -> View:
    rows = stored["rows"].assign(measure=["F1", "Precision", "Recall", "Angular error, degrees"])
    table = tables.formatted(rows, {"Measure": "measure", **tables.with_interval("Value", "value", 3)})
    f1, angle = (" ".join(cell for cell in table.rows[row][1:] if cell != UNKNOWN) or "unknown" for row in (0, 3))
    answer = f"F1 is {f1}, and the angular error in degrees {angle}. Neither allows for where people look anyway."
    question = "How well does the map predict gaze?"
    return View("Gaze prediction", question, answer, [table], figure("saliency", stored["curve"]), stored["curve"])


def _comparison(stored: Tables, summary: Facts, settings: Facts) -> View:
    rows, area = stored["rows"], f"{100 * settings['area']:g}%"
    shown: list[Any] = [f"On the {summary['frames']:,} scored frames of {summary['clips']:,} clips that all share."]
    for (first, second), pair in rows.groupby(["first", "second"], sort=False):
        cells = []
        for row in pair.itertuples():
            title, digits, percent = tables.MEASURES[row.measure]
            values = [number(value, digits, percent=percent) for value in (row.first_value, row.second_value)]
            style = {"percent": percent, "signed": True}
            change = [number(row.difference, digits, **style), interval(row.ci_low, row.ci_high, digits, **style)]
            cells.append([title, *values, *change])
        shown.append(Table(["Measure", first, second, "Difference", "95% CI"], cells))
    drawn = rows[rows["measure"] == "excess"].assign(pair=rows["second"] + " − " + rows["first"])
    changes = "; ".join(f"{row['pair']}, {tables.change(row, 'difference')}" for _, row in drawn.iterrows())
    draw = figure("forest", drawn, "pair", "difference", f"Difference in excess at {area} (points)")
    answer = f"Difference in excess at {area} area: {changes}."
    return View("Comparison", "Which model looks more where people look?", answer, shown, draw, drawn)


def _breakdown(stored: Tables, _summary: Facts, settings: Facts) -> View:
    first, by = stored["rows"].drop_duplicates("group"), settings["by"]
    drawn = first.assign(group=first["group"] + first["frames"].map(" ({:,} frames)".format))
    mask = tables.mask_name(first.iloc[0])
    answer = "There is no chance level, so the groups have no excess."
    if len(known := first.dropna(subset="excess").sort_values("excess")):
        low, high = (
            f"{tables.change(row, 'excess', 'excess_')} for {row['group']}" for row in known.iloc[[0, -1]].iloc
        )
        answer = (
            f"At {mask}, the excess runs from {low} to {high}. After Holm's correction, "
            f"{(first['p_difference'] < 0.05).sum():,} of {len(first):,} groups differ from the rest at p < 0.05."
        )
    draw = figure("forest", drawn, "group", "excess", f"Excess at {mask} (points)", bounds="excess_")
    shown = tables.breakdown(stored["rows"], settings)
    return View(f"Breakdown by {by}", f"Does agreement differ by {by}?", answer, shown, draw, first)


# In the order in which a report shows them.
VIEWS: dict[str, Callable[[Tables, Facts, Facts], View]] = {
    "ablation": _ablation,
    "pooling": _pooling,
    "lag": _lag,
    "breakdown": _breakdown,
    "comparison": _comparison,
    "sensitivity": _sensitivity,
    "sanity": _sanity,
    "saliency": _saliency,
}
