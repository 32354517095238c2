"""Makes a test's table for each row of its dataset or generator."""

import re
from collections.abc import Callable, Generator, Iterable, Sequence
from functools import cache
from typing import Any

from merlin_site.config.decoding import RecordError
from merlin_site.errors import UserError
from merlin_site.suites.generation import row_name
from merlin_site.suites.named_files import NamedFiles, is_template, quotes_a_file, texts_in
from merlin_site.suites.records import TestRow
from merlin_site.text.units import listed

_TOTAL = re.compile(r"(?i)\s*(?:sub-?|grand )?(?:totals?|sum|average)\s*:?\s*")
_FIGURE = re.compile(r"(?i)[\W\d]+|n/a|=.+")

# Templates are imported where they are used, since Jinja is slow to import and most suites have none.


def with_quoted_files(table: dict[str, Any], files: NamedFiles) -> dict[str, Any]:
    """For a test without rows, in which a text is a template only if it holds `{{ file("path") }}`."""
    if not quotes_a_file(table):
        return table
    from merlin_site.suites.templates import fill_each

    (filled,) = fill_each(table, [{}], files.text, only=quotes_a_file)
    return filled


def filled_tables(
    table: dict[str, Any], rows: Sequence[TestRow], read_file: Callable[[str], str]
) -> Generator[dict[str, Any], None, None]:
    from merlin_site.suites.templates import fill_each

    name = table.get("name")
    values = (({"level": row.level} if row.level else {}) | (row.values or {}) for row in rows)
    for row, filled in zip(rows, fill_each(table, values, read_file), strict=True):
        if isinstance(name, str) and not is_template(name):
            filled["name"] = row_name(name, row.number)
        yield filled


def only_these(named: set[str], files: NamedFiles) -> Callable[[str], str]:
    """Reads files for a test whose hashes are made without its rows, and so can hold only the files named outright."""

    def read(name: str) -> str:
        if name not in named:
            raise UserError("with a generator or a URL, a row cannot choose the file; write its path out in quotes")
        return files.text(name)

    return read


def reads_column(table: dict[str, Any]) -> Callable[[str], bool]:
    """Whether any of the test's templates reads a column. They are parsed at the first question."""

    @cache
    def parsed() -> Callable[[str], bool]:
        from merlin_site.suites.templates import column_test

        return column_test(text for _, text in texts_in(table) if is_template(text))

    return lambda column: parsed()(column)


def usable_rows(table: dict[str, Any], rows: Sequence[TestRow], *, is_remote: bool) -> tuple[list[TestRow], list[str]]:
    """Without the rows that are empty or hold totals, and with remarks that name those."""
    turns = table["turns"] if isinstance(table.get("turns"), list) else []
    asking = [table, *(turn for turn in turns if isinstance(turn, dict))]
    keys = ("prompt", "prompt_file", "system", "system_file", "reply", "messages", "messages_file", "images")
    texts = [part.get(key) for part in asking for key in keys]
    columns = dict.fromkeys(column for row in rows for column in row.values or ())
    used = list(filter(reads_column({"asked": texts}), columns))
    if not used:
        return list(rows), []
    empty = [row for row in rows if not _filled_cells(row, used)]
    is_empty = f"every column that the prompt uses ({listed(used, 5)}) is empty"
    if len(empty) == len(rows):
        raise RecordError((), f"{is_empty} in every row; check the names of the columns")
    totals = [row for row in rows if _asks_only_for_a_total(row, used) and _holds_only_totals(row)]
    last = rows[-1]
    if last not in (*empty, *totals) and _sums_up(last, rows[:-1]):
        totals.append(last)
    remarks = []
    for cause, named in {is_empty: empty, "this is a row of totals": totals}.items():
        if named and is_remote:  # The tests of a URL are listed before its download, so none can be left out after it.
            raise RecordError((), f'{_places(named)}: {cause}; save the file in the project, or set a lower "limit"')
        if named:
            remarks.append(f"{_places(named)}: {cause}, so no test is made there")
    left_out = {row.number for row in (*empty, *totals)}
    if last.number not in left_out and _asks_only_for_a_total(last, used):
        fix = "remove it if it holds totals, or move it up if it is a test"
        raise RecordError((), f"{_places([last])}: this last row could be a test or a row of totals; {fix}")
    if len(left_out) == len(rows):
        raise RecordError((), "every row is empty or holds totals; check the names of the columns")
    return [row for row in rows if row.number not in left_out], remarks


def _filled_cells(row: TestRow, columns: Iterable[str]) -> list[str]:
    cells = ((row.values or {}).get(column) for column in columns)
    return [str(cell) for cell in cells if cell is not None and str(cell).strip()]


def _asks_only_for_a_total(row: TestRow, used: Iterable[str]) -> bool:
    cells = _filled_cells(row, used)
    return len(cells) == 1 and _TOTAL.fullmatch(cells[0]) is not None


def _holds_only_totals(row: TestRow) -> bool:
    """One cell is a word such as "Total", and the others are figures."""
    words = [cell for cell in _filled_cells(row, row.values or ()) if not _FIGURE.fullmatch(cell)]
    return len(words) == 1 and _TOTAL.fullmatch(words[0]) is not None


def _sums_up(last: TestRow, above: Sequence[TestRow]) -> bool:
    """Beside figures that the prompt uses, "sum" or a word that other rows have too may name what is asked."""
    if not above or not _holds_only_totals(last):
        return False
    (word,) = filter(_TOTAL.fullmatch, _filled_cells(last, last.values or ()))
    return "total" in word.lower() and not any(word in _filled_cells(row, row.values or ()) for row in above)


def _places(rows: Sequence[TestRow]) -> str:
    """Such as: orders.csv, line 3, line 9."""
    return f"{rows[0].place.rpartition(', ')[0]}, {listed((row.place.rpartition(', ')[2] for row in rows), 10)}"
