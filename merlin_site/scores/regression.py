"""Whether a provider's newest answers are worse, test by test, than its earlier ones."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from statistics import fmean

from msgspec import Struct

from merlin_site.results.archive import Observation
from merlin_site.scores.outages import excused_rows
from merlin_site.scores.pairing import Copies, Side, Tally, tally
from merlin_site.scores.setups import SetUp, SetUpChange, TestKey, changes_text, distinct_setups
from merlin_site.scores.statistics import sign_test
from merlin_site.text import units

SIGNIFICANCE = 0.01
_FEWEST_DIFFERING = 8
"""With fewer tests that differ, the sign test cannot reach that significance."""
IsCurrent = Callable[[Observation], bool]
"""Says whether a row's test can still be asked."""


class Share(Struct, frozen=True):
    """One suite's part in a regression."""

    tests: int
    before: float
    after: float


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
    changes: tuple[SetUpChange, ...]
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


def find_regression(
    observations: Sequence[Observation], is_current: IsCurrent, *, at_worst: bool = False
) -> Regression | None:
    """`observations` are one provider's, oldest first.

    With `at_worst`, it looks only for a fall that errors or an outage could hide: a test that had no grade when it
    was last asked is taken as failed.

    There are two looks, and chance alone fails each at most half as often as SIGNIFICANCE, since the sign test is
    two-sided. The first is at the set-up before, or else the run before. The second is at every earlier run, with
    Bonferroni's correction, so that neither more runs nor more changes of set-up bury a fall.
    """
    excused = excused_rows(observations)
    if at_worst:
        if not excused:
            return None
        last_run = {(seen.result.suite, seen.row.name): seen.result.run for seen in observations}
        excused -= {id(seen) for seen in observations if seen.result.run == last_run[seen.result.suite, seen.row.name]}
    tests = [list(map(Side.of, runs)) for runs in _attempts(observations, excused, is_current)]
    results = {id(side.last.result): side.last.result for runs in tests for side in runs}
    setups, positions = distinct_setups(reversed(results.values()))
    setup_of = dict(zip(reversed(results), positions, strict=True))
    before = []
    differing = defaultdict(list)
    for *earlier, newest in tests:
        today = setup_of[id(newest.last.result)]
        others = (side for side in reversed(earlier) if setup_of[id(side.last.result)] != today)
        before.append((newest, next(others, earlier[-1]) if len(setups) > 1 else earlier[-1]))
        for side in earlier:
            if side.passes != newest.passes:
                differing[_run(side)].append((newest, side))
    first = tally(before)
    if _p(first) < SIGNIFICANCE:
        return _regression(first, _p(first))
    # Runs that differ from the newest on the very same tests are one comparison, and the latest stands for them.
    tallies = map(tally, sorted(differing.values(), key=lambda sides: min(earlier.last.at for _, earlier in sides)))
    looks = {(_keys(look.lost), _keys(look.won)): look for look in tallies}
    telling = [look for look in looks.values() if len(look.lost) + len(look.won) >= _FEWEST_DIFFERING]
    worst = min(reversed(telling), key=_p, default=None)
    if worst and (p := _p(worst) * len(telling)) < SIGNIFICANCE:
        run = _run(worst.lost[0][0].theirs)
        return _regression(tally((new, old) for *olds, new in tests for old in olds if _run(old) == run), p)
    return None


def _attempts(rows: Iterable[Observation], excused: set[int], is_current: IsCurrent) -> list[list[list[Observation]]]:
    """For each test that was answered in two runs, each run's answers to its last version, whichever suite held it."""
    versions: dict[tuple[str, str], list[list[Observation]]] = defaultdict(list)
    newest: dict[TestKey, Observation] = {}
    for seen in rows:
        if id(seen) in excused:
            continue
        row, result = seen.row, seen.result
        newest[result.suite, row.name] = seen
        runs = versions[row.name, row.hash]
        if not runs or runs[-1][0].result.run != result.run:
            runs.append([seen])
        elif runs[-1][0].result.suite == result.suite:
            runs[-1].append(seen)
    current = {(seen.row.name, seen.row.hash) for seen in newest.values() if is_current(seen)}
    return [runs for version, runs in versions.items() if version in current and len(runs) > 1]


def newest_changes(observations: Sequence[Observation], is_current: IsCurrent) -> Tally:
    """Each test's newest run against the one before it, whatever their set-ups."""
    tests = _attempts(observations, excused_rows(observations), is_current)
    return tally((Side.of(runs[-1]), Side.of(runs[-2])) for runs in tests)


def _run(side: Side) -> str:
    return side.last.result.run


def _p(look: Tally) -> float:
    return sign_test(len(look.lost), len(look.won)) if len(look.lost) > len(look.won) else 1.0


def _keys(questions: Iterable[Copies]) -> tuple[TestKey, ...]:
    return tuple(sorted(copies[0].ours.key for copies in questions))


def _regression(look: Tally, p: float) -> Regression:
    """It names the two runs between which most of the tests got worse."""
    worse = [copies[0] for copies in look.lost]
    ((runs, _),) = Counter((_run(found.theirs), _run(found.ours)) for found in worse).most_common(1)
    typical = next(found for found in worse if (_run(found.theirs), _run(found.ours)) == runs)
    old, new = typical.theirs.last.result, typical.ours.last.result
    before, after = defaultdict(list), defaultdict(list)
    for copies in look.paired:
        suite = copies[0].ours.key[0]
        before[suite].append(fmean(found.theirs.rate for found in copies))
        after[suite].append(fmean(found.ours.rate for found in copies))
    newest = max((found.ours.last for copies in look.paired for found in copies), key=lambda seen: seen.at)
    return Regression(
        provider=new.provider,
        worse=_keys(look.lost),
        better=_keys(look.won),
        tests=len(look.paired),
        p=p,
        before=fmean(rate for rates in before.values() for rate in rates),
        after=fmean(rate for rates in after.values() for rate in rates),
        suites={suite: Share(len(rates), fmean(rates), fmean(after[suite])) for suite, rates in sorted(before.items())},
        earlier_run=old.run,
        earlier=SetUp.of(old),
        run=newest.result.run,
        setup=SetUp.of(new),
        changes=SetUp.of(new).changes_since(SetUp.of(old)),
    )
