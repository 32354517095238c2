"""Whether a provider's newest answers are worse, test by test, than its earlier ones."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from statistics import fmean
from typing import NamedTuple

from msgspec import Struct

from merlin_site import units
from merlin_site.results.archive import Observation
from merlin_site.results.records import GRADED, Judged, ResultHead, judged_alike
from merlin_site.scores.setups import Change, SetUp, TestKey, changes_text, distinct_setups
from merlin_site.scores.statistics import sign_test

SIGNIFICANCE = 0.01
_FEWEST_DIFFERING = 8
"""With fewer tests that differ, the sign test cannot reach that significance."""


class Share(Struct, frozen=True):
    """One suite's part in a regression."""

    tests: int
    before: float


class Regression(Struct, frozen=True, kw_only=True):
    provider: str
    worse: tuple[TestKey, ...]
    better: tuple[TestKey, ...]
    tests: int
    """How many tests both sides hold, in the same version. The two rates are over these."""
    p: float
    """Of the two-sided sign test, corrected for the number of earlier runs that were compared."""
    before: float
    after: float
    suites: dict[str, Share]
    earlier_run: str
    earlier: SetUp
    run: str
    """The newest run among the answers compared. As the provider's `baseline`, it accepts the fall."""
    setup: SetUp
    changes: tuple[Change, ...]
    """Empty if the set-up is the same."""

    @property
    def text(self) -> str:
        """As in "69 tests worse and 0 better than on Ollama 0.24"."""
        earlier = " and ".join(change.earlier for change in self.changes) or f"in run {self.earlier_run}"
        return f"{units.plural(len(self.worse), 'test')} worse and {len(self.better):,} better than {earlier}"

    @property
    def rates_text(self) -> str:
        return f"{units.percent(self.after)}, was {units.percent(self.before)}"

    @property
    def changes_text(self) -> str:
        return changes_text(self.changes) or "the set-up did not change"


class _Attempt(Struct, gc=False):
    """One run's graded repeats of one test."""

    result: ResultHead
    test: TestKey
    passes: tuple[bool, ...]
    judged: Judged | None


class _Pairs(NamedTuple):
    """Each test's newest attempt with an earlier one, by how the newest did."""

    worse: list[tuple[_Attempt, _Attempt]]
    better: list[tuple[_Attempt, _Attempt]]
    same: list[tuple[_Attempt, _Attempt]]

    @property
    def p(self) -> float:
        return sign_test(len(self.worse), len(self.better)) if len(self.worse) > len(self.better) else 1.0


def find_regression(
    observations: Iterable[Observation], is_current: Callable[[Observation], bool]
) -> Regression | None:
    """`observations` are one provider's, oldest first. `is_current` says whether a row's test can still be asked.

    There are two looks, and chance alone fails each at most half as often as SIGNIFICANCE, since the sign test is
    two-sided. The first is at the set-up before, or else the run before. The second is at every earlier run, with
    Bonferroni's correction, so that neither more runs nor more changes of set-up bury a fall.
    """
    tests = [attempts for attempts in _attempts(observations, is_current) if len(attempts) > 1]
    results = {id(attempt.result): attempt.result for attempts in tests for attempt in attempts}
    setups, positions = distinct_setups(reversed(results.values()))
    setup_of = dict(zip(reversed(results), positions, strict=True))
    before = []
    differing = defaultdict(list)
    for *earlier, newest in tests:
        others = (
            attempt for attempt in reversed(earlier) if setup_of[id(attempt.result)] != setup_of[id(newest.result)]
        )
        before.append((next(others, earlier[-1]) if len(setups) > 1 else earlier[-1], newest))
        for attempt in earlier:
            if attempt.passes != newest.passes:
                differing[attempt.result.run].append((attempt, newest))
    first = _sorted(before)
    if first.p < SIGNIFICANCE:
        return _regression(first, first.p)
    # Runs that differ from the newest on the very same tests are one comparison, and the latest stands for them.
    looks = {_outcome(pairs): pairs for pairs in (_sorted(differing[run]) for run in sorted(differing))}
    telling = [pairs for pairs in looks.values() if len(pairs.worse) + len(pairs.better) >= _FEWEST_DIFFERING]
    worst = min(reversed(telling), key=lambda pairs: pairs.p, default=None)
    if worst and (p := worst.p * len(telling)) < SIGNIFICANCE:
        run = worst.worse[0][0].result.run
        return _regression(_sorted((old, new) for *olds, new in tests for old in olds if old.result.run == run), p)
    return None


def _attempts(observations: Iterable[Observation], is_current: Callable[[Observation], bool]) -> list[list[_Attempt]]:
    """For each test, the attempts at the version that was answered last, oldest first, whichever suite held it."""
    versions: dict[tuple[str, str], list[_Attempt]] = defaultdict(list)
    newest: dict[TestKey, Observation] = {}
    for seen in observations:
        row, result = seen.row, seen.result
        if row.status in GRADED:
            attempts, test = versions[row.name, row.hash], (result.suite, row.name)
            newest[test] = seen
            if attempts and attempts[-1].result.run == result.run:
                if attempts[-1].test == test:
                    attempts[-1].passes += (row.status == "pass",)
                    attempts[-1].judged = attempts[-1].judged or row.judged
            else:
                attempts.append(_Attempt(result, test, (row.status == "pass",), row.judged))
    current = {(seen.row.name, seen.row.hash) for seen in newest.values() if is_current(seen)}
    return [attempts for version, attempts in versions.items() if version in current]


def _sorted(pairs: Iterable[tuple[_Attempt, _Attempt]]) -> _Pairs:
    """Both sides are judged on the same number of repeats, since the sign would otherwise be biased."""
    found = _Pairs([], [], [])
    for pair in pairs:
        if not judged_alike(pair[0].judged, pair[1].judged):
            continue  # A stricter judge is no fall in the model.
        old, new = pair[0].passes, pair[1].passes
        lead = 0 if old == new else sum(new[: len(old)]) - sum(old[: len(new)])
        (found.worse if lead < 0 else found.better if lead > 0 else found.same).append(pair)
    return found


def _outcome(pairs: _Pairs) -> tuple[tuple[TestKey, ...], tuple[TestKey, ...]]:
    return tuple(sorted(new.test for _, new in pairs.worse)), tuple(sorted(new.test for _, new in pairs.better))


def _regression(pairs: _Pairs, p: float) -> Regression:
    """It names the two runs between which most of the tests got worse."""
    every = [*pairs.worse, *pairs.better, *pairs.same]
    ((runs, _),) = Counter((old.result.run, new.result.run) for old, new in pairs.worse).most_common(1)
    old, new = next((old.result, new.result) for old, new in pairs.worse if (old.result.run, new.result.run) == runs)
    worse, better = _outcome(pairs)
    before = defaultdict(list)
    for attempt, newest in every:
        before[newest.test[0]].append(fmean(attempt.passes))
    return Regression(
        provider=new.provider,
        worse=worse,
        better=better,
        tests=len(every),
        p=p,
        before=fmean(fmean(attempt.passes) for attempt, _ in every),
        after=fmean(fmean(attempt.passes) for _, attempt in every),
        suites={suite: Share(len(rates), fmean(rates)) for suite, rates in sorted(before.items())},
        earlier_run=old.run,
        earlier=SetUp.of(old),
        run=max((attempt.result for _, attempt in every), key=lambda result: result.started_at).run,
        setup=SetUp.of(new),
        changes=SetUp.of(new).changes_since(SetUp.of(old)),
    )
