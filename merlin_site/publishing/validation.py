"""Decides whether a file may enter the archive's history, which is never rewritten."""

import re
import stat
from datetime import timedelta
from pathlib import Path

from merlin_site.errors import UserError
from merlin_site.results.layout import RUN_FOLDER
from merlin_site.results.splitting import MAX_BYTES
from merlin_site.results.validation import Record, decode_record, objection
from merlin_site.system.files import shown

CLOCK_SKEW = timedelta(minutes=5)
"""Stricter than reading: a run dated some hours ahead would hide every later run until then."""


def is_run_name(name: str) -> bool:
    return bool(RUN_FOLDER.fullmatch(name) and re.fullmatch(r"[\w.-]+", name, re.ASCII))


def read_valid(root: Path, path: str) -> tuple[Record, bytes]:
    """The record at `path` in the archive `root`, and its bytes. Raises UserError."""
    file = root / path
    name = shown(file)
    status = file.lstat()
    if not stat.S_ISREG(status.st_mode):
        raise UserError(f"{name}: a link or a special file, not a record; remove it")
    if status.st_size > MAX_BYTES:
        fix = "merlin publish splits a valid result that is not yet committed, so uncommit it or remove it"
        raise UserError(f"{name}: larger than the limit of {MAX_BYTES // 2**20} MiB; {fix}")
    data = file.read_bytes()
    record = decode_record(data, name)
    if not is_run_name(record.run):
        raise UserError(f'{name}: "run" is not a name that merlin gives to a run; remove the file')
    if reason := objection(record, path, leeway=CLOCK_SKEW):
        raise UserError(f"{name}: {reason}")
    return record, data
