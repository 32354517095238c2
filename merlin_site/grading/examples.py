"""Proves a test on replies with known verdicts: its own examples, and lazy answers that no test should pass."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from merlin_site.chat.messages import Message, ToolCall
from merlin_site.chat.replies import read_reply
from merlin_site.checks import Check, text
from merlin_site.checks.code_runner import Sandbox
from merlin_site.checks.verdict import Finding
from merlin_site.grading.dialogue import converse
from merlin_site.grading.grader import Grade, Grader
from merlin_site.suites.git_workspaces import workspace_fault
from merlin_site.suites.records import Example, ScriptedCall, TestTable
from merlin_site.suites.workspace import CannotRunError, Workspace
from merlin_site.text.units import points

Level = Literal["error", "fault", "warning"]
"""An error stops other commands too, a fault is something shown to be wrong, and a warning is advice."""


class Problem(Struct, frozen=True):
    level: Level
    message: str


Play = Callable[[TestTable, Example], list[Message]]


class ScriptError(Exception):
    """An example does not fit its test's conversation."""


def labelled_examples(test: TestTable) -> list[tuple[str, int, Example]]:
    """Each example with the verdict that it should get, and its number among those."""
    groups = {"pass": test.examples.passes, "half": test.examples.half, "fail": test.examples.fails}
    return [(kind, number, example) for kind, group in groups.items() for number, example in enumerate(group, 1)]


def with_lenient_judge(grader: Grader) -> Grader:
    """A judge that passes everything shows what the other checks make of an example."""
    return replace(grader, judge=lambda _: Finding(True, ""))


def prove(test: TestTable, grader: Grader, played: Play | None = None) -> Iterator[Problem]:
    """`played` gives the examples' conversations, where a judge has already been asked about them."""
    if absence := workspace_fault(test):
        yield Problem("warning", f"not checked: {absence}")
        return
    for kind, number, example in labelled_examples(test):
        try:
            transcript = played(test, example) if played else play(test, example, grader.sandbox)
        except CannotRunError as error:
            yield Problem("warning", f'test "{test.name}": not checked: {error}')
            return
        except ScriptError as error:
            yield Problem("fault", f'test "{test.name}", {kind} example {number}: {error}')
            continue
        if test.judges and not grader.judge and kind != "pass":
            continue
        result = (grader if grader.judge else with_lenient_judge(grader)).grade(test, transcript)
        code = {check.type for check in test.all_checks if check.runs_code}
        if unrun := next((v for v in result.checks if v.passed is None and v.type in code), None):
            # With no sandbox the machine is at fault, not the test.
            yield Problem("warning", f'test "{test.name}": not checked: {unrun.reason}')
            return
        if fault := disagreement(kind, test, result):
            yield Problem("fault", f'test "{test.name}", {kind} example {number}: {fault}')
    for name, script in lazy_answers(test).items():
        if grader.grade(test, play(test, script)).status == "pass":
            yield Problem("warning", f'test "{test.name}": {name} passes; add a check that only a right answer meets')
            break


def play(test: TestTable, example: Example, sandbox: Sandbox | None = None) -> list[Message]:
    """The conversation in which the model says what the example scripts."""
    steps = iter([example] if isinstance(example, str) else example)

    def ask(_messages: Sequence[Message]) -> Message:
        step = next(steps, None)
        if step is None:
            raise ScriptError("it ends before the conversation does; write it as a list, with a reply for each turn")
        if isinstance(step, ScriptedCall):
            scripted = (step, *steps) if test.next_call else (step,)  # There the calls are all one reply.
            calls = [ToolCall(name=c.tool, arguments=c.arguments) for c in scripted if isinstance(c, ScriptedCall)]
            return Message(role="assistant", content="", tool_calls=tuple(calls))
        return read_reply(Message(role="assistant", content=step))

    transcript: list[Message] = []
    converse(test, ask, transcript, workspace=Workspace.of(test, sandbox or Sandbox()))
    if not transcript[-1].tool_calls and next(steps, None) is not None:
        raise ScriptError("it goes on after the last turn's reply; remove the rest")
    return transcript


def disagreement(kind: str, test: TestTable, result: Grade) -> str | None:
    if result.status == "ungraded":
        return f"not graded: {next(verdict.summary for verdict in result.checks if verdict.passed is None)}"
    agrees = {"pass": result.status == "pass", "half": result.score == test.points / 2, "fail": result.status == "fail"}
    if agrees[kind]:
        return None
    if result.status == "pass":
        judged = "".join(f" ({verdict.summary.rstrip('.')})" for verdict in result.checks if verdict.judge)
        return f"it passes{judged}; tighten the checks, or mend the example"
    failed = min((verdict for verdict in result.checks if not verdict.passed), key=lambda verdict: verdict.minor)
    turn = f" in turn {failed.turn}" if failed.turn else ""
    return (
        f"it earns {points(result.score, test.points)}, as {failed.type} fails{turn} ({failed.summary.rstrip('.')}); "
        "mend the check or the example"
    )


def lazy_answers(test: TestTable) -> dict[str, tuple[str, ...]]:
    turns = len(test.asked_turns)
    if not any(check.reads_reply for check in test.all_checks):
        return {"the untouched workspace": ("Done.",) * turns}
    heap = " ".join(word for check in test.all_checks for word in _keywords(check))
    lazy = {
        "an empty answer": ("",) * turns,
        "the prompt echoed": tuple(turn.prompt for turn in test.asked_turns.values()),
        '"I don\'t know"': ("I don't know.",) * turns,
    }
    if heap:
        lazy["a heap of its keywords"] = (heap,) * turns
    return lazy


def _keywords(check: Check) -> Sequence[str]:
    """What a check is content to find anywhere in an answer. A pattern with an anchor asks for more than that."""
    match check:
        case text.Contains():
            return [check.value]
        case text.KeywordsAny() | text.KeywordsAll():
            return check.values
        case text.Regex():
            bare = re.sub(r"\\[^AZz]|\[(?:\\.|[^\]])*\]|\(\?[a-z]+[:)]|\{[\d,]*\}", " ", check.expression)
            return [] if re.search(r"[\\^$]", bare) else re.findall(r"\w+", bare)
    return []
