"""What a test's judges must be asked, and whether they grade its examples rightly. Nothing here calls one."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Protocol

from msgspec.structs import replace

from merlin_site.chat.messages import Message
from merlin_site.checks import Check
from merlin_site.checks.judge import NOT_ASKED, Judge
from merlin_site.checks.verdict import Case, Finding
from merlin_site.config.settings import FILE, Config
from merlin_site.errors import UserError, suggest
from merlin_site.grading.examples import Play, ScriptError, disagreement, labelled_examples, play, with_lenient_judge
from merlin_site.grading.grader import Grader
from merlin_site.suites.loading import UNPROVEN_JUDGE
from merlin_site.suites.records import Example, Suite, Test, TestTable
from merlin_site.suites.workspace import CannotRunError
from merlin_site.system.files import shown

Docket = Sequence[tuple[Test, Sequence[Case]]]
"""Tests, each with the cases that its judges are to decide."""


class Judges(Protocol):
    """What the runner gives to a command that may call a judge."""

    def setup_of(self, provider: str) -> str | None:
        """The id of the judge's set-up today, or None if it cannot be reached."""

    def play(self, test: TestTable, example: Example) -> list[Message]:
        """The same conversation each time, although a workspace's commands may print something new in each."""

    def hear(self, docket: Docket) -> None:
        """Asks about each test's examples and then, if they were graded rightly, about its cases."""

    def ruling(self, case: Case) -> Finding:
        """What `hear` was told. This asks nothing."""

    def objection(self, test: Test, case: Case) -> Finding | None:
        """What stands in for the ruling, where the examples did not prove the judge."""


def refuse_unusable_judges(config: Config, suites: Iterable[Suite]) -> None:
    """Loading has seen that there are examples. Whether they reach the judge shows only by grading them."""
    for suite in suites:
        proved = set()  # The rows of a family share their examples, so the first stands for all.
        for test in suite.tests:
            family = test.family or test.name
            for name in set(test.judges) - config.providers.keys():
                fix = f'add [merlin.providers."{name}"] to {FILE}, with default = false'
                hint = suggest(name, config.providers)
                place = f'{shown(suite.path)}: test "{test.name}"'
                if problem := config.ambiguity(name):
                    raise UserError(f"{place}: the judge {problem}")
                raise UserError(f'{place}: the judge "{name}" is no provider; {hint if hint.endswith("?") else fix}')
            if test.judges and family not in proved and _other_checks_reject_every_wrong_example(test):
                raise UserError(f'{shown(suite.path)}: test "{family}": {UNPROVEN_JUDGE}')
            proved.add(family)


def _other_checks_reject_every_wrong_example(test: TestTable) -> bool:
    for kind, _, example in labelled_examples(test):
        try:
            if kind != "pass" and with_lenient_judge(Grader()).grade(test, play(test, example)).status != "fail":
                return False
        except CannotRunError:  # This machine cannot tell.
            return False
        except ScriptError:  # The judge never hears it, and `merlin check` names it.
            continue
    return True


def cases_in(test: TestTable, transcripts: Iterable[Sequence[Message]]) -> list[Case]:
    """Found by grading with the judge checks alone, so that no code is run."""
    cases = []

    def collect(case: Case) -> Finding:
        cases.append(case)
        return NOT_ASKED

    turns = tuple(replace(turn, checks=_only_judges(turn.checks)) for turn in test.turns)
    judged = replace(test, checks=_only_judges(test.checks), turns=turns)
    for transcript in transcripts:
        Grader(judge=collect).grade(judged, transcript)
    return cases


def example_cases(test: TestTable, play: Play) -> list[Case]:
    return cases_in(test, (transcript for _, _, transcript in _played(test, play)))


def misjudged_example(test: TestTable, grader: Grader, play: Play) -> str | None:
    """The first example that the judge gets wrong or cannot judge, with the judge's reason.

    A judge may rightly pass a failing example that another check fails, so there it is the whole grade that counts.
    """
    for kind, number, transcript in _played(test, play):
        grade = grader.grade(test, transcript)
        judged = [verdict for verdict in grade.checks if verdict.judge]
        wrong = [v for v in judged if v.passed is None or (kind == "pass" and not v.passed)]
        if kind != "pass" and grade.status != "ungraded" and disagreement(kind, test, grade):
            wrong = judged
        if wrong:
            return f"{kind} example {number} ({wrong[0].reason.rstrip('.')})"
    return None


def _played(test: TestTable, play: Play) -> Iterator[tuple[str, int, list[Message]]]:
    for kind, number, example in labelled_examples(test):
        try:
            yield kind, number, play(test, example)
        except ScriptError:
            continue  # It is no reply to judge, and `merlin check` names it.


def _only_judges(checks: Iterable[Check]) -> tuple[Check, ...]:
    return tuple(check for check in checks if isinstance(check, Judge))
