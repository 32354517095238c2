"""Turns a finished conversation into a status and a score."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from merlin_site.chat.changes import TOO_LARGE
from merlin_site.chat.messages import Message
from merlin_site.chat.replies import CALL_AS_TEXT, ONLY_THINKING, RAN_ON, SWALLOWED, quirks_of, read_reply
from merlin_site.checks import Check, run_check
from merlin_site.checks.code_runner import Sandbox
from merlin_site.checks.final_answer import FinalAnswer
from merlin_site.checks.numbers import Number
from merlin_site.checks.verdict import Answer, Case, Finding, Verdict
from merlin_site.grading.dialogue import refusal
from merlin_site.suites.git_workspaces import sandbox_for, workspace_fault
from merlin_site.suites.records import Test, TestTable


class Grade(Struct, frozen=True, kw_only=True):
    status: Literal["pass", "fail", "ungraded"]
    score: float
    checks: tuple[Verdict, ...]
    quirks: tuple[str, ...]


class Grader(Struct, frozen=True):
    """Grades for `bench`, `check` and `regrade`, and holds what their checks may use. Threads can share one."""

    sandbox: Sandbox = Sandbox()
    judge: Callable[[Case], Finding] | None = None
    """Gives a judge's verdict. Without it, a `judge` check is not run."""

    @classmethod
    def of(cls, *, unsafe_exec: bool) -> "Grader":
        return cls(Sandbox(unsafe_exec))

    def grade(self, test: TestTable, transcript: Sequence[Message]) -> Grade:
        """A check that cannot be run leaves the test ungraded even if another fails, or only failures would count."""
        transcript = [read_reply(message) for message in transcript]
        ends = [end for end, message in enumerate(transcript, 1) if message.role == "assistant" and not message.written]
        quirks = {quirk for end in ends for quirk in _quirks(test, transcript[:end])}
        if fault := workspace_fault(test):
            verdicts: tuple[Verdict, ...] = (Verdict(type="workspace", passed=None, reason=f"{fault}."),)
        else:
            verdicts = tuple(_verdicts(test, list(self._answers(test, transcript))))
        failed = [verdict for verdict in verdicts if not verdict.passed]
        ungraded = any(verdict.passed is None for verdict in failed)
        return Grade(
            status="ungraded" if ungraded else "fail" if failed else "pass",
            score=0.0 if ungraded else _score(test, verdicts),
            checks=tuple(_one_for_each_cause(test, verdicts)),
            quirks=tuple(sorted(quirks)),
        )

    def _answers(self, test: TestTable, transcript: Sequence[Message]) -> Iterator[Answer]:
        """One for each turn that was answered: the reply that ended it, and the calls made on the way."""
        prompt, start, fixture = "", 0, dict(test.fixture) if isinstance(test, Test) else {}
        for end, message in enumerate(transcript, 1):
            if message.role == "user" and not message.feedback:
                prompt = message.content
            elif _ends_turn(test, message, transcript[end : end + 1]):
                calls = tuple(call for step in transcript[start:end] if not step.written for call in step.tool_calls)
                yield Answer(
                    text=message.content,
                    tool_calls=calls,
                    refusal=partial(refusal, test),
                    next_call=test.next_call,
                    prompt=prompt,
                    row=test.row if isinstance(test, Test) else {},
                    transcript=tuple(transcript[:end]),
                    checks=test.all_checks,
                    sandbox=sandbox_for(test, self.sandbox),
                    partial=test.partial,
                    system=test.system,
                    ask_judge=self.judge,
                    fixture=fixture,
                    workspace=message.change.applied_to(fixture) if message.change else fixture,
                )
                start = end


def _ends_turn(test: TestTable, message: Message, following: Sequence[Message]) -> bool:
    """A model that is still calling tools at `max_steps` is graded on the change that it left, if there is one."""
    if message.role != "assistant" or message.written or any(after.feedback for after in following):
        return False
    return test.next_call or not message.tool_calls or bool(message.change and message.change.files)


def _still_calling(test: TestTable, turn: int | None = None) -> Verdict:
    reason = f"The model was still calling tools after {test.max_steps} steps, and gave no answer."
    return Verdict(type="max_steps", passed=False, reason=reason, turn=turn)


def _score(test: TestTable, verdicts: Sequence[Verdict]) -> float:
    failed = [verdict for verdict in verdicts if not verdict.passed]
    if not failed:
        return test.points
    if not test.partial:
        return test.points / 2 if all(verdict.minor for verdict in failed) else 0.0
    earned = math.fsum(verdict.weight * (1 if verdict.passed else verdict.share) for verdict in verdicts)
    share = earned / math.fsum(check.weight for check in test.all_checks)
    # Rounding must not give all the points to a reply that failed a check of tiny weight.
    return min(test.points * share, math.nextafter(test.points, 0))


def _one_for_each_cause(test: TestTable, verdicts: Sequence[Verdict]) -> Iterator[Verdict]:
    """Leaves out a failure that repeats another, and one of form where the answer is wrong.

    A check of form often describes the right answer, so what it says of a wrong one misleads.
    """
    wrong = {verdict.turn for verdict in verdicts if verdict.passed is False and not verdict.minor}
    said = set()
    for verdict in verdicts:
        # A judge's verdict is kept so that it is not paid for again, and a partial score is the sum of its verdicts.
        if verdict.passed is False and not verdict.judge and not test.partial:
            if (verdict.minor and verdict.turn in wrong) or (verdict.turn, verdict.summary) in said:
                continue
            said.add((verdict.turn, verdict.summary))
        yield verdict


def _verdicts(test: TestTable, answers: list[Answer]) -> Iterator[Verdict]:
    if not test.all_checks:
        yield Verdict(type="reply", passed=None, reason="The test was only listed, so its checks are not known.")
        return
    asked = test.asked_turns
    if len(answers) < len(asked):
        finished = sum(not answer.transcript[-1].tool_calls for answer in answers)
        yield _still_calling(test, list(asked)[finished] if test.turns else None)
        return
    for (number, turn), answer in zip(asked.items(), answers, strict=False):
        yield from (replace(verdict, turn=number) for verdict in _checked(test, turn.checks, answer))
    last = replace(answers[-1], tool_calls=tuple(call for answer in answers for call in answer.tool_calls))
    yield from _checked(test, test.checks, last)


def _checked(test: TestTable, checks: Sequence[Check], answer: Answer) -> Iterator[Verdict]:
    """Where there is no answer to check, one verdict says why, in place of all the checks that it fails."""
    if not checks:
        return
    reply, quirks = answer.transcript[-1], _quirks(test, answer.transcript)
    if reply.change and reply.change.too_large:
        yield Verdict(type="workspace", passed=False, reason=TOO_LARGE)
        return
    if reply.tool_calls and not test.next_call and any(check.reads_reply for check in checks):
        yield _still_calling(test)
        return
    if reply.filtered or CALL_AS_TEXT in quirks or SWALLOWED in quirks:
        # Work that was done stands, whatever the model went on to say.
        failed = [check for check in checks if check.reads_reply or not (reply.change and reply.change.files)]
    elif RAN_ON in quirks:
        failed = [check for check in checks if isinstance(check, FinalAnswer | Number)]
    else:
        failed = [check for check in checks if check.lacks_text(answer)]
    if failed:
        minor = all(check.minor for check in failed)
        yield Verdict(type="reply", passed=False, reason=_why_no_answer(reply, quirks), minor=minor)
    yield from (run_check(check, answer) for check in checks if check not in failed)


def _quirks(test: TestTable, conversation: Sequence[Message]) -> set[str]:
    return quirks_of(conversation, [tool.name for tool in test.tools])


def _why_no_answer(reply: Message, quirks: set[str]) -> str:
    if reply.filtered:
        return "The vendor's safety filter stopped the reply."
    if CALL_AS_TEXT in quirks:
        return "A tool call came as text, so no tool was run. The model or its chat template lacks native tool calls."
    if SWALLOWED in quirks:
        return (
            f"The server counted {reply.unseen_tokens} tokens of output and delivered none, "
            "as Ollama does when it cannot parse a tool call."
        )
    if RAN_ON in quirks:
        return "The model ran on into a question of its own, so its last answer is to that. Check its chat template."
    if reply.truncated:
        return "The answer is empty: the token limit came first" + (", during thinking." if reply.thinking else ".")
    if reply.thinking:
        fix = " If the answer is in there, check the server's reasoning parser." if ONLY_THINKING in quirks else ""
        return f"The answer is empty: the model stopped at the end of its thinking, and thinking is not graded.{fix}"
    return "The answer is empty."
