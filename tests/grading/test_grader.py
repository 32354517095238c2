"""What the grader gives a check, and the seams for new checks and tools."""

import re
from pathlib import Path
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from merlin_site.chat.messages import Message, ToolCall
from merlin_site.checks.base import BaseCheck
from merlin_site.checks.verdict import Answer, Finding
from merlin_site.grading.dialogue import converse
from merlin_site.grading.examples import play
from merlin_site.grading.grader import Grader
from tests.suites.samples import RECALL, SUM, WEATHER, one

FROM_ROWS = SUM.replace('prompt = "', 'dataset = "rows.csv"\nprompt = "{{ who }} asks: ')


def shown_to_a_check(test, example):
    seen = []

    class Spy(BaseCheck, frozen=True, kw_only=True, tag="spy"):
        def judge(self, answer):
            seen.append(answer)
            return Finding(True, "Seen.")

    Grader().grade(replace(test, checks=(Spy(),)), play(test, example))
    return seen[0]


def test_a_check_is_given_the_prompt_the_row_and_the_transcript(tmp_path):
    answer = shown_to_a_check(one(tmp_path, RECALL), ("OK", "17"))
    assert (answer.prompt, answer.text) == ("Which number?", "17")
    assert [message.role for message in answer.transcript] == ["user", "assistant"] * 2
    (tmp_path / "rows.csv").write_text("who,unused\nAda,7\n")
    assert shown_to_a_check(one(tmp_path, FROM_ROWS), "4").row == {"who": "Ada", "unused": "7"}


def test_the_new_check_in_the_manual_works(tmp_path):
    page = (Path(__file__).parents[2] / "docs" / "architecture.md").read_text(encoding="utf-8")
    names = {"BaseCheck": BaseCheck, "Answer": Answer, "Finding": Finding}
    exec(re.search(r"(?s)```python\n(class Shorter.+?)```", page)[1], names)
    test = replace(one(tmp_path, SUM), checks=(names["Shorter"](),))
    assert [Grader().grade(test, play(test, reply)).status for reply in ("4", "4" * 99)] == ["pass", "fail"]


def test_a_tool_can_keep_state_and_is_not_run_on_bad_arguments(tmp_path):
    calls = [ToolCall(name="forecast", arguments=given) for given in ({"city": "Oslo"}, "{", {"city": "Rome"})]
    replies = iter(
        [Message(role="assistant", content="", tool_calls=tuple(calls)), Message(role="assistant", content="7")]
    )
    visited, transcript = [], []

    def visit(name, arguments):
        visited.append(arguments["city"])
        return " ".join(visited)

    workspace = SimpleNamespace(use=visit, change=lambda: None)
    converse(one(tmp_path, WEATHER), lambda messages: next(replies), transcript, workspace)
    results = [message.content for message in transcript if message.role == "tool"]
    assert (results[0], results[2]) == ("Oslo", "Oslo Rome")


def test_a_test_that_was_only_listed_passes_nothing(tmp_path):
    test = replace(one(tmp_path, SUM), checks=())
    assert Grader().grade(test, play(test, "4")).status == "ungraded"


WRONG_AND_MISSHAPEN = """
[[test]]
name = "stock"
prompt = "The stock as JSON"
checks = [
    { type = "json", schema.properties.lamps.const = 4, allow_prose = true },
    { type = "json", schema.properties.desks.const = 5, allow_prose = true },
    { type = "regex", pattern = '^\\{"lamps": 4', minor = true },
]
"""


@pytest.mark.parametrize(
    ("reply", "score", "failed"),
    [
        ("No idea.", 0, ["json"]),
        ('{"lamps": 3, "desks": 5}', 0, ["json"]),
        ('{"lamps": 3, "desks": 6}', 0, ["json", "json"]),
        ('Here: {"lamps": 4, "desks": 5}', 0.5, ["regex"]),
    ],
)
def test_one_cause_gives_one_reason(tmp_path, reply, score, failed):
    test = one(tmp_path, WRONG_AND_MISSHAPEN)
    grade = Grader().grade(test, play(test, reply))
    assert (grade.score, [verdict.type for verdict in grade.checks if not verdict.passed]) == (score, failed)


def test_a_partial_score_keeps_every_verdict_that_it_adds_up(tmp_path):
    test = replace(one(tmp_path, WRONG_AND_MISSHAPEN), partial=True)
    assert [verdict.passed for verdict in Grader().grade(test, play(test, "No idea.")).checks] == [False] * 3
