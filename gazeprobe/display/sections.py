"""The sections of a report, made from results."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import PurePath
from typing import Any

import numpy as np
import pandas as pd

from gazeprobe.display import tables, wording
from gazeprobe.display.page import Plot, Section, file_name
from gazeprobe.display.text import Table
from gazeprobe.display.views import VIEWS, figure

# Table 3 of Zhang et al. (2022): the hit rate at each threshold.
PUBLISHED = {step / 20: rate / 1000 for step, rate in enumerate((486, 481, 477, 472, 467, 462, 455, 447, 437, 420), 10)}
_OPTIONS = (
    "target",
    "scale",
    "interpolation",
    "events",
    "seed",
    "margin",
    "max_lag",
    "threshold",
    "gaze_errors",
    "area",
    "by_masks",
)
_LISTED = 20


def stored_sections(stored: Mapping[str, pd.DataFrame], title: str) -> Iterator[Section]:
    """A section for each analysis among a results file's tables. ``title`` is that of their figures."""
    groups: dict[str, dict[str, pd.DataFrame]] = {}
    for path, table in stored.items():
        group, _, name = path.partition("/")
        groups.setdefault(group, {})[name] = table
    taken: Counter[str] = Counter()
    for kind in VIEWS:
        alike = [group for name, group in groups.items() if name.rpartition("-")[0] == kind]
        for own in alike:
            about = own["rows"].attrs
            settings, by = about["settings"], about["settings"].get("by")
            others = [one["rows"].attrs["settings"] for one in alike if one["rows"].attrs["settings"].get("by") == by]
            differing = [key for key in _OPTIONS if any(other.get(key) != settings.get(key) for other in others)]
            name = f"{kind}-{file_name(by)}".rstrip("-") if by else kind
            taken[name] += 1
            summary = {key: np.nan if value is None else value for key, value in about["summary"].items()}
            yield analysis_section(
                kind,
                name + f"-v{taken[name]}" * (taken[name] > 1),
                own,
                summary,
                settings,
                # A comparison's warnings are of other runs too, so they are not among the page's.
                about.get("warnings", []) * (kind == "comparison") + about.get("notes", []),
                wording.figure_title("", about["warnings"]).strip() if "warnings" in about else title,
                ", ".join(f"{key.replace('_', ' ')} {settings.get(key)}" for key in differing),
            )


def analysis_section(
    kind: str,
    name: str,
    stored: Mapping[str, pd.DataFrame],
    summary: Mapping[str, Any],
    settings: Mapping[str, Any],
    notes: list[str],
    title: str,
    variant: str = "",
) -> Section:
    """One analysis. ``variant`` tells it from others of its kind."""
    view, variant = VIEWS[kind](stored, summary, settings), f" ({variant})" * bool(variant)
    numbers = {"" if part == "rows" else f"-{part}": table for part, table in stored.items()}
    plot = Plot(
        name,
        view.heading + ", with 95% intervals" * ("ci_low" in view.drawn) + ".",
        partial(view.draw, title=title),
        view.drawn,
    )
    shown = [*view.shown, notes]
    return Section(name, view.heading + variant, view.question + variant, view.answer, shown, numbers, [plot])


def hit_rate_sections(result: Any, viewer: dict[str, Any], title: str) -> list[Section]:
    """The sections of a ``HitRate``: the headline with its curves, the viewer with its table, and the other scores."""
    curves = [
        Plot(f"hitrate-{x}", caption, figure("hit_curves", rows, x, title=title), rows)
        for x, rows, caption in (
            ("area", result.by_area, "Hit rate against the mask's area, which can be compared between models."),
            ("threshold", result.by_threshold, "Hit rate against the threshold."),
        )
    ]
    caption = "Means over the scored frames, within the crop. Where they coincide, a hit can be mere centre bias."
    density = Plot("density", caption, figure("density", result.density, title=title), result.density)
    return [
        Section(
            "hitrate-areas",
            "Hit rate at fixed areas",
            "Does gaze fall where the model finds its evidence?",
            f"{wording.hit_verdict(result.headline)} {tables.headline_sentence(result.headline)}",
            [tables.area_table(result.by_area), wording.method_notes(result.settings)],
            {"": result.by_area},
            curves,
        ),
        Section(
            "hitrate",
            "Clips, and hit rate at each threshold",
            shown=[tables.rows_table(result.rows)],
            numbers={"": result.rows},
            viewer=viewer,
        ),
        Section(
            "scores",
            "Scores without a threshold, and accuracy",
            shown=[tables.summary_table(result.summary)],
            numbers={"": result.summary.reset_index(names="measure")},
            plots=[density],
        ),
    ]


def data_section(data: Mapping[str, Any], frames: pd.Series | None) -> Section:
    """What became of the frames, and what ``check`` found. Folders are left out of paths: reports get passed on."""
    source = PurePath(data["source"])
    shown: list[Any] = [] if frames is None else [tables.frames_table(frames.to_dict())]
    for finding in data["findings"]:
        items = [item.replace(f"{source.parent}", "…") if source.parent.name else item for item in finding["items"]]
        shown += [finding["message"], items[:_LISTED] + [f"and {len(items) - _LISTED:,} more"] * (len(items) > _LISTED)]
    shown += [] if data["findings"] else ["Nothing in the data was missing or suspicious."]
    numbers = {} if frames is None else {"": frames.rename_axis("frames").reset_index(name="count")}
    return Section("frames", "The data", shown=shown, numbers=numbers)


def table_3_section(rows: Mapping[str, pd.DataFrame], published: bool) -> Section:
    """Thresholds across and runs down, as the CMA paper sets its Table 3; each run with its chance level."""
    wide = pd.DataFrame(
        {
            (f"{name}, {label}" if name else label.capitalize()): own.set_index("threshold")[column]
            for name, own in rows.items()
            for label, column in (("hit rate (%)", "hit_rate"), ("chance (%)", "chance"))
        }
    )
    notes: Sequence[str] = []
    if published:
        wide["Zhang et al. (2022), as published (%)"] = pd.Series(PUBLISHED)
        notes = ["The published row is of another model, on EGTEA Gaze+, with a scale that the paper does not give."]
    cells = [[name, *(tables.share("value").of({"value": value}) for value in wide[name])] for name in wide]
    table = Table(["Threshold", *(f"{threshold:g}" for threshold in wide.index)], cells)
    numbers = wide.rename(columns=lambda name: name.removesuffix(" (%)")).T.reset_index(names="row")
    return Section("table3", "In the layout of the CMA paper's Table 3", shown=[table, *notes], numbers={"": numbers})
