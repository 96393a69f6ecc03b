"""Tables as people and trackers save them: any separator and letter case, titles, empty rows, decimal commas."""

import re
import unicodedata
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gazeprobe.data.sheets import Sheet, open_sheet
from gazeprobe.errors import GazeprobeError, some

_MISSING = {"", "-", ".", "na", "n/a", "#n/a", "nan", "none", "null"}
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")


@dataclass(frozen=True)
class Table:
    """Columns of text under plain names (see ``column_name``), with each row's line in the file."""

    path: Path
    columns: dict[str, list[str]]
    lines: list[int]
    preamble: list[str]
    separator: str

    def __len__(self) -> int:
        return len(self.lines)

    def __contains__(self, name: str) -> bool:
        """Whether the column is there and holds anything."""
        return any(map(str.strip, self.columns.get(name, ())))

    def text(self, name: str) -> list[str]:
        """A column's stripped cells; blanks if there is no such column."""
        return (
            [cell.replace("\0", "").strip() for cell in self.columns[name]]
            if name in self.columns
            else [""] * len(self)
        )

    def error(self, row: int, cause: str) -> GazeprobeError:
        """An error that points at a row."""
        return GazeprobeError(f"{self.path}, line {self.lines[row]}: {cause}")

    def numbers(self, name: str) -> np.ndarray:
        """A column as floats, with NaN for missing cells. Takes decimal commas unless they are ambiguous."""
        try:
            return np.array(self.columns.get(name) or self.text(name), dtype=np.float64)
        except ValueError:
            cells = self.text(name)
        with_comma = [row for row, cell in enumerate(cells) if "," in cell]
        if with_comma and (
            any("." in cell and cell != "." for cell in cells)
            or (self.separator != ";" and all(_THOUSANDS.fullmatch(cells[row]) for row in with_comma))
        ):
            row = with_comma[0]
            raise self.error(
                row, f"in {name} {cells[row]!r}, the comma may mark decimals or thousands. Write it like 1234.5."
            )
        values = np.full(len(cells), np.nan)
        for row, cell in enumerate(cells):
            if cell.lower() not in _MISSING:
                try:
                    values[row] = float(cell.replace(",", ".").replace("−", "-"))
                except ValueError:
                    raise self.error(row, f"{name} is {cell!r}, which is not a number.") from None
        return values


def plain(text: str) -> str:
    """Text without what only its spelling decides: letter case, spacing and Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def column_name(heading: str) -> str:
    """``"L POR X [px]"`` becomes ``l_por_x_px``."""
    return re.sub(r"\W+", "_", plain(heading)).strip("_")


def read_table(
    path: Path, *, is_header: Callable[[set[str]], bool], needs: str, keep: Collection[str] | None = None
) -> Table:
    """Read the table that starts at the first line whose column names satisfy ``is_header``.

    Args:
        path: The file.
        is_header: Given a line's plain column names, whether it is the header.
        needs: What the header must hold, in words, for the error when no line does.
        keep: The columns to hold in memory; all by default.
    """
    with open_sheet(path, lambda cells: is_header(set(map(column_name, cells)))) as sheet:
        if not sheet.header:
            first = next(filter(None, sheet.preamble), None)
            if first is None:
                raise GazeprobeError(f"{path} is empty. It needs {needs}.")
            raise GazeprobeError(f"{path} has no header with {needs}. It begins {first[:80]!r}.")
        names = [column_name(cell) for cell in sheet.header]
        kept = {index: name for index, name in enumerate(names) if name and (keep is None or name in keep)}
        columns: dict[str, list[str]] = {name: [] for name in kept.values()}
        if len(columns) < len(kept):
            repeated = (name for name in columns if names.count(name) > 1)
            raise GazeprobeError(f"{path} has two columns named {some(repeated)}. Rename or remove one.")
        table = Table(path, columns, [], sheet.preamble, sheet.separator)
        _fill(table, sheet, kept)
    return table


def header_of(path: Path, is_header: Callable[[set[str]], bool]) -> set[str]:
    """The plain column names of such a table; none if the file holds no such table."""
    try:
        with open_sheet(path, lambda cells: is_header(set(map(column_name, cells)))) as sheet:
            return set(map(column_name, sheet.header))
    except GazeprobeError:
        return set()


def _fill(table: Table, sheet: Sheet, kept: dict[int, str]) -> None:
    cells, width = [(index, table.columns[name].append) for index, name in kept.items()], len(sheet.header)
    for line, row in sheet.rows:
        if not any(map(str.strip, row)):
            continue
        table.lines.append(line)
        if len(row) != width:
            if any(map(str.strip, row[width:])):
                raise table.error(
                    -1, f"{len(row)} values under {width} headings. Quote any value that holds {table.separator!r}."
                )
            row += [""] * (width - len(row))
        for index, append in cells:
            append(row[index])
