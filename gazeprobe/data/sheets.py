"""Rows of cells from delimited text or a workbook, beginning at the header."""

import csv
import zipfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from gazeprobe import limits
from gazeprobe.errors import GazeprobeError, some
from gazeprobe.files import open_text

_SEPARATORS = (",", ";", "\t", "|")
_HEADER_WITHIN_LINES = 100
IsHeader = Callable[[list[str]], bool]


@dataclass(frozen=True)
class Sheet:
    """The lines above the header, the header's cells (none if no line is one), and each later row with its line."""

    preamble: list[str]
    header: list[str]
    separator: str
    rows: Iterator[tuple[int, list[str]]]


@contextmanager
def open_sheet(path: Path, is_header: IsHeader) -> Iterator[Sheet]:
    """The table in a file."""
    if path.suffix.lower() in (".xls", ".ods", ".numbers"):
        raise GazeprobeError(f'{path} is in a format that is not read. Save it as .xlsx or "CSV UTF-8".')
    with (_workbook if path.suffix.lower() in (".xlsx", ".xlsm") else _text)(path, is_header) as sheet:
        yield sheet


@contextmanager
def _text(path: Path, is_header: IsHeader) -> Iterator[Sheet]:
    with open_text(path) as lines:
        try:
            yield _find_in_text(lines, is_header)
        except csv.Error as error:
            raise GazeprobeError(f"{path} is not a well-formed table ({error}). Look for an unclosed quote.") from None


def _find_in_text(lines: Iterator[str], is_header: IsHeader) -> Sheet:
    preamble: list[str] = []
    for line in islice(lines, _HEADER_WITHIN_LINES):
        for separator in _SEPARATORS:
            if is_header(cells := next(csv.reader([line], delimiter=separator), [])):
                rows = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
                return Sheet(preamble, cells, separator, ((len(preamble) + 1 + rows.line_num, row) for row in rows))
        preamble.append(line.strip())
    return Sheet(preamble, [], "", iter(()))


@contextmanager
def _workbook(path: Path, is_header: IsHeader) -> Iterator[Sheet]:
    from openpyxl import load_workbook

    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > limits.TABLE_BYTES:
                raise GazeprobeError(f"{path} unpacks to over the limit of {limits.TABLE_BYTES >> 30} GiB. Split it.")
        with closing(load_workbook(path, read_only=True, data_only=True)) as book:
            sheets = {sheet.title: _find_in_worksheet(sheet, is_header) for sheet in book.worksheets}
            fitting = [title for title, sheet in sheets.items() if sheet.header]
            if len(fitting) > 1:
                raise GazeprobeError(f"{path} has such a table on each of the sheets {some(fitting)}. Keep one a file.")
            yield sheets[(fitting or list(sheets))[0]]
    except (zipfile.BadZipFile, LookupError, OSError, SyntaxError, ValueError):
        raise GazeprobeError(f"{path} is not a workbook, or is damaged or locked. Save it again as .xlsx.") from None


def _find_in_worksheet(sheet: Any, is_header: IsHeader) -> Sheet:
    sheet.reset_dimensions()  # some programs write a wrong size, which would hide rows
    rows = enumerate(([_cell(value) for value in row] for row in sheet.iter_rows(values_only=True)), 1)
    preamble: list[str] = []
    for _, cells in islice(rows, _HEADER_WITHIN_LINES):
        if is_header(cells):
            return Sheet(preamble, cells, "\t", rows)
        preamble.append("\t".join(cells).strip())
    return Sheet(preamble, [], "", iter(()))


def _cell(value: object) -> str:
    return "" if value is None else str(int(value) if isinstance(value, float) and value.is_integer() else value)
