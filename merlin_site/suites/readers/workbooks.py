"""Reads one sheet of an .xlsx workbook, with openpyxl. Its cells become text, as a CSV file's are."""

import io
import re
import warnings
import zipfile
from bisect import bisect
from collections.abc import Iterator, Sequence
from datetime import date, datetime, time
from decimal import Decimal
from itertools import islice
from typing import Any

import openpyxl
from openpyxl.cell.read_only import EMPTY_CELL
from openpyxl.worksheet.cell_range import CellRange

from merlin_site.errors import UserError, suggest
from merlin_site.suites.readers.cells import BrokenCell, text_cell
from merlin_site.suites.readers.grids import HEADER_WITHIN, IsRead, Line, Row, named_rows, names_read

MAX_UNPACKED_BYTES = 32 * 2**20
_MERGED_RANGE = re.compile(rb"""<(?:\w+:)?mergeCell\s+ref=["']([\w:$]+)""")
_UNCALCULATED = BrokenCell("a formula with no stored value, which saving the file in a spreadsheet program gives it")


def workbook_rows(
    data: bytes, name: str, sheet: str | None, columns: Sequence[str] | None, is_read: IsRead
) -> list[Row]:
    try:
        _refuse_large(data, name)
        with warnings.catch_warnings(action="ignore"):  # openpyxl warns of each feature that it passes over.
            book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
            title = _chosen_sheet(book, name, sheet, None if columns else is_read)
            rows = list(_filled_lines(list(_lines(book[title])), data, title))
            _fill_merged_ranges(rows, book[title])
    except (UserError, MemoryError):
        raise
    except Exception as error:  # A damaged file can raise anything that zip and XML parsers do.
        raise UserError(
            f"{name}: not a whole .xlsx workbook, or one with a password; save it again as .xlsx"
        ) from error
    if not columns and rows:
        top = max(range(len(rows[:HEADER_WITHIN])), key=lambda index: names_read(rows[index][1], is_read))
        return list(named_rows(rows[top][1], rows[top + 1 :], name, "row", given=False))
    return list(named_rows(columns or (), rows, name, "row", given=True))


def _refuse_large(data: bytes, name: str) -> None:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        size = sum(part.file_size for part in archive.infolist() if part.filename.endswith(".xml"))
    if size > MAX_UNPACKED_BYTES:
        limit = f"{MAX_UNPACKED_BYTES // 2**20} MiB"
        raise UserError(f"{name}: unpacked, it is larger than the limit of {limit}; save the sheet as CSV")


def _chosen_sheet(book: Any, name: str, wanted: str | None, is_read: IsRead | None) -> str:
    """Unless one is named, it is the visible sheet whose header fits the templates best."""
    titles: list[str] = [sheet.title for sheet in book.worksheets]
    if wanted is not None:
        if wanted not in titles:
            raise UserError(f'{name}: no sheet "{wanted}"; {suggest(wanted, titles)}')
        return wanted
    fit = {}
    for title in titles:
        head = list(islice((cells for _, cells in _lines(book[title]) if any(cells)), HEADER_WITHIN))
        if head and book[title].sheet_state == "visible":
            fit[title] = max(names_read(filter(None, cells), is_read) for cells in head) if is_read else 0
    best = [title for title in fit if fit[title] == max(fit.values())] or titles[:1]
    if len(best) > 1:
        raise UserError(f'{name}: several sheets could hold the rows; set "sheet" in the test, and {suggest("", best)}')
    return best[0]


def _lines(sheet: Any) -> Iterator[tuple[int, list[str | None]]]:
    sheet.reset_dimensions()  # Some programs state a size that is too small, and openpyxl would stop there.
    for number, cells in enumerate(sheet.iter_rows(), 1):
        if cells:
            yield number, [_text(cell) for cell in cells]


def _filled_lines(lines: list[tuple[int, list[str | None]]], data: bytes, sheet: str) -> Iterator[Line]:
    """A script writes formulas without their values. Only a second reading tells those from blank cells."""
    written = {}
    if any(None in cells for _, cells in lines):
        written = dict(_lines(openpyxl.load_workbook(io.BytesIO(data), read_only=True)[sheet]))
    for number, cells in lines:
        pairs = zip(cells, written.get(number, cells), strict=True)
        texts = [_UNCALCULATED if value is None and formula else value or "" for value, formula in pairs]
        if any(texts):
            yield number, texts


def _fill_merged_ranges(rows: list[Line], sheet: Any) -> None:
    """Only a range's first cell holds its value, which is meant for each of its rows.

    A row with nothing of its own is not among `rows`, so a tall cell does not repeat a test.
    """
    with sheet._get_source() as source:  # A read-only sheet has no other way to its ranges.
        references = _MERGED_RANGE.findall(source.read())
    numbers, cells_at = [number for number, _ in rows], dict(rows)
    for reference in references:
        merged = CellRange(reference.decode())
        first_row, column = cells_at.get(merged.min_row, []), merged.min_col - 1
        if column < len(first_row):
            for _, cells in rows[bisect(numbers, merged.min_row) : bisect(numbers, merged.max_row)]:
                cells += [""] * (merged.min_col - len(cells))
                cells[column] = first_row[column]


def _text(cell: Any) -> str | None:
    """None for a cell that is stored without a value: it has only a style, or a formula that was never calculated."""
    match cell.value:
        case None:
            return "" if cell is EMPTY_CELL or cell.data_type == "str" else None
        case str(error) if cell.data_type == "e":
            return BrokenCell(f"the error {error}")
        case str(text):
            return text_cell(re.sub(r"(?:_x000D_|\r)\n?", "\n", text))
        case bool(truth):
            return str(truth).upper()
        case int(number) | float(number):
            return _number(number, cell.number_format or "")
        case datetime() as moment:
            return moment.date().isoformat() if moment.time() == time() else moment.isoformat(" ")
        case date() | time() as moment:
            return moment.isoformat()
        case other:
            return str(other)


def _number(value: float, style: str) -> str:
    """To the 15 digits that a spreadsheet keeps. Of its style, only a percent sign and leading zeros count."""
    number = Decimal(value if isinstance(value, int) else f"{value:.15g}")
    if "%" in re.sub(r'"[^"]*"|\\.', "", style):
        return f"{(number * 100).normalize():f}%"
    return f"{number:f}".zfill(len(style) if re.fullmatch("0+", style) else 0)
