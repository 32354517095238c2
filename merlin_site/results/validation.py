"""Decides what a valid record is. Reading, `check`, `publish` and `gate --base` all ask here."""

from collections.abc import Container, Iterator
from datetime import datetime, timedelta

import msgspec
from msgspec import Struct

from merlin_site.errors import UserError
from merlin_site.results.plans import Plan
from merlin_site.results.records import FORMAT, Regrade, RegradedRow, Result, Row, Skip, SpeedSample, Verification, now

Record = Plan | Result | Regrade | Skip | Verification | SpeedSample

CLOCK_LEEWAY = timedelta(days=1)
_YEARS = range(1970, 9999)
"""Outside these, converting a time to another zone or to a timestamp can overflow."""


class UnreadableError(UserError):
    """A file in a run folder is not a record that this version can read."""


class NewerFormatError(UnreadableError):
    """A later version wrote the file."""


class _Version(Struct):
    format: int


_version = msgspec.json.Decoder(_Version)
_records: msgspec.json.Decoder[Record] = msgspec.json.Decoder(Record)


def decode_record(data: bytes, name: str) -> Record:
    """A whole file, validated. `name` is what a message calls it. Raises UnreadableError."""
    data = data.removeprefix(b"\xef\xbb\xbf")
    try:
        if (version := _version.decode(data).format) > FORMAT:
            raise NewerFormatError(f"{name}: format {version} is newer than this merlin reads; upgrade merlin-site")
        record = _records.decode(data)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise UnreadableError(f"{name}: cannot be read ({error}); restore it from git, or delete it") from error
    if contradiction := next(_contradictions(record), None):
        raise UnreadableError(f"{name}: {contradiction}; restore it from git, or delete it")
    return record


def horizon(clock: datetime) -> datetime:
    """A later time is too far ahead of `clock` to count as evidence."""
    return clock + CLOCK_LEEWAY


def objection(
    record: Record, path: str, archive: Container[str] | None = None, leeway: timedelta = CLOCK_LEEWAY
) -> str | None:
    """Why a valid record should not be at `path`, with the fix. `archive` holds all paths, where they are known."""
    if record.run != path.partition("/")[0]:
        return f'it belongs to run "{record.run}"; move it to that folder, or delete it'
    if isinstance(record, Regrade) and archive is not None and record.original not in archive:
        return f"the result that it regrades, {record.original}, is missing; restore that from git, or delete this"
    field, at = max(_times(record), key=lambda named: named[1])
    if at > now() + leeway:
        return f'"{field}" is in the future ({at.isoformat()}); set the clock right, remove the file and run again'
    return None


def _contradictions(record: Record) -> Iterator[str]:
    """What merlin never writes, and an edit by hand or a bad merge can."""
    for field, at in _times(record):
        if at.year not in _YEARS:
            yield f'"{field}" is in the year {at.year}'
    if isinstance(record, Plan) and (record.challenger or record.contests):
        met = (name for contest in record.contests for name in (contest.terms.provider, contest.opponent))
        for name in {record.challenger, *met} - record.providers.keys():
            yield f'the trial names "{name}", which is not among its providers'
    answered = set()
    for row in record.tests if isinstance(record, Result | Regrade) else ():
        if not _is_possible_score(row):
            yield f'test "{row.name}" has the status {row.status}, but {row.score:g} of {row.points:g} points'
        if row.status != "error":
            if (row.name, row.repeat) in answered:
                yield f'test "{row.name}", repeat {row.repeat}, is in it twice'
            answered.add((row.name, row.repeat))


def _is_possible_score(row: Row | RegradedRow) -> bool:
    """A pass earns all the points, a failure none or half (with partial credit, less than all), and the rest none."""
    if row.status == "pass":
        return row.score == row.points
    is_a_part = row.score < row.points if row.partial else row.score == row.points / 2
    return row.score == 0 or (row.status == "fail" and is_a_part)


def _times(record: Record) -> Iterator[tuple[str, datetime]]:
    yield "started_at", record.started_at
    if isinstance(record, Regrade):
        yield "regraded_at", record.regraded_at
    if isinstance(record, Result):
        yield from (("finished_at", row.finished_at) for row in record.tests if row.finished_at)
