"""When two tests ask the same thing. Such tests are one piece of evidence, whatever their names and suites."""

import re

from merlin_site.results.records import Measurement, Row
from merlin_site.suites.hashing import question_hash
from merlin_site.suites.records import TestTable, Turn

_OF_A_FAMILY = re.compile(r".+_[1-9][0-9]*")


def question(row: Measurement) -> str:
    """The same for the rows of tests that ask the same thing. `question_hash` gives it for a test not yet asked."""
    return row.question or row.ask_hash


def question_in_transcript(row: Row) -> str:
    """For a row that was stored without its `question`, or empty where its `ask_hash` tells as much.

    The `ask_hash` of a generated test holds its number in place of its words, so there only the transcript shows
    a repeat. A transcript does not hold a workspace, so rows with one are never taken for each other.
    """
    if not _OF_A_FAMILY.fullmatch(row.name) or any(message.change for message in row.transcript):
        return ""
    system = "".join(message.content for message in row.transcript if message.role == "system")
    heard = [m.content for m in row.transcript if m.role in ("user", "tool") or m.written]
    if not heard:
        return ""
    return question_hash(TestTable(name="row", system=system, turns=tuple(Turn(prompt=text) for text in heard)))
