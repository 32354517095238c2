"""The cells of a CSV file or a workbook, which are text, and how one is read where a number is needed."""

import re
from collections.abc import Sequence

_GROUPED = r"[1-9]\d{0,2}"
_COMMA_EITHER_WAY = re.compile(rf"[-+\u2212]?{_GROUPED},\d{{3}}")
_POINT_EITHER_WAY = re.compile(rf"[-+\u2212]?{_GROUPED}\.\d{{3}}")
_DECIMAL_COMMA = re.compile(rf"[-+]?(?:\d+|{_GROUPED}(?:[.\s'\u2019]\d{{3}})+),\d+(?:[eE][-+]?\d+)?%?")
_POINTS_FOR_THOUSANDS = re.compile(rf"[-+]?{_GROUPED}(?:\.\d{{3}}){{2,}}")
_GROUPED_BY_COMMAS = re.compile(rf"[-+\u2212]?{_GROUPED}(?:,\d{{3}})+(?:,\d{{3}}|\.\d+)")
_GROUPED_BY_POINTS = re.compile(rf"[-+\u2212]?{_GROUPED}(?:\.\d{{3}})+(?:\.\d{{3}}|,\d+)")


class AmbiguousNumber(str):
    """A cell such as 3,142 in a file that may come from a locale whose decimal point is a comma."""


class _DecimalCommaNumber(str):
    """Such a cell, in a column which shows that its points part thousands."""


class BrokenCell(str):
    """A workbook's cell that has no value, such as #DIV/0!. Its text says why, and a template may not use it."""


def text_cell(text: str, delimiter: str | None = None) -> str:
    """Trimmed, unless it has several lines: the indentation of code matters.

    A CSV file's `delimiter` hints at its locale, and a workbook gives no such hint.
    """
    text = text if "\n" in text else text.strip()
    comma = delimiter != "," and _COMMA_EITHER_WAY.fullmatch(text)
    point = delimiter in (";", None) and _POINT_EITHER_WAY.fullmatch(text)
    return AmbiguousNumber(text) if comma or point else text


def settled(column: Sequence[str]) -> list[str]:
    """2,400 has one reading beside 1,250,000, unless another cell of the column, such as 13,5, speaks against it."""
    clear = {cell for cell in column if not _reads_either_way(cell)}
    commas, points = (any(map(grouped.fullmatch, clear)) for grouped in (_GROUPED_BY_COMMAS, _GROUPED_BY_POINTS))
    if commas == points or any(re.fullmatch(r"-?\d+,\d+" if commas else r"-?\d+\.\d+", cell) for cell in clear):
        return list(column)
    kind = str if commas else _DecimalCommaNumber
    return [cell if cell in clear else kind(cell) for cell in column]


def _reads_either_way(cell: str) -> bool:
    return bool(_COMMA_EITHER_WAY.fullmatch(cell) or _POINT_EITHER_WAY.fullmatch(cell))


def with_decimal_point(cell: str) -> str:
    """13,5 becomes 13.5, and 1.250,75 becomes 1250.75. Any other text is only trimmed."""
    if isinstance(cell, AmbiguousNumber):
        fix = "write the number like 1234, 1.5 or 1.2340, or store it as a number in an .xlsx file"
        raise ValueError(f'"{cell}" could hold decimals or thousands; {fix}')
    text = cell.strip().replace("\N{MINUS SIGN}", "-")
    has_decimal_comma = _DECIMAL_COMMA.fullmatch(text) and not _COMMA_EITHER_WAY.fullmatch(text)
    if has_decimal_comma or _POINTS_FOR_THOUSANDS.fullmatch(text) or isinstance(cell, _DecimalCommaNumber):
        return re.sub(r"[.\s'\u2019]", "", text).replace(",", ".")
    return text
