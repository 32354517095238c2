"""Turns a finished conversation into a status and a score."""

from collections.abc import Iterator, Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from merlin_site.checks import run_check
from merlin_site.checks.running import Sandbox
from merlin_site.checks.verdict import Answer, Verdict
from merlin_site.messages import Message
from merlin_site.suites.records import Test, TestTable


class Grade(Struct, frozen=True, kw_only=True):
    status: Literal["pass", "fail", "ungraded"]
    score: float
    reply: str
    checks: tuple[Verdict, ...]
    tool_calls: int
    truncated: bool


class Grader(Struct, frozen=True):
    """Grades for `bench`, `check` and `regrade`, and holds what their checks may use. Threads can share one."""

    sandbox: Sandbox = Sandbox()

    @classmethod
    def of(cls, *, unsafe_exec: bool) -> "Grader":
        return cls(Sandbox(unsafe_exec))

    def grade(self, test: TestTable, transcript: Sequence[Message]) -> Grade:
        """A check that cannot be run leaves the test ungraded even if another fails, or only failures would count."""
        replies = [message for message in transcript if message.role == "assistant"]
        verdicts = tuple(_verdicts(test, list(self._answers(test, transcript))))
        failed = [verdict for verdict in verdicts if not verdict.passed]
        ungraded = any(verdict.passed is None for verdict in failed)
        share = 1 if not failed else 0.5 if not ungraded and all(verdict.minor for verdict in failed) else 0
        return Grade(
            status="ungraded" if ungraded else "fail" if failed else "pass",
            score=test.points * share,
            reply=replies[-1].content if replies else "",
            checks=verdicts,
            tool_calls=sum(len(reply.tool_calls) for reply in replies),
            truncated=any(reply.truncated for reply in replies),
        )

    def _answers(self, test: TestTable, transcript: Sequence[Message]) -> Iterator[Answer]:
        """One for each turn that was answered: the reply that ended it, and the calls made on the way."""
        prompt, start = "", 0
        for end, message in enumerate(transcript, 1):
            if message.role == "user":
                prompt = message.content
            elif message.role == "assistant" and not message.tool_calls:
                yield Answer(
                    text=message.content,
                    tool_calls=tuple(call for step in transcript[start:end] for call in step.tool_calls),
                    prompt=prompt,
                    row=test.row if isinstance(test, Test) else {},
                    transcript=tuple(transcript[:end]),
                    sandbox=self.sandbox,
                )
                start = end


def grade(test: TestTable, transcript: Sequence[Message], *, unsafe_exec: bool = False) -> Grade:
    return Grader.of(unsafe_exec=unsafe_exec).grade(test, transcript)


def _verdicts(test: TestTable, answers: list[Answer]) -> Iterator[Verdict]:
    if len(answers) < len(test.conversation):
        reason = f"The model was still calling tools after {test.max_steps} steps, and gave no answer."
        yield Verdict(type="max_steps", passed=False, reason=reason, turn=len(answers) + 1 if test.turns else None)
        return
    for number, (turn, answer) in enumerate(zip(test.turns, answers, strict=False), 1):
        yield from (replace(run_check(check, answer), turn=number) for check in turn.checks)
    last = replace(answers[-1], tool_calls=tuple(call for answer in answers for call in answer.tool_calls))
    yield from (run_check(check, last) for check in test.checks)
