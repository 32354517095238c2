"""What holds for every type of check."""

import subprocess
import sys
from typing import get_args

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from merlin_site.chat.messages import ToolCall
from merlin_site.checks import Check
from tests.checks.judged import check, passes, verdict

TEXT, KEYWORDS, FEW, PROSE = {"value": "x"}, {"values": ["x"]}, {"max": 3}, {"allow_prose": True}
ONE_OF_EACH = {
    "not_empty": {},
    **dict.fromkeys(["contains", "not_contains", "equals", "regex", "not_regex", "final_answer"], TEXT),
    **dict.fromkeys(["keywords_any", "keywords_all", "keywords_none"], KEYWORDS),
    "number": {"value": 0},
    **dict.fromkeys(["json", "toml", "yaml", "csv"], PROSE),
    **dict.fromkeys(["word_count", "sentence_count", "line_count", "bullet_count"], FEW),
    "python": {"tests": "pass"},
    "executes": {},
    "command": {"run": "true", "answer_file": "answer.txt"},
    "tool_called": {},
    "tool_not_called": {},
    "no_other_calls": {"allow": ["search"]},
    "numbers_only": {"values": [1]},
    "judge": {"provider": "j", "rubric": "It is kind."},
}
ELSEWHERE = ("python", "executes", "command", "judge")
IN_PROCESS = {kind: fields for kind, fields in ONE_OF_EACH.items() if kind not in ELSEWHERE}
SEARCH = ToolCall(name="search", arguments={"query": "cats", "exact": True, "page": {"size": 10, "start": 0}})
PIECES = r"""Answer: answer ** * _ ` ``` ~~~ \boxed{ \text{ \frac { } [ ] ( ) $ " ' : , . - = / ^ % ! ? # & < > |
    0 1 1,000 1. 1) a) e9 ½ ² ٣ one or the Dr. x json !!int !!binary &a *a << \ud800 İ ß ∯ ȸ ☉ ♨"""


def test_every_type_is_covered_here():
    assert {kind.__struct_config__.tag for kind in get_args(Check)} == set(ONE_OF_EACH)


@pytest.mark.parametrize("kind", ONE_OF_EACH)
def test_no_check_passes_an_empty_answer(kind):
    assert passes(" \n", kind, **ONE_OF_EACH[kind]) is False


def test_a_tool_call_without_text_breaks_no_prohibition():
    passed = {kind for kind, fields in ONE_OF_EACH.items() if passes("", kind, calls=[SEARCH], **fields)}
    counts = {"word_count", "sentence_count", "line_count", "bullet_count"}
    assert passed == {
        "not_contains",
        "not_regex",
        "keywords_none",
        "tool_called",
        "no_other_calls",
        "numbers_only",
        *counts,
    }


@pytest.mark.parametrize(
    ("fields", "called"),
    [
        ({}, True),
        ({"name": "search"}, True),
        ({"name": "delete"}, False),
        ({"name": "search", "arguments": {"query": "cats", "page": {"size": 10.0}}}, True),
        ({"name": "search", "arguments": {"query": "dogs"}}, False),
        ({"name": "search", "arguments": {"exact": 1}}, False),
        ({"name": "search", "arguments": {"limit": 1}}, False),
        ({"name": "broken"}, True),
        ({"name": "broken", "arguments": {"query": "cats"}}, False),
    ],
)
def test_a_call_matches_by_name_and_a_subset_of_its_arguments(fields, called):
    calls = [ToolCall(name="broken", arguments='{"query": "cats'), SEARCH]
    found = [passes("I would delete it.", kind, calls=calls, **fields) for kind in ("tool_called", "tool_not_called")]
    assert found == [called, not called]


@settings(max_examples=200)
@given(st.lists(st.sampled_from([*PIECES.split(), " ", " ", "\n", "\n", "\r", "\0", "\x1f", "\ud800"]), max_size=25))
@pytest.mark.slow
def test_any_reply_gets_a_verdict_that_can_be_stored_with_a_reason_of_one_line(pieces):
    for kind, fields in IN_PROCESS.items():
        found = verdict("".join(pieces), kind, **fields)
        assert found.passed is not None
        assert len(found.reason.splitlines()) == 1
        assert msgspec.json.encode(found)


@pytest.mark.parametrize("unit", ["9", "1,", "`", "*", " ", "\n", "\\boxed{", "Answer: ", "```\n", '{"', "$"])
def test_a_model_stuck_in_a_loop_gets_a_verdict(unit):
    reply = "Answer: " + unit * (60_000 // len(unit)) + "z"
    assert all(passes(reply, kind, **fields) is not None for kind, fields in IN_PROCESS.items())


def test_an_answer_past_the_limit_fails_and_says_so():
    found = verdict("x" * 1_000_001, "contains", value="x")
    assert (found.passed, found.reason) == (False, "The answer is longer than the limit of 1,000,000 characters.")


@pytest.mark.parametrize(
    ("kind", "fields", "message"),
    [
        ("contains", {"value": ""}, "length >= 1"),
        ("keywords_any", {"values": [" "]}, "only white space"),
        ("regex", {}, 'once, as "pattern"'),
        ("number", {"value": "many"}, "not a number"),
        ("number", {"value": float("nan")}, "not a number"),
        ("number", {"value": 1, "tolerance": float("inf")}, "any number would pass"),
        ("final_answer", {}, "give the right answer"),
        ("final_answer", {"value": "a", "items": ["a"]}, "give the right answer"),
        ("final_answer", {"value": "a", "any_order": True}, 'only to "items"'),
        ("word_count", {}, 'either "equals"'),
        ("word_count", {"min": 2, "max": 1}, "swap them"),
        ("python", {"tests": "assert ("}, "not valid Python: line 1"),
        ("json", {"schema": {"type": "text"}}, "schema.type"),
        ("json", {"schema": {"$ref": "other.json"}}, "not inside the schema"),
    ],
)
def test_a_check_that_cannot_work_is_refused(kind, fields, message):
    with pytest.raises(msgspec.ValidationError, match=message):
        check(kind, **fields)


def test_importing_the_checks_loads_no_heavy_library():
    source = "import sys, merlin_site.checks; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", source], capture_output=True, text=True, check=True).stdout.split()
    assert "merlin_site.checks.applying" in loaded
    assert not {"jsonschema", "pysbd", "regex", "yaml", "landlock", "pyseccomp"} & set(loaded)
