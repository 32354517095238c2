"""Reads a Parquet file, with pyarrow. Its values keep their types, as those of a JSON file do."""

import functools
from collections.abc import Iterator
from typing import Any

import msgspec
import pyarrow
import pyarrow.compute  # A cast would import it later, under the limit on memory.
import pyarrow.parquet

from merlin_site.errors import UserError
from merlin_site.suites.readers.grids import Row
from merlin_site.suites.records import MAX_DATASET_BYTES, MAX_ROWS

_BATCH_ROWS = 1000
_ENCODER = msgspec.json.Encoder(decimal_format="number")


def parquet_rows(data: bytes, name: str) -> list[Row]:
    try:
        return list(enumerate(_records(data, name), 1))
    except MemoryError:
        raise
    except (pyarrow.ArrowException, OSError, ValueError, TypeError, KeyError, OverflowError) as error:
        problem = str(error).partition("\n")[0].rstrip(".")
        raise UserError(f"{name}: it cannot be read as Parquet ({problem}); export it again") from error


def _records(data: bytes, name: str) -> Iterator[dict[str, Any]]:
    file, size = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(data), pre_buffer=False), 0
    if file.metadata.num_rows > MAX_ROWS:
        raise UserError(f"{name}: more than the limit of {MAX_ROWS:,} rows; use a part of it")
    for batch in file.iter_batches(_BATCH_ROWS, use_threads=False):
        # Through JSON, so that dates become text, and the NaN that marks a gap becomes null.
        encoded = _ENCODER.encode({column: _values(batch[column]) for column in batch.schema.names})
        if (size := size + len(encoded)) > MAX_DATASET_BYTES:
            raise UserError(f"{name}: unpacked, it is larger than the limit of {MAX_DATASET_BYTES // 2**20} MiB")
        columns = msgspec.json.decode(encoded)
        yield from (dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True))


def _values(column: Any) -> Any:
    if pyarrow.types.is_float32(column.type):  # Widened directly, 0.1 would be 0.10000000149.
        column = column.cast(pyarrow.string()).cast(pyarrow.float64())
    elif pyarrow.types.is_binary(column.type) or pyarrow.types.is_large_binary(column.type):
        try:
            column = column.cast(pyarrow.large_string())
        except pyarrow.ArrowInvalid:  # Bytes that are not text, such as an image, can fill no prompt.
            return [None] * len(column)
    elif "[ns" in str(column.type):  # Python's times stop at microseconds.
        try:
            column = column.cast(_without_nanoseconds(column.type, as_text=False))
        except pyarrow.ArrowInvalid:
            column = column.cast(_without_nanoseconds(column.type, as_text=True))
    return column.to_pylist(maps_as_pydicts="strict")


def _without_nanoseconds(kind: Any, *, as_text: bool) -> Any:
    """The type with microseconds, or with text, wherever it has nanoseconds."""
    inner = functools.partial(_without_nanoseconds, as_text=as_text)
    if "[ns" not in str(kind):
        return kind
    if pyarrow.types.is_struct(kind):
        return pyarrow.struct([field.with_type(inner(field.type)) for field in kind])
    if pyarrow.types.is_map(kind):
        return pyarrow.map_(inner(kind.key_type), inner(kind.item_type))
    if pyarrow.types.is_nested(kind):
        return pyarrow.large_list(inner(kind.value_type))
    if as_text:
        return pyarrow.string()
    if pyarrow.types.is_timestamp(kind):
        return pyarrow.timestamp("us", kind.tz)
    return pyarrow.type_for_alias(str(kind).replace("[ns]", "[us]"))
