"""A report's parts, and writing them as a folder: one self-contained page, with its tables and figures beside it."""

import base64
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

import gazeprobe
from gazeprobe.display import style
from gazeprobe.display.overlays import HEAT
from gazeprobe.display.text import Document, Table, render_document, to_csv
from gazeprobe.files import FIGURE_ENDINGS


@dataclass(frozen=True)
class Plot:
    """A figure: its file's name, its caption, what draws it, and its numbers."""

    name: str
    caption: str
    draw: Callable[[], Any]
    numbers: pd.DataFrame


@dataclass(frozen=True)
class Section:
    """One analysis.

    Attributes:
        name: Of its files.
        heading: Its heading.
        question: What it asks.
        answer: What it found, in words; empty to leave it out of the answers.
        shown: Its tables and notes.
        numbers: Its unrounded tables, by the ending of their files' names.
        plots: Its figures.
        viewer: The data of a clip viewer.
    """

    name: str
    heading: str
    question: str = ""
    answer: str = ""
    shown: Document = ()
    numbers: dict[str, pd.DataFrame] = field(default_factory=dict)
    plots: Sequence[Plot] = ()
    viewer: dict[str, Any] | None = None


@dataclass(frozen=True)
class Chapter:
    """The sections of one run, or those that set runs side by side. ``prefix`` begins its files' names."""

    prefix: str
    title: str
    warnings: list[str]
    sections: list[Section]
    methods: str = ""


def file_name(text: str) -> str:
    """Users' text as part of a file's name: letters, digits and hyphens."""
    return re.sub(r"[^a-z0-9]+", "-", text.lower())[:40].strip("-")


def write_report(
    folder: Path, chapters: Sequence[Chapter], references: list[str], advance: Callable[[int], None]
) -> None:
    """Write ``index.html``, ``methods.md``, ``tables/`` and ``figures/`` into an empty folder."""
    pictures = {}
    for part in ("tables", "figures"):
        (folder / part).mkdir()
    for chapter in chapters:
        for section in chapter.sections:
            for name, text in _table_files(section, chapter.warnings):
                (folder / "tables" / f"{chapter.prefix}{name}").write_text(text, encoding="utf-8")
            for plot in section.plots:
                stem = folder / "figures" / f"{chapter.prefix}{plot.name}"
                style.save(plot.draw, [stem.with_suffix(ending) for ending in FIGURE_ENDINGS])
                stem.with_suffix(".csv").write_text(to_csv(plot.numbers), encoding="utf-8")
                pictures[stem.name] = base64.b64encode(stem.with_suffix(".svg").read_bytes()).decode()
                advance(1)
    methods: Document = [*(chapter.methods for chapter in chapters), references]
    (folder / "methods.md").write_text(render_document(methods, "markdown"), encoding="utf-8")

    environment = Environment(
        loader=PackageLoader("gazeprobe.display"), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    environment.filters["document"] = lambda document: Markup(render_document(document, "html"))
    page = environment.get_template("report.html").render(
        chapters=chapters, references=references, pictures=pictures, heat=HEAT.tolist(), version=gazeprobe.__version__
    )
    (folder / "index.html").write_text(page, encoding="utf-8")


def _table_files(section: Section, warnings: list[str]) -> Iterator[tuple[str, str]]:
    """A table travels without its page, so it takes the warnings along."""
    tables = [part for part in section.shown if isinstance(part, Table)] * bool(section.numbers)
    for number, table in enumerate(tables, 1):
        name = section.name + f"-{number}" * (number > 1)
        yield f"{name}.md", render_document([table, *warnings], "markdown")
        yield f"{name}.tex", render_document([table, *warnings], "latex")
    for ending, numbers in section.numbers.items():
        yield (
            f"{section.name}{ending}.csv",
            to_csv(numbers.assign(warnings=" ".join(warnings)) if warnings else numbers),
        )
