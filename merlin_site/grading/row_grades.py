"""Grades a row, during its run or later."""

from msgspec.structs import replace

from merlin_site.grading.grader import Grader
from merlin_site.grading.judged_rows import judged_of
from merlin_site.results.records import ANSWERED, Model, RegradedRow, Row
from merlin_site.suites.records import Test


class GradingError(Exception):
    """A check broke on a reply. That must cost neither the reply nor the rest of the work."""


def grade_of(grader: Grader, test: Test, row: Row, model: Model | None = None) -> RegradedRow:
    """A row with no reply keeps its status under the new hash. Left behind, a timeout would stop counting.

    `model` wrote the reply, and is needed to tell whether it was its own judge.
    """
    kept = RegradedRow(
        name=row.name,
        repeat=row.repeat,
        hash=test.hash,
        status=row.status,
        score=0,
        points=test.points,
        expected_tool_calls=test.expected_tool_calls,
        checks=row.checks,
        partial=test.partial,
    )
    if row.status not in ANSWERED:
        return kept
    try:
        grade = grader.grade(test, row.transcript)
    except OSError:
        raise
    except Exception as error:
        raise GradingError(f'grading failed ({error!r:.200}); report that, then run "merlin regrade"') from error
    judged = judged_of(test, grade.checks, model)
    return replace(
        kept, status=grade.status, score=grade.score, checks=grade.checks, quirks=grade.quirks, judged=judged
    )


def graded_row(grader: Grader, test: Test, row: Row) -> Row:
    try:
        return grade_of(grader, test, row).applied_to(row)
    except GradingError as error:
        return replace(row, error=str(error))
