"""Reads CSV, whichever of four characters parts its cells."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from merlin_site.errors import UserError
from merlin_site.suites.readers.cells import settled, text_cell
from merlin_site.suites.readers.grids import HEADER_WITHIN, IsRead, Line, Row, named_rows, names_read
from merlin_site.suites.records import MAX_DATASET_BYTES, MAX_ROWS
from merlin_site.text.units import plural

_DELIMITERS = ",;\t|"
_HINT = re.compile(r"sep=(.)\n")
_SAMPLED_RECORDS = 100


def csv_rows(text: str, name: str, columns: Sequence[str] | None, is_read: IsRead) -> list[Row]:
    csv.field_size_limit(MAX_DATASET_BYTES)
    hint = _HINT.match(text)  # Excel's. An empty line takes its place, so that the others keep their numbers.
    text = text[hint.end() - 1 :] if hint else text
    if columns:
        lines = _lines(text, name, hint[1] if hint else _fitting_delimiter(text, name, len(columns)))
        header, named_by = list(columns), '"columns"'
    else:
        start, delimiter = _find_header(text, is_read)
        lines = _lines(text, name, delimiter, start)
        line, header = next(lines, (1, []))
        named_by = f"line {line}"
    named = named_rows(header, _as_wide_as(header, lines, name, named_by), name, "line", given=bool(columns))
    rows = list(islice(named, MAX_ROWS + 1))
    for column in filter(None, header):
        for (_, row), cell in zip(rows, settled([row[column] for _, row in rows]), strict=True):
            row[column] = cell
    return rows


def _find_header(text: str, is_read: IsRead) -> tuple[int, str]:
    """How many lines stand above the header, and the separator that it uses most."""
    rest = text.lstrip("\n ")
    blank = text.count("\n", 0, len(text) - len(rest))
    head, start, found = [f"{line}\n" for line in rest.split("\n", HEADER_WITHIN)[:HEADER_WITHIN]], 0, []
    while start < len(head):
        delimiter = max(_DELIMITERS, key=re.sub(r'"[^"]*"', "", head[start]).count)
        reader = csv.reader(head[start:], delimiter=delimiter, skipinitialspace=True)
        found.append((names_read(next(reader), is_read), blank + start, delimiter))
        start += reader.line_num
    _, above, delimiter = max(found, key=lambda candidate: candidate[0], default=(0, 0, ","))
    return above, delimiter


def _fitting_delimiter(text: str, name: str, width: int) -> str:
    """With no header, the separator is the one that gives most lines a cell for each column."""

    def fitting_lines(delimiter: str) -> int:
        try:
            sample = list(islice(_lines(text, name, delimiter), _SAMPLED_RECORDS))
        except UserError:
            return 0
        return sum(_has_width(cells, width) for _, cells in sample)

    if _is_tsv(name):
        return "\t"
    counts = {delimiter: fitting_lines(delimiter) for delimiter in _DELIMITERS}
    best = [delimiter for delimiter, count in counts.items() if count == max(counts.values())]
    if len(best) > 1 and not re.search(r"(?<!\d),|,(?!\d)", text):  # Every comma is a decimal one.
        best = [delimiter for delimiter in best if delimiter != ","]
    if len(best) > 1 and width > 1 and counts[best[0]]:
        fix = "make the file's first line sep=, or sep=; to say which"
        raise UserError(f"{name}: either {best[0]!r} or {best[1]!r} could part its cells; {fix}")
    return best[0]


def _is_tsv(name: str) -> bool:
    return name.lower().endswith((".tsv", ".tsv.gz"))


def _lines(text: str, name: str, delimiter: str, skipped: int = 0) -> Iterator[Line]:
    """Each record that is not blank."""
    source: Iterable[str] = islice(io.StringIO(text), skipped, None)
    if delimiter == "\t" and ("\t" in text or _is_tsv(name)):
        source = io.StringIO(_with_loose_quotes_escaped("".join(source)))
    reader = csv.reader(source, delimiter=delimiter, strict=True, skipinitialspace=True)
    line = skipped + 1
    try:
        for record in reader:
            if any(cells := [text_cell(cell, delimiter) for cell in record]):
                yield line, cells
            line = skipped + reader.line_num + 1
    except csv.Error as error:
        fix = 'close each quoted cell, and write a quote in it as ""'
        raise UserError(f"{name}, line {line}: {error}; {fix}") from error


def _with_loose_quotes_escaped(text: str) -> str:
    """Among tabs, many tools quote nothing. So a quote is text unless it wraps its cell, as a spreadsheet's does."""
    tabs = text.lstrip("\n").partition("\n")[0].count("\t")
    is_each_line_a_row = tabs and all(line.count("\t") >= tabs for line in io.StringIO(text) if line.strip())
    inside = r'[^"\n]' if is_each_line_a_row else '[^"]'
    cell = rf'(?<![^\t\n]) *+(?:(?P<wrapped>"(?:{inside}++|"")*+") *+(?![^\t\n])|(?P<loose>"[^\t\n]*+))'
    return re.sub(cell, lambda found: found["wrapped"] or '"' + found["loose"].replace('"', '""') + '"', text)


def _as_wide_as(header: Sequence[str], lines: Iterable[Line], name: str, named_by: str) -> Iterator[Line]:
    width = max((index for index, column in enumerate(header, 1) if column), default=0)
    for number, cells in lines:
        if not _has_width(cells, width):
            raise UserError(
                f"{name}, line {number}: {plural(len(cells), 'cell')}, but {named_by} names {plural(width, 'column')};"
                ' give each column a cell, and put "quotes" around a cell that holds the separator'
            )
        yield number, cells


def _has_width(cells: Sequence[str], width: int) -> bool:
    return len(cells) >= width and not any(cells[width:])
