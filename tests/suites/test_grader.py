"""What the grader gives a check, and the seams for new checks and tools."""

import re
from pathlib import Path

from msgspec.structs import replace

from merlin_site.checks.base import BaseCheck
from merlin_site.checks.verdict import Answer, Finding
from merlin_site.messages import Message, ToolCall
from merlin_site.suites.dialogue import converse
from merlin_site.suites.examples import play
from merlin_site.suites.grading import Grader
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

    def visit(tool, arguments):
        visited.append(arguments["city"])
        return " ".join(visited)

    converse(one(tmp_path, WEATHER), lambda messages: next(replies), transcript, visit)
    results = [message.content for message in transcript if message.role == "tool"]
    assert (results[0], results[2]) == ("Oslo", "Oslo Rome")


def test_a_test_that_was_only_listed_passes_nothing(tmp_path):
    test = replace(one(tmp_path, SUM), checks=())
    assert Grader().grade(test, play(test, "4")).status == "ungraded"
