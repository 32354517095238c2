"""What the archive gets of a private suite's records, and where the whole records stay."""

import hashlib
from collections.abc import Iterable
from pathlib import Path
from typing import TypeVar

from msgspec.structs import replace

from merlin_site.checks.verdict import Verdict
from merlin_site.results.plans import SuiteOutline
from merlin_site.results.records import FEATURES, Measurement, Regrade, Result, ResultHead, Row, Skip
from merlin_site.results.validation import Record
from merlin_site.system.files import slug, state_dir
from merlin_site.text.terminal import WITHHELD

R = TypeVar("R", bound=Record | ResultHead)
M = TypeVar("M", bound=Measurement)


def without_text(record: R) -> R:
    """A record that is not `private` is returned as it is."""
    match record:
        case Result(private=True):
            return replace(record, tests=tuple(map(row_without_text, record.tests)))
        case Regrade(private=True):
            return replace(record, tests=tuple(replace(row, checks=bare(row.checks)) for row in record.tests))
        case Skip(private=True):
            return replace(record, reason=WITHHELD)
    return record


def row_without_text(row: M) -> M:
    """An error keeps only merlin's own opening, by which readers tell what the model lacks."""
    if row.error:
        opening = next((f"{opening}. " for opening in FEATURES if row.error.startswith(opening)), "")
        row = replace(row, error=opening + WITHHELD)
    return replace(row, reply="", transcript=(), checks=bare(row.checks)) if isinstance(row, Row) else row


def bare(verdicts: Iterable[Verdict]) -> tuple[Verdict, ...]:
    return tuple(replace(verdict, reason=WITHHELD, extracted=None, description="") for verdict in verdicts)


def undescribed(suite: SuiteOutline) -> SuiteOutline:
    return replace(suite, description="", tests=tuple(replace(test, description="") for test in suite.tests))


def whole_copy(record: ResultHead | Regrade | Skip) -> Path:
    """It is named for what the record says, so it is found from any checkout, and for each part of a split result."""
    told_by = [record.provider, record.started_at, getattr(record, "suite", "")]
    if isinstance(record, Regrade):
        told_by += [record.original, record.regraded_at]
    name = hashlib.sha256(ascii(list(map(str, told_by))).encode()).hexdigest()[:16]
    return state_dir() / "private" / slug(record.run) / f"{name}.json"
