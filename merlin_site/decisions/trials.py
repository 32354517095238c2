"""What a trial has shown, derived from its plan and the stored rows alone."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import datetime

import msgspec
from msgspec import Struct

from merlin_site.decisions import role_limits
from merlin_site.decisions.betting import Counts, Interval, Referee, TrialVerdict, final_interval, intervals
from merlin_site.decisions.savings import Price, Savings
from merlin_site.results.archive import Observation
from merlin_site.results.plans import Contest, Plan, PlannedRole, TestGroup
from merlin_site.results.questions import question
from merlin_site.results.records import judges_text
from merlin_site.scores.answers import AnswerLog, ended
from merlin_site.scores.pairing import Side, pair
from merlin_site.scores.setups import SetUp, TestKey

AnswerKey = tuple[str, str, str]
"""A provider, a suite and a test."""

_MARKS = {1: "+", 0: "=", -1: "-", None: "?"}
_OUTCOMES = {mark: outcome for outcome, mark in _MARKS.items()}
# A verdict must hold however the tests that were left out went, so with many of them there is no use in going on.
_FEW_LEFT_OUT = 4
_SHARE_LEFT_OUT = 0.1


class GroupResult(Struct, frozen=True, kw_only=True):
    """The paired tests of one family at one level. Tests that belong to no family are grouped under their suite."""

    suite: str
    family: str
    level: int | None
    tests: int
    challenger_passes: int
    incumbent_passes: int


class Trial(Struct, frozen=True, kw_only=True):
    """One challenger against one opponent. Leads are in points, from the challenger's side."""

    role: str | None
    incumbent: str
    challenger: str
    against: str
    """The opponent, whom every figure is about: the leader of the role's ladder, which is the incumbent at first."""
    verdict: TrialVerdict
    tests: int
    """Those that were graded for both, up to the verdict."""
    lead: float
    low: float
    high: float
    wins: int
    losses: int
    ties: int
    reason: str | None
    """For `unfit`, the limit that the challenger breaks."""
    finished: bool
    """False if resuming would ask more."""
    too_many_left_out: bool
    left_out: tuple[str, ...]
    """The tests that could not be paired, each as SUITE/TEST."""
    repeated: int
    """The tests that ask the same as an earlier one, and so do not count."""
    reused: int
    """How many of the paired answers came from earlier runs."""
    price: Price
    groups: tuple[GroupResult, ...]
    outcomes: str
    """One character for each test, in order: + for a win, - for a loss, = for a tie and ? if it was left out."""
    terms: PlannedRole
    planned_tests: int
    """With those that are repeats."""
    max_tests: int
    bar: float
    """The lower bound holds with a chance of 1 - 1 / bar, and a win takes that much proof."""
    run: str
    night: str | None
    """The id that all the trials of one command share, if it had several models."""
    started_at: datetime
    ended_at: datetime
    judges: str = ""
    """In words, who judged some of the paired answers, if anyone did."""
    outdated: str | None = None
    """In a role's advice, why the trial no longer speaks for the role."""

    @property
    def has_begun(self) -> bool:
        return self.finished or bool(self.tests)

    @property
    def favours_challenger(self) -> bool:
        return self.verdict in ("swap", "no_worse")

    def course(self) -> list[tuple[Counts, Interval]]:
        """Where the trial stood after each test."""
        return list(intervals((_OUTCOMES[mark] for mark in self.outcomes), self.bar))


class Findings(Struct, frozen=True):
    """All that is read from the rows of one plan."""

    trials: list[Trial]
    setups: dict[str, SetUp]
    """Of each provider's last answer."""
    hashes: dict[str, list[tuple[str, str, str]]]
    """The suite, name and hash of each test that a provider answered."""


class Scorer:
    """Follows one contest through `answers`, which may gain rows between calls of `advance`.

    It takes the tests in their planned order and stops at the first that decides, so rows that were asked beyond
    that test, or that came in another order, change nothing.
    """

    def __init__(self, plan: Plan, contest: Contest, answers: Mapping[AnswerKey, Observation]) -> None:
        self.plan, self.contest, self._answers = plan, contest, answers
        self.challenger = contest.challenger or plan.challenger
        placed = sorted(
            (place, g.suite, name, index) for index, g in enumerate(contest.groups) for name, place in g.tests.items()
        )
        self.order: list[TestKey] = [(suite, name) for _, suite, name, _ in placed]
        self._groups = [contest.groups[index] for *_, index in placed]
        self.position = 0
        """How many tests of the order have been paired, left out or found to be repeats."""
        self.left_out: list[TestKey] = []
        self._pairs: list[tuple[TestGroup, Observation, Observation]] = []
        self._outcomes: list[int | None] = []
        self._questions: set[str] = set()
        self._lacks_answers = False
        self._referee = Referee(contest.terms.margin_points, contest.terms.tolerate_points, contest.bar)
        self._savings = Savings()
        self._screened: list[Observation] = []
        self._too_slow = Counts()
        planned = plan.providers[self.challenger]
        self._reason = role_limits.broken_by_model(contest.terms, planned.model, hosted=planned.hosted)
        self.verdict: TrialVerdict | None = None
        self.advance()

    @property
    def counts(self) -> Counts:
        return self._referee.evidence.paired

    @property
    def interval(self) -> Interval:
        return final_interval(self._outcomes, self.contest.bar)

    @property
    def too_many_left_out(self) -> bool:
        return len(self.left_out) > max(_FEW_LEFT_OUT, _SHARE_LEFT_OUT * self.position)

    @property
    def differences(self) -> list[tuple[Observation, Observation]]:
        """The challenger's answer and its opponent's, for each test that was won or lost."""
        return [(ours, theirs) for _, ours, theirs in self._pairs if _outcome(ours, theirs)]

    @property
    def is_open(self) -> bool:
        return self.verdict is None and not self.too_many_left_out

    def advance(self) -> None:
        self._screen()
        # The answer that broke a limit is the last that was screened, and it is not paired.
        within_limits = len(self._screened) - 1 if self._reason else len(self._screened)
        while self.is_open and self.position < within_limits:
            key = self.order[self.position]
            if not (theirs := self._answers.get((self.contest.opponent, *key))):
                break
            self._pair(key, self._screened[self.position], theirs)
        if self.verdict is None and self._reason:
            self.verdict = "unfit"

    def _screen(self) -> None:
        """Holds the challenger's answers against the role's limits, which takes no answer from the opponent."""
        terms = self.contest.terms
        while self.verdict is None and not self._reason and len(self._screened) < len(self.order):
            if not (seen := self._answers.get((self.challenger, *self.order[len(self._screened)]))):
                return
            self._screened.append(seen)
            self._reason = role_limits.broken_by_answer(terms, seen)
            if terms.max_latency_ms and not seen.row.may_be_outage and (ms := role_limits.latency_ms(seen)) is not None:
                self._too_slow = self._too_slow.after(1 if ms > terms.max_latency_ms else -1)
                if not self._reason and self._too_slow.shows_lead_over(0):
                    self._reason = self._broken_by_latency(self._screened)

    def _broken_by_latency(self, answers: list[Observation]) -> str | None:
        return role_limits.broken_by_latency(
            self.contest.terms, (seen for seen in answers if not seen.row.may_be_outage)
        )

    def _pair(self, key: TestKey, ours: Observation, theirs: Observation) -> None:
        if question(ours.row) not in self._questions:
            self._questions.add(question(ours.row))
            self._count(key, ours, theirs)
        self.position += 1
        # The tests have not run out while some can be asked again, nor if there is no pair to show for them.
        last = self.position == len(self.order) and bool(self._pairs) and not self._lacks_answers
        verdict = self._referee.verdict(cheaper=bool(self._savings.clear()), last=last)
        if verdict and not self.too_many_left_out:
            self._reason = self._broken_by_latency(self._screened[: self.position])
            self.verdict = "unfit" if self._reason else verdict

    def _count(self, key: TestKey, ours: Observation, theirs: Observation) -> None:
        outcome = _outcome(ours, theirs)
        self._outcomes.append(outcome)
        self._referee.add(outcome)
        if outcome is None:
            self.left_out.append(key)
            self._lacks_answers |= ours.row.may_be_outage or theirs.row.may_be_outage
        else:
            self._pairs.append((self._groups[self.position], ours, theirs))
            self._savings.add(ours, theirs)

    def trial(self) -> Trial:
        plan, counts, interval = self.plan, self.counts, self.interval
        rows = [seen for _, ours, theirs in self._pairs for seen in (ours, theirs)]
        own = [seen for seen in self._answers.values() if seen.result.run == plan.run]
        return Trial(
            role=self.contest.role,
            incumbent=self.contest.terms.provider,
            challenger=self.challenger,
            against=self.contest.opponent,
            verdict=self.verdict or "undecided",
            tests=counts.tests,
            lead=round(counts.lead, 3),
            low=round(interval.low, 3),
            high=round(interval.high, 3),
            wins=counts.wins,
            losses=counts.losses,
            ties=counts.ties,
            reason=self._reason if self.verdict == "unfit" else None,
            finished=self.verdict is not None,
            too_many_left_out=self.verdict is None and (self.too_many_left_out or self.position == len(self.order)),
            left_out=tuple(map("/".join, self.left_out)),
            repeated=self.contest.repeated + self.position - len(self._outcomes),
            reused=sum(seen.result.run != plan.run for seen in rows),
            price=self._savings.price(),
            groups=_group_results(self._pairs),
            outcomes="".join(_MARKS[outcome] for outcome in self._outcomes),
            terms=self.contest.terms,
            planned_tests=len(self.order) + self.contest.repeated,
            max_tests=self.contest.max_tests,
            bar=self.contest.bar,
            run=plan.run,
            night=plan.night.id if plan.night else None,
            started_at=plan.started_at,
            ended_at=max([plan.started_at, *map(ended, own)]),
            judges=judges_text(seen.row.judged for seen in rows if seen.row.judged),
        )


def trial_answers(log: AnswerLog, plan: Plan) -> dict[AnswerKey, Observation]:
    """The trial's own rows and those that it reused, each with its newest grade, but none that awaits a judge."""
    everything = log.with_trials()
    earlier = (seen for run in _reused_runs(plan) for seen in everything.run(run))
    reused = [seen for seen in earlier if seen.row.repeat == 1 and seen.row.name in plan.reused.get(seen.path, ())]
    return {seen.key: seen for seen in (*reused, *everything.run(plan.run)) if not seen.row.awaits_judge}


def trials_of(log: AnswerLog, plan: Plan) -> list[Trial]:
    """One for each role of the plan."""
    return findings_of(log, plan).trials


def begun_trials(log: AnswerLog) -> list[Trial]:
    """Oldest first, without those that have shown nothing yet."""
    return [trial for plan in log.trial_plans for trial in trials_of(log, plan) if trial.has_begun]


def findings_of(log: AnswerLog, plan: Plan) -> Findings:
    """They are remembered in the archive's index, since a ladder takes those of every trial that was ever stored."""
    entries = [entry for run in (plan.run, *_reused_runs(plan)) for entry in log.with_trials().files_of(run)]
    basis = msgspec.json.encode(sorted(log.hidden))
    found = log.archive.remembered(
        f"findings of {plan.run!a}", entries, basis, lambda: msgspec.json.encode(_findings(log, plan))
    )
    return msgspec.json.decode(found, type=Findings)


def _findings(log: AnswerLog, plan: Plan) -> Findings:
    answers = trial_answers(log, plan)
    contests = (
        contest for contest in plan.contests if log.hidden.isdisjoint([contest.terms.provider, contest.opponent])
    )
    heads = {provider: seen.result for (provider, *_), seen in answers.items()}
    return Findings(
        [Scorer(plan, contest, answers).trial() for contest in contests],
        {name: SetUp.of(head) for name, head in heads.items()},
        {name: [(*key[1:], seen.row.hash) for key, seen in answers.items() if key[0] == name] for name in heads},
    )


def _reused_runs(plan: Plan) -> list[str]:
    return sorted({path.partition("/")[0] for path in plan.reused})


def _outcome(ours: Observation, theirs: Observation) -> int | None:
    """None if either has no grade that is its own, or the two were not graded alike."""
    if any(row.status == "ungraded" or row.may_be_outage for row in (ours.row, theirs.row)):
        return None
    found = pair(Side.of([ours]), Side.of([theirs]))
    return None if found is None or found.lead is None else round(found.lead)


def _group_results(pairs: Iterable[tuple[TestGroup, Observation, Observation]]) -> tuple[GroupResult, ...]:
    passes: dict[tuple[str, str, int], list[tuple[bool, bool]]] = defaultdict(list)
    for group, ours, theirs in pairs:
        key = (group.suite, group.family or group.suite, group.level or 0)
        passes[key].append((ours.row.status == "pass", theirs.row.status == "pass"))
    return tuple(
        GroupResult(
            suite=suite,
            family=family,
            level=level or None,
            tests=len(found),
            challenger_passes=sum(ours for ours, _ in found),
            incumbent_passes=sum(theirs for _, theirs in found),
        )
        for (suite, family, level), found in sorted(passes.items())
    )
