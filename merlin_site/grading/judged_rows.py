"""Gives stored rows their judges' verdicts: those that a row already holds, or new ones."""

from collections.abc import Iterable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from merlin_site.checks.judge import NOT_ASKED
from merlin_site.checks.verdict import Case, Finding, Verdict
from merlin_site.grading.grader import Grader
from merlin_site.grading.judge_cases import Judges, cases_in
from merlin_site.results.records import ANSWERED, Judged, Measurement, Model, Row
from merlin_site.suites.records import Test
from merlin_site.text.units import total


class Rulings(Struct, frozen=True):
    """A stored verdict stands while its rubric and its judge are the same, so mending another check costs nothing."""

    judges: Judges | None = None
    """Without them, no judge is called."""
    afresh: bool = False
    """The judges are asked even where a verdict stands."""

    def are_outdated(self, row: Measurement, test: Test) -> bool:
        """Whether another set-up of one of the test's judges gave the row a verdict."""
        setups = row.judged.setups if row.judged else {}
        return any(self._today(name) not in (None, setups[name]) for name in test.judges if setups.get(name))

    def hear(self, rows: Iterable[tuple[Row, Test]]) -> None:
        docket: dict[int, tuple[Test, list[Case]]] = {}
        for row, test in rows:
            if row.status in ANSWERED:
                _, cases = docket.setdefault(id(test), (test, []))
                cases += [case for case in cases_in(test, [row.transcript]) if not self._standing(row, case)]
        if self.judges:
            self.judges.hear([(test, cases) for test, cases in docket.values() if cases])

    def grader_for(self, grader: Grader, row: Row, test: Test) -> Grader:
        """Call `hear` first."""

        def ruling(case: Case) -> Finding:
            if verdict := self._standing(row, case):
                return Finding(verdict.passed, verdict.reason, judge=verdict.judge)
            return (self.judges.objection(test, case) or self.judges.ruling(case)) if self.judges else NOT_ASKED

        return replace(grader, judge=ruling)

    def _standing(self, row: Row, case: Case) -> Verdict | None:
        for verdict in row.checks:
            if verdict.judge and verdict.judge.case == case.id:
                today = self._today(case.provider)
                holds = today == verdict.judge.setup and verdict.passed is not None and not self.afresh
                return verdict if holds or today is None else None
        return None

    def _today(self, provider: str) -> str | None:
        return self.judges.setup_of(provider) if self.judges else None


def judged_of(test: Test, verdicts: Sequence[Verdict], model: Model | None = None) -> Judged | None:
    """What a row records of its judges. `model` is the one that wrote the reply."""
    if any(verdict.type == "judge" and verdict.passed is None and not verdict.judge for verdict in verdicts):
        return Judged(setups=dict.fromkeys(test.judges, ""))
    if not (heard := [verdict.judge for verdict in verdicts if verdict.judge]):
        return None
    return Judged(
        setups={judge.provider: judge.setup for judge in heard},
        models=tuple(dict.fromkeys(judge.model for judge in heard)),
        by_itself=model is not None and any(_is_same_model(model, judge.model, judge.digest) for judge in heard),
        cost_usd=total(judge.cost_usd for judge in heard),
    )


def _is_same_model(model: Model, name: str, digest: str | None) -> bool:
    names = {known.removesuffix(":latest") for known in (model.name, model.requested)}
    return name.removesuffix(":latest") in names or (digest is not None and digest == model.digest)
