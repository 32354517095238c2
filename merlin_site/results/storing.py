"""Writes a record to the archive, without its secrets or its private text."""

from pathlib import Path

import msgspec
from msgspec.structs import replace

from merlin_site.config.secret_masking import Secrets
from merlin_site.results.layout import new_path
from merlin_site.results.privacy import whole_copy, without_text
from merlin_site.results.records import Regrade, Result, Skip, SpeedSample
from merlin_site.results.signs import with_signs
from merlin_site.results.validation import Record
from merlin_site.system.files import write_atomically


def store(root: Path, record: Record, path: str | None = None) -> Path:
    """Adds `record` to the archive in `root`, at a new path unless one was chosen beforehand.

    The text of a private record goes only to this machine's state folder.
    """
    file, record = root / (path or new_path(record)), _without_secrets(record)
    if isinstance(record, Result):
        record = replace(record, tests=tuple(map(with_signs, record.tests)))
    if isinstance(record, Result | Regrade | Skip) and record.private:
        copy = whole_copy(record)
        copy.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_atomically(copy, indented(record))
    write_atomically(file, indented(without_text(record)))
    return file


def _without_secrets(record: Record) -> Record:
    """Errors and reasons quote servers, programs and paths. A reply is masked earlier, before it is graded."""
    masked = Secrets().out_of_message
    match record:
        case Result():
            rows = (replace(row, error=masked(row.error)) if row.error else row for row in record.tests)
            return replace(record, tests=tuple(rows))
        case SpeedSample(error=str(error)):
            return replace(record, error=masked(error))
        case Skip():
            return replace(record, reason=masked(record.reason))
    return record


def indented(record: object) -> bytes:
    """The content of a record's file."""
    return msgspec.json.format(msgspec.json.encode(record), indent=2) + b"\n"
