"""Makes a test's table for each row of its dataset or generator."""

import re
from collections.abc import Callable, Generator, Iterator, Sequence
from functools import cache
from typing import Any

from merlin_site.decoding import RecordError
from merlin_site.errors import UserError
from merlin_site.suites.generation import row_name
from merlin_site.suites.named_files import NamedFiles, is_template, quotes_a_file
from merlin_site.suites.records import TestRow
from merlin_site.units import listed

_TOTAL = re.compile(r"(?i)\s*(?:sub-?|grand )?(?:totals?|sum|average)\s*:?\s*")

# Templates are imported where they are used, since Jinja is slow to import and most suites have none.


def with_quoted_files(table: dict[str, Any], files: NamedFiles) -> dict[str, Any]:
    """For a test without rows, in which a text is a template only if it holds `{{ file("path") }}`."""
    if not quotes_a_file(table):
        return table
    from merlin_site.suites.templates import Template

    return Template(table, files.text, only=quotes_a_file).fill({})


def filled_tables(
    table: dict[str, Any], rows: Sequence[TestRow], read_file: Callable[[str], str]
) -> Generator[dict[str, Any], None, None]:
    from merlin_site.suites.templates import Template

    name = table.get("name")
    values = (({"level": row.level} if row.level else {}) | (row.values or {}) for row in rows)
    for row, filled in zip(rows, Template(table, read_file).fill_each(values), strict=True):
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

        return column_test(filter(is_template, _values(table)))

    return lambda column: parsed()(column)


def _values(value: Any) -> Iterator[Any]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _values(item)
    else:
        yield value


def usable_rows(table: dict[str, Any], rows: Sequence[TestRow], *, keep_all: bool) -> tuple[list[TestRow], list[str]]:
    """The rows that give the prompt something, and remarks that name the others and any that look like totals."""

    turns = table["turns"] if isinstance(table.get("turns"), list) else []
    asking = [table, *(turn for turn in turns if isinstance(turn, dict))]
    texts = [part.get(key) for part in asking for key in ("prompt", "prompt_file", "system", "system_file", "reply")]
    columns = dict.fromkeys(column for row in rows for column in row.values or ())
    used = list(filter(reads_column({"asked": texts}), columns))
    said = {row.number: [cell for c in used if not _is_empty(cell := (row.values or {}).get(c))] for row in rows}
    empty = [row for row in rows if used and not said[row.number]]
    totals = [row for row in rows if len(cells := said[row.number]) == 1 and _TOTAL.fullmatch(str(cells[0]))]
    cause = f"every column that the prompt uses ({listed(used, 5)}) is empty"
    if empty and len(empty) == len(rows):
        raise RecordError((), f"{cause} in every row; check the names of the columns")
    effect = "; to leave it out, save the file in the project" if keep_all else ", so no test is made there"
    remarks = {cause + effect: empty, "this looks like a row of totals; remove it unless it is a test": totals}
    kept = [row for row in rows if keep_all or not used or said[row.number]]
    return kept, [f"{_places(named)}: {remark}" for remark, named in remarks.items() if named]


def _places(rows: Sequence[TestRow]) -> str:
    """Such as: orders.csv, line 3, line 9."""
    return f"{rows[0].place.rpartition(', ')[0]}, {listed((row.place.rpartition(', ')[2] for row in rows), 10)}"


def _is_empty(value: object) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())
