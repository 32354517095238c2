"""Where a test's rows come from, which of them are used, and reading them from JSON Lines or CSV."""

import csv
import gzip
import hashlib
import heapq
import io
import re
import zlib
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec

from merlin_site.decoding import RecordError, convert
from merlin_site.errors import UserError
from merlin_site.files import shown
from merlin_site.suites.records import (
    MAX_DATASET_BYTES,
    MAX_ROWS,
    MAX_TESTS,
    Fetch,
    Limit,
    RowCount,
    Rows,
    Table,
    TestRow,
    Text,
)
from merlin_site.units import plural

Row = tuple[int, dict[str, Any]]
"""The line on which a row begins, and its values by column."""

MAX_LINES = 5_000_000
TOO_LARGE = f"larger than the limit of {MAX_DATASET_BYTES // 2**20} MiB; use a part of it"
_DELIMITERS = ",;\t|"


class AmbiguousNumber(str):
    """A cell such as 3,142 in a file that may come from a locale whose decimal point is a comma."""


class Source(Table, frozen=True, kw_only=True):
    """The keys of a test that describe its dataset."""

    dataset: Text
    sha256: Text | None = None
    rows: RowCount | None = None
    limit: Limit | None = None
    seed: int | None = None

    @classmethod
    def of(cls, table: dict[str, Any]) -> "Source":
        return convert({key: table[key] for key in cls.__struct_fields__ if key in table}, cls)

    def __post_init__(self) -> None:
        if not self.dataset.isprintable():
            raise ValueError('"dataset" holds a control character; write the path with forward slashes')
        if not re.search(r"(?i)\.(jsonl|ndjson|csv|tsv)(\.gz)?$", self.file_name):
            raise ValueError('"dataset" must end in .jsonl, .csv or .tsv, or one of them and .gz; save it as one')
        if self.is_remote and self.sha256 is None:
            raise ValueError('a dataset at a URL needs "sha256"; add what sha256sum prints for the file')
        if self.sha256 is not None and not re.fullmatch(r"[0-9a-f]{64}", self.digest):
            raise ValueError('"sha256" must be 64 hexadecimal digits; copy what sha256sum prints for the file')
        if self.seed is not None and self.limit is None:
            raise ValueError('"seed" chooses which rows "limit" keeps; add "limit", or remove "seed"')

    @property
    def is_remote(self) -> bool:
        return self.dataset.lower().startswith(("http://", "https://"))

    @property
    def file_name(self) -> str:
        return re.split("[?#]", self.dataset)[0].rpartition("/")[2] if self.is_remote else self.dataset

    @property
    def digest(self) -> str:
        return (self.sha256 or "").lower()


def dataset_rows(table: dict[str, Any], folder: Path, fetch: Fetch | None) -> Rows:
    source = Source.of(table)
    return Rows(_chosen_rows(source, folder, fetch), source.digest if source.is_remote else None)


def _chosen_rows(source: Source, folder: Path, fetch: Fetch | None) -> Iterator[TestRow]:
    if source.is_remote and fetch is None:
        yield from map(TestRow, choose_rows(source, source.rows or 0))
        return
    rows = read_rows(source, folder, fetch)
    for number in choose_rows(source, len(rows)):
        line, values = rows[number - 1]
        yield TestRow(number, values, f"{source.file_name}, line {line}")


def choose_rows(source: Source, count: int) -> Sequence[int]:
    """Row numbers, from 1. A seed orders rows by a hash, which no Python version changes and a higher limit extends."""
    numbers = range(1, count + 1)
    if min(count, source.limit or count) > MAX_TESTS:
        raise RecordError((), f'{count:,} rows are more than the limit of {MAX_TESTS:,} tests; set a lower "limit"')
    if source.seed is None or source.limit is None:
        return numbers[: source.limit]
    return sorted(
        heapq.nsmallest(source.limit, numbers, key=lambda n: hashlib.sha256(f"{source.seed}:{n}".encode()).digest())
    )


def read_rows(source: Source, folder: Path, fetch: Fetch | None) -> list[Row]:
    data = fetch(source.dataset, source.digest) if fetch and source.is_remote else _read_file(folder / source.dataset)
    name = source.file_name
    if source.digest and (found := hashlib.sha256(data).hexdigest()) != source.digest:
        raise UserError(f'{name}: its SHA-256 is {found}; restore the file, or correct "sha256"')
    text = _text(_unzip(data, name) if name.lower().endswith(".gz") else data, name)
    parse = _csv_rows if re.search(r"(?i)\.[ct]sv(\.gz)?$", name) else _json_rows
    rows = list(islice(parse(text, name), MAX_ROWS + 1))
    if not rows:
        raise UserError(f"{name}: no rows; add one for each test")
    if len(rows) > MAX_ROWS:
        raise UserError(f"{name}: more than the limit of {MAX_ROWS:,} rows; use a part of it")
    if source.rows not in (None, len(rows)):
        raise UserError(f'{name}: "rows" says {source.rows}, but it has {len(rows)}; write rows = {len(rows)}')
    return rows


def _read_file(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_DATASET_BYTES + 1)
    except OSError as error:
        raise UserError(f'{shown(path)}: {error.strerror}; "dataset" is a path from the suite\'s folder') from error
    if len(data) > MAX_DATASET_BYTES:
        raise UserError(f"{shown(path)}: {TOO_LARGE}")
    return data


def _unzip(data: bytes, name: str) -> bytes:
    try:
        with gzip.open(io.BytesIO(data)) as file:
            data = file.read(MAX_DATASET_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise UserError(f"{name}: not a whole gzip file; compress it again, or drop .gz from its name") from error
    if len(data) > MAX_DATASET_BYTES:
        raise UserError(f"{name}: unpacked, it is {TOO_LARGE}")
    return data


def _text(data: bytes, name: str) -> str:
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UserError(f"{name}, line {line}: not UTF-8 text; save the file as UTF-8") from error
    if "\0" in text:
        raise UserError(f"{name}: not UTF-8 text, as it holds NUL bytes; save the file as UTF-8")
    if text.startswith("```"):
        raise UserError(f"{name}, line 1: a Markdown code fence; remove the lines that begin with ```")
    if max(text.count("\n"), text.count("\r")) > MAX_LINES:
        raise UserError(f"{name}: more than the limit of {MAX_LINES:,} lines; use a part of it")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _json_rows(text: str, name: str) -> Iterator[Row]:
    decoder = msgspec.json.Decoder(dict[str, Any])
    for number, line in enumerate(text.split("\n"), 1):
        try:
            if line.strip():
                yield number, decoder.decode(line)
        except (msgspec.DecodeError, RecursionError) as error:
            raise UserError(f"{name}, line {number}: {error}; write one whole JSON object on each line") from error


def _csv_rows(text: str, name: str) -> Iterator[Row]:
    records = _records(text, name)
    line, header = next(records, (1, []))
    columns = [column for column in header if column]
    if len(set(columns)) < len(columns):
        repeated = next(column for column in columns if columns.count(column) > 1)
        raise UserError(f'{name}, line {line}: two columns are named "{repeated}"; rename one')
    width = max((index for index, column in enumerate(header, 1) if column), default=0)
    for number, cells in records:
        if len(cells) < width or any(cells[width:]):
            raise UserError(
                f"{name}, line {number}: {plural(len(cells), 'cell')}, but line {line} names {plural(width, 'column')};"
                ' the first line must name the columns, and a cell that holds the separator needs "quotes"'
            )
        if cells == header:
            raise UserError(f"{name}, line {number}: the names of the columns are repeated here; remove this line")
        yield number, {column: cell for column, cell in zip(header, cells, strict=False) if column}


def _records(text: str, name: str) -> Iterator[tuple[int, list[str]]]:
    """Each record that is not blank. The separator is the one that the header uses most."""
    text = re.sub(r"\Asep=.\n", "\n", text)  # Excel's hint; the line stays, so that line numbers do.
    header = re.sub(r'"[^"]*"', "", text.lstrip("\n ").partition("\n")[0])
    csv.field_size_limit(MAX_DATASET_BYTES)
    delimiter = max(_DELIMITERS, key=header.count)
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, strict=True, skipinitialspace=True)
    line = 1
    try:
        for record in reader:
            if any(cells := [_cell(cell, delimiter) for cell in record]):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise UserError(
            f'{name}, line {line}: {error}; close each quoted cell, and write a quote in it as ""'
        ) from error


def _cell(text: str, delimiter: str) -> str:
    """Trimmed, unless it has several lines: the indentation of code matters."""
    text = text if "\n" in text else text.strip()
    comma = delimiter != "," and re.fullmatch(r"[-+\u2212\d.]+,\d+", text)
    point = delimiter == ";" and re.fullmatch(r"[-+\u2212]?[1-9]\d{0,2}\.\d{3}", text)
    return AmbiguousNumber(text) if comma or point else text
