"""Splits a stored file that is too large to publish into several, which read exactly as it did."""

import hashlib
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from merlin_site.results.archive import Archive
from merlin_site.results.records import Regrade, Result
from merlin_site.results.storing import indented
from merlin_site.results.validation import UnreadableError
from merlin_site.system.files import write_atomically

MAX_BYTES = 50 * 2**20
"""GitHub warns of a larger file, and refuses one of twice the size."""

_Document = dict[str, Any]
"""A record as plain JSON, so that the fields of a later version survive."""


def split_if_large(root: Path, path: str) -> None:
    """The first part keeps `path` and is written last, so a crash loses no row and a second attempt ends the same."""
    if (root / path).lstat().st_size <= MAX_BYTES:
        return
    archive = Archive(root)
    try:
        record = archive.record(path)
    except UnreadableError:
        return  # Whoever reads it next names the fault.
    if not isinstance(record, Result | Regrade):
        return
    first, *later = _halved(json.loads((root / path).read_bytes()))
    regrades = [entry.path for entry in archive.of_run(record.run) if entry.kind == "regrade"]
    for number, part in enumerate(later, 1):
        write_atomically(root / _sibling(path, number), indented(part))
    for regrade in regrades:
        _copy_verdicts(root, regrade, path, later)
    write_atomically(root / path, indented(first))


def _halved(document: _Document) -> Iterator[_Document]:
    rows = document["tests"]
    if len(rows) < 2 or len(indented(document)) <= MAX_BYTES:
        yield document
    else:
        yield from _halved(document | {"tests": rows[: len(rows) // 2]})
        yield from _halved(document | {"tests": rows[len(rows) // 2 :]})


def _copy_verdicts(root: Path, regrade: str, original: str, parts: list[_Document]) -> None:
    """A regrade names the file that holds its rows, so each new part needs a regrade of its own."""
    document = json.loads((root / regrade).read_bytes())
    if document["original"] != original:
        return
    for number, part in enumerate(parts, 1):
        names = {row["name"] for row in part["tests"]}
        if verdicts := [row for row in document["tests"] if row["name"] in names]:
            copy = document | {"original": _sibling(original, number), "tests": verdicts}
            write_atomically(root / _sibling(regrade, f"for part {number}"), indented(copy))


def _sibling(path: str, label: object) -> str:
    """`path` with another id, which is the same each time."""
    file_id = hashlib.sha256(f"{Path(path).name} {label}".encode()).hexdigest()[:8]
    return re.sub(r"(-[0-9a-f]{8})?\.json\Z", f"-{file_id}.json", path, count=1)
