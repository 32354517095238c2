"""Makes a test's table for each row of its dataset or generator."""

from collections.abc import Callable, Generator, Sequence
from typing import Any

from merlin_site.decoding import RecordError
from merlin_site.errors import UserError
from merlin_site.suites.generation import row_name
from merlin_site.suites.named_files import NamedFiles, is_template, quotes_a_file
from merlin_site.suites.records import TestRow
from merlin_site.units import listed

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


def without_empty_rows(table: dict[str, Any], rows: Sequence[TestRow]) -> tuple[Sequence[TestRow], str | None]:
    """The rows that give the prompt something, and a remark that names the others."""
    from merlin_site.suites.templates import columns_used

    turns = table["turns"] if isinstance(table.get("turns"), list) else []
    asking = [table, *(turn for turn in turns if isinstance(turn, dict))]
    texts = [part.get(key) for part in asking for key in ("prompt", "prompt_file", "system", "system_file", "reply")]
    columns = dict.fromkeys(column for row in rows for column in row.values or ())
    used = columns_used([text for text in texts if isinstance(text, str)], columns)
    empty = {row.number: row for row in rows if used and all(_is_empty((row.values or {}).get(c)) for c in used)}
    if not empty:
        return rows, None
    cause = f"every column that the prompt uses ({listed(used, 5)}) is empty"
    if len(empty) == len(rows):
        raise RecordError((), f"{cause} in every row; check the names of the columns")
    file = next(iter(empty.values())).place.rpartition(", ")[0]
    places = listed((row.place.rpartition(", ")[2] for row in empty.values()), 10)
    return [row for row in rows if row.number not in empty], f"{file}, {places}: left out, since {cause}"


def _is_empty(value: object) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())
