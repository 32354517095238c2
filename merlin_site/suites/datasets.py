"""Where a test's rows come from, which of them are used, and which reader their file goes to."""

import gzip
import hashlib
import heapq
import io
import re
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from importlib.util import find_spec
from itertools import islice
from pathlib import Path

from merlin_site.config.decoding import RecordError, decode, read_bytes
from merlin_site.config.project_files import inside_project
from merlin_site.errors import UserError
from merlin_site.suites.limited_process import TooCostlyError, bounded
from merlin_site.suites.readers.delimited import csv_rows
from merlin_site.suites.readers.grids import IsRead, Row
from merlin_site.suites.readers.json_records import json_lines, json_records
from merlin_site.suites.records import (
    MAX_DATASET_BYTES,
    MAX_ROWS,
    MAX_TESTS,
    Columns,
    Fetch,
    Limit,
    RowCount,
    TestKeys,
    TestRow,
    Text,
)

MAX_LINES = 5_000_000
TOO_LARGE = f"larger than the limit of {MAX_DATASET_BYTES // 2**20} MiB; use a part of it"
MAX_UNPACKING_CPU_S = 30
MAX_UNPACKING_MIB = 2048
# Each format's extension, and what a message calls a place in such a file.
_PLACES = {"csv": "line", "tsv": "line", "jsonl": "line", "ndjson": "line"}
_PLACES |= {"json": "record", "xlsx": "row", "parquet": "row"}
_FORMATS_OF_KEY = {"columns": ("csv", "tsv", "xlsx"), "records": ("json",), "sheet": ("xlsx",)}


class Source(TestKeys, frozen=True, kw_only=True):
    """The keys of a test that describe its dataset."""

    dataset: Text
    sha256: Text | None = None
    rows: RowCount | None = None
    limit: Limit | None = None
    seed: int | None = None
    columns: Columns | None = None
    records: Text | None = None
    sheet: Text | None = None

    def __post_init__(self) -> None:
        if not self.dataset.isprintable():
            raise ValueError('"dataset" holds a control character; write the path with forward slashes')
        if self.format not in _PLACES:
            raise ValueError('"dataset" must end in .csv, .tsv, .xlsx, .json, .jsonl or .parquet; save it as one')
        for key, formats in _FORMATS_OF_KEY.items():
            if getattr(self, key) is not None and self.format not in formats:
                raise ValueError(f'"{key}" is only for a file that ends in .{" or .".join(formats)}; remove it')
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
    def format(self) -> str:
        return self.file_name.lower().removesuffix(".gz").rpartition(".")[2]

    @property
    def digest(self) -> str:
        return (self.sha256 or "").lower()

    def refuse_if_private(self, folder: Path, root: Path) -> None:
        """Rows are published, so a file outside the project needs `sha256`, which shows that its author has seen it."""
        try:
            if self.sha256 is None:
                inside_project(folder / self.dataset, root)
        except UserError as error:
            raise UserError(f'{error}, or add its "sha256"') from error


def dataset_rows(source: Source, folder: Path, fetch: Fetch | None, is_read: IsRead) -> Iterator[TestRow]:
    if source.is_remote and fetch is None:
        yield from map(TestRow, choose_rows(source, source.rows or 0))
        return
    rows = read_rows(source, folder, fetch, is_read)
    for number in choose_rows(source, len(rows)):
        line, values = rows[number - 1]
        yield TestRow(number, values, f"{source.file_name}, {_PLACES[source.format]} {line}")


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


def read_rows(source: Source, folder: Path, fetch: Fetch | None, is_read: IsRead) -> list[Row]:
    if fetch and source.is_remote:
        data = fetch(source.dataset, source.digest)
    else:
        data = read_bytes(folder / source.dataset, MAX_DATASET_BYTES, '"dataset" is a path from the suite\'s folder')
    name = source.file_name
    if source.digest and (found := hashlib.sha256(data).hexdigest()) != source.digest:
        raise UserError(f'{name}: its SHA-256 is {found}; restore the file, or correct "sha256"')
    data = _unzip(data, name) if name.lower().endswith(".gz") else data
    rows = list(islice(_parsed(source, data, is_read), MAX_ROWS + 1))
    if not rows:
        raise UserError(f"{name}: no rows; add one for each test")
    if len(rows) > MAX_ROWS:
        raise UserError(f"{name}: more than the limit of {MAX_ROWS:,} rows; use a part of it")
    if source.rows not in (None, len(rows)):
        raise UserError(f'{name}: "rows" says {source.rows}, but it has {len(rows)}; write rows = {len(rows)}')
    return rows


def _parsed(source: Source, data: bytes, is_read: IsRead) -> Iterable[Row]:
    """openpyxl and pyarrow are slow to import, so only a file that needs one imports it."""
    name = source.file_name
    match source.format:
        case "csv" | "tsv":
            return csv_rows(_text(data, name), name, source.columns, is_read)
        case "json":
            return json_records(_text(data, name), name, source.records, is_read)
        case "xlsx":
            from merlin_site.suites.readers.workbooks import workbook_rows

            return _within_limits(name, lambda: workbook_rows(data, name, source.sheet, source.columns, is_read))
        case "parquet":
            if not find_spec("pyarrow"):
                install = f"{sys.executable} -m pip install pyarrow"
                raise UserError(f'{name}: reading Parquet needs merlin\'s extra "parquet"; add it with: {install}')
            from merlin_site.suites.readers.parquet import parquet_rows

            return _within_limits(name, lambda: parquet_rows(data, name))
        case _:
            return json_lines(_text(data, name), name)


def _within_limits(name: str, read: Callable[[], list[Row]]) -> list[Row]:
    """A small file of a packed format can describe a huge table."""
    try:
        (rows,) = bounded(lambda: [read()], cpu_s=MAX_UNPACKING_CPU_S, memory_mib=MAX_UNPACKING_MIB)
    except TooCostlyError as error:
        raise UserError(f"{name}: reading it {error}; use a part of it") from error
    return rows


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
    text = decode(data, name)
    if text.startswith("```"):
        raise UserError(f"{name}, line 1: a Markdown code fence; remove the lines that begin with ```")
    if max(text.count("\n"), text.count("\r")) > MAX_LINES:
        raise UserError(f"{name}: more than the limit of {MAX_LINES:,} lines; use a part of it")
    return text.replace("\r\n", "\n").replace("\r", "\n")
