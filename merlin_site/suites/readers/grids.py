"""What a CSV file and a workbook share: a header, perhaps below a title, that names the cells under it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from merlin_site.errors import UserError

Row = tuple[int, dict[str, Any]]
"""The line, row or record at which a row begins, and its values by column."""
Line = tuple[int, list[str]]
"""A number like a row's, and the cells there."""
IsRead = Callable[[str], bool]
"""Whether the test's templates read a column of this name."""

HEADER_WITHIN = 20
"""How many lines are searched for the header."""


def names_read(cells: Iterable[str], is_read: IsRead) -> int:
    """The header is the first line for which this is highest."""
    return sum(is_read(name) for cell in cells if (name := cell.strip()))


def named_rows(header: Sequence[str], lines: Iterable[Line], file: str, unit: str, *, given: bool) -> Iterator[Row]:
    """`given` says that the header came from the test's `columns`. A column with no name is passed over."""
    columns = [column for column in header if column]
    if len(set(columns)) < len(columns):
        repeated = next(column for column in columns if columns.count(column) > 1)
        raise UserError(f'{file}: two columns are named "{repeated}"; rename one')
    folded = [column.casefold() for column in columns]
    for number, cells in lines:
        row = {column: cells[index] if index < len(cells) else "" for index, column in enumerate(header) if column}
        if given and [cell.casefold() for cell in row.values()] == folded:
            raise UserError(f'{file}, {unit} {number}: this is a header; remove it, or remove "columns" from the test')
        if list(row.values()) == columns:
            raise UserError(f"{file}, {unit} {number}: the names of the columns are repeated here; remove this {unit}")
        yield number, row
