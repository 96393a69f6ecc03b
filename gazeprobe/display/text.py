"""Tables and notes as terminal text, Markdown, LaTeX, HTML, CSV and JSON. Users' text stays text in each."""

import html
import io
import json
import math
import re
import textwrap
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gazeprobe import choices
from gazeprobe.errors import require_choice

UNKNOWN = "n/a"
_WIDTH = 100
_LATEX = str.maketrans(
    {char: f"\\{char}" for char in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "*": "{*}", "×": r"$\times$", "−": "$-$"}
)


@dataclass(frozen=True)
class Table:
    """Cells that are already text. The first column is set left, the others right."""

    headings: Sequence[str]
    rows: Sequence[Sequence[str]]


# A paragraph is a string, and a list is a list of them.
Document = Sequence[Table | str | list[str]]


class Result(ABC):
    """What every command's result offers."""

    @abstractmethod
    def document(self) -> Document:
        """For people."""

    @abstractmethod
    def to_frame(self) -> pd.DataFrame:
        """One flat table."""

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """For programs."""

    def to_text(self, format: str = "table") -> str:
        """What the command prints: ``table``, ``csv``, ``json``, ``markdown`` or ``latex``."""
        require_choice("format", format, choices.FORMATS)
        if format == "json":
            return json.dumps(self.to_dict(), indent=2, allow_nan=False) + "\n"
        if format == "csv":
            return to_csv(self.to_frame())
        return render_document(self.document(), format)

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str:
        return render_document(self.document(), "html")


def to_csv(table: pd.DataFrame) -> str:
    """A table in which no text can pass for a spreadsheet's formula."""
    return table.map(_not_formula).to_csv(index=False, lineterminator="\n")


def render_document(document: Document, format: str) -> str:
    """Tables and notes as ``table``, ``markdown``, ``latex`` or ``html``."""
    block = {"table": _plain, "markdown": _markdown, "latex": _latex, "html": _html}[format]
    return "\n\n".join(block(part) for part in document if part) + "\n"


def with_nulls(value: Any) -> Any:
    """Nested plain values, with None for each number that is not finite."""
    if isinstance(value, dict):
        return {key: with_nulls(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [with_nulls(item) for item in value]
    value = value.item() if isinstance(value, np.generic) else value
    return None if isinstance(value, float) and not math.isfinite(value) else value


def number(value: float, digits: int = 1, *, percent: bool = False, signed: bool = False) -> str:
    """A number for a table. Zero has no minus sign."""
    return UNKNOWN if math.isnan(value) else f"{value * (100 if percent else 1):{'+' if signed else ''}z.{digits}f}"


def interval(low: float, high: float, digits: int = 1, **style: bool) -> str:
    """An interval for a table."""
    return UNKNOWN if math.isnan(low) else f"[{number(low, digits, **style)}, {number(high, digits, **style)}]"


def _not_formula(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell


def _one_line(text: str) -> str:
    return re.sub(r"[\x00-\x1f\x7f]+", " ", text)


def _plain(part: Table | str | list[str]) -> str:
    if isinstance(part, Table):
        from rich import box
        from rich.console import Console
        from rich.table import Table as RichTable
        from rich.text import Text

        table = RichTable(
            box=box.Box("    \n    \n -  \n    \n    \n    \n    \n    \n"), show_edge=False, pad_edge=False
        )
        for index, heading in enumerate(part.headings):
            table.add_column(Text(heading), justify="right" if index else "left")
        for row in part.rows:
            table.add_row(*(Text(_one_line(cell)) for cell in row))
        out = io.StringIO()
        Console(file=out, width=1000, color_system=None, force_jupyter=False).print(table)
        return "\n".join(line.rstrip() for line in out.getvalue().splitlines())
    first, rest = ("", "") if isinstance(part, str) else ("- ", "  ")
    wrapper = textwrap.TextWrapper(_WIDTH, first, rest, break_long_words=False, break_on_hyphens=False)
    return "\n".join(wrapper.fill(_one_line(item)) for item in ([part] if isinstance(part, str) else part))


def _markdown(part: Table | str | list[str]) -> str:
    def escape(text: str) -> str:
        return re.sub(r"[\\`*_|<>$#&~]|\](?=[(:\[])", r"\\\g<0>", _one_line(text))

    if isinstance(part, Table):
        rule = [":--", *["--:"] * (len(part.headings) - 1)]
        lines = [map(escape, part.headings), rule, *(map(escape, row) for row in part.rows)]
        return "\n".join(f"| {' | '.join(line)} |" for line in lines)
    return escape(part) if isinstance(part, str) else "\n".join(f"- {escape(item)}" for item in part)


def _latex(part: Table | str | list[str]) -> str:
    def escape(text: str) -> str:
        escaped = re.sub(r"-(?=-)", "-{}", _one_line(text).translate(_LATEX))
        return re.sub(r"(?<![^\s}])-(?=\d)", "$-$", escaped)

    if isinstance(part, Table):
        heading, *rows = (" & ".join(map(escape, row)) + r" \\" for row in (part.headings, *part.rows))
        begin = rf"\noindent\begin{{tabular}}{{l{'r' * (len(part.headings) - 1)}}}"
        return "\n".join(
            [r"{\small", begin, r"\toprule", heading, r"\midrule", *rows, r"\bottomrule", r"\end{tabular}}\medskip"]
        )
    if isinstance(part, str):
        return rf"\noindent {escape(part)}\medskip"
    return "\n".join([r"\begin{itemize}", *(rf"\item {escape(item)}" for item in part), r"\end{itemize}"])


def _html(part: Table | str | list[str]) -> str:
    def each(tag: str, texts: Sequence[str]) -> str:
        # The span keeps a notebook from typesetting what stands between dollar signs.
        cells = (html.escape(_one_line(text)).replace("$", "<span>$</span>") for text in texts)
        return "".join(f"<{tag}>{cell}</{tag}>" for cell in cells)

    if isinstance(part, Table):
        rows = "".join(f"<tr>{each('td', row)}</tr>" for row in part.rows)
        head = f"<thead><tr>{each('th', part.headings)}</tr></thead>"
        return f'<div class="table"><table>{head}<tbody>{rows}</tbody></table></div>'
    return each("p", [part]) if isinstance(part, str) else f"<ul>{each('li', part)}</ul>"
