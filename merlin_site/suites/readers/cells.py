"""The cells of a CSV file or a workbook, which are text, and how one is read where a number is needed."""

import re

_GROUPED = r"[1-9]\d{0,2}"
_COMMA_EITHER_WAY = re.compile(rf"[-+\u2212]?{_GROUPED},\d{{3}}")
_POINT_EITHER_WAY = re.compile(rf"[-+\u2212]?{_GROUPED}\.\d{{3}}")
_DECIMAL_COMMA = re.compile(rf"[-+]?(?:\d+|{_GROUPED}(?:[.\s'\u2019]\d{{3}})+),\d+(?:[eE][-+]?\d+)?%?")
_POINTS_FOR_THOUSANDS = re.compile(rf"[-+]?{_GROUPED}(?:\.\d{{3}}){{2,}}")


class AmbiguousNumber(str):
    """A cell such as 3,142 in a file that may come from a locale whose decimal point is a comma."""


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


def with_decimal_point(cell: str) -> str:
    """13,5 becomes 13.5, and 1.250,75 becomes 1250.75. Any other text is only trimmed."""
    if isinstance(cell, AmbiguousNumber):
        fix = "write the number like 1234, 1.5 or 1.2340, or store it as a number in an .xlsx file"
        raise ValueError(f'"{cell}" could hold decimals or thousands; {fix}')
    text = cell.strip().replace("\N{MINUS SIGN}", "-")
    has_decimal_comma = _DECIMAL_COMMA.fullmatch(text) and not _COMMA_EITHER_WAY.fullmatch(text)
    if has_decimal_comma or _POINTS_FOR_THOUSANDS.fullmatch(text):
        return re.sub(r"[.\s'\u2019]", "", text).replace(",", ".")
    return text
