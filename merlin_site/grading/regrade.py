"""Applies today's checks to stored replies, and adds the new verdicts to the archive."""

import os
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import groupby

from msgspec import Struct
from msgspec.structs import replace

from merlin_site.config.settings import Config
from merlin_site.grading.grader import Grader
from merlin_site.grading.judge_cases import Judges, refuse_unusable_judges
from merlin_site.grading.judged_rows import Rulings
from merlin_site.grading.row_grades import GradingError, grade_of
from merlin_site.results.archive import Archive, Observation
from merlin_site.results.origin import this_tool
from merlin_site.results.records import ANSWERED, Regrade, RegradedRow, Row, Status, now
from merlin_site.results.storing import store
from merlin_site.suites.loading import load_suite
from merlin_site.suites.records import Suite, Test
from merlin_site.text.terminal import printable
from merlin_site.text.units import plural


class GradeChange(Struct, frozen=True, kw_only=True):
    """A row whose status or score is now different."""

    run: str
    provider: str
    suite: str
    test: str
    repeat: int
    old_status: Status
    old_score: float
    old_points: float
    status: Status
    score: float
    points: float
    reason: str
    """Of the first check that now fails, or else of the judge."""


class Kept(Struct, frozen=True, kw_only=True):
    """A test whose rows keep their old verdicts, because today's checks could not be applied."""

    provider: str
    suite: str
    test: str
    reason: str


class Regrading(Struct, frozen=True, kw_only=True):
    records: list[Regrade]
    changes: list[GradeChange]
    kept: list[Kept]
    reworded: int
    """Rows whose test asks something else today, and so must be asked again."""
    unjudged: list[Kept] = []
    """The rows that a judge was asked about, and that are `ungraded` all the same."""
    remarks: list[str] = []
    """What a reader of the judges' verdicts should know."""

    def store_in(self, archive: Archive) -> None:
        """Open the archive again to see the new verdicts."""
        for record in self.records:
            store(archive.root, record)


class _Outcome(Struct, frozen=True):
    seen: Observation
    new: RegradedRow
    is_news: bool
    private: bool


def prepare(
    config: Config,
    archive: Archive,
    suites: Mapping[str, Suite],
    grader: Grader,
    *,
    providers: Collection[str] = (),
    everything: bool = False,
    judges: Judges | None = None,
    only: Callable[[Observation, Test], bool] = lambda seen, test: True,
) -> Regrading:
    """Grades the rows that are ungraded or whose checks or judge changed, or `everything`, and writes nothing."""
    entries = [e for e in archive.entries if e.suite in suites and (not providers or e.provider in providers)]
    observations = archive.observations(entries)
    tests = _tests_of(observations, suites)
    known = [(s, tests[key]) for s in observations if (key := (s.result.suite, s.row.name)) in tests]
    if judges:
        refuse_unusable_judges(config, suites.values())
    rulings = Rulings(judges, afresh=everything)
    current = [(seen, test) for seen, test in known if seen.row.ask_hash == test.ask_hash]
    due = [
        (seen, test)
        for seen, test in current
        if only(seen, test)
        if everything
        or seen.row.hash != test.hash
        or seen.row.status == "ungraded"
        or rulings.are_outdated(seen.row, test)
    ]
    if judges:
        judged = [(seen, test) for seen, test in due if test.judges and not seen.text_is_elsewhere]
        rows = archive.rows((seen for seen, _ in judged), private_text=True)
        rulings.hear(zip(rows, (test for _, test in judged), strict=True))
    outcomes = list(_outcomes(archive, due, grader, rulings))
    # All of a provider's rows of a test move to the new hash, or none: the few that moved would be pooled alone.
    kept = {(o.provider, o.suite, o.test): o for o in outcomes if isinstance(o, Kept)}
    graded = [o for o in outcomes if isinstance(o, _Outcome) and (o.seen.key not in kept or _is_first_verdict(o))]
    moved = [outcome for outcome in graded if outcome.is_news]
    return Regrading(
        records=_records(config, moved),
        changes=[_change(outcome) for outcome in moved if _differs(outcome)],
        kept=list(kept.values()),
        reworded=sum(seen.row.ask_hash != test.ask_hash for seen, test in known),
        unjudged=[_kept(o.seen, v.summary, o.private) for o in graded for v in o.new.checks if v.passed is None],
        remarks=_remarks(moved, sum(rulings.are_outdated(s.row, test) for s, test in current if not only(s, test))),
    )


def _remarks(outcomes: list[_Outcome], outdated: int) -> list[str]:
    own = dict.fromkeys(o.seen.result.provider for o in outcomes if o.new.judged and o.new.judged.by_itself)
    remarks = [f"{name} was judged by its own model, which may favour its own replies." for name in own]
    if outdated:
        earlier = f"Another set-up of the judge graded {plural(outdated, 'earlier answer')}"
        remarks.append(f"{earlier}. To judge all alike: merlin regrade --judge")
    return remarks


def _tests_of(observations: list[Observation], suites: Mapping[str, Suite]) -> dict[tuple[str, str], Test]:
    """A generator is run only for stored rows that its suite has not made yet, as when a trial went past `count`."""
    tests = {(name, test.name): test for name, suite in suites.items() for test in suite.tests}
    for name, suite in suites.items():
        stored = {seen.row.name for seen in observations if seen.result.suite == name}
        unmade = stored - {test.name for test in suite.tests if test.all_checks}
        if unmade and any(test.generator for test in suite.tests):
            made = load_suite(suite.path, generate=True, further=unmade, root=suite.root).tests
            tests |= {(name, test.name): test for test in made if test.generator}
    return tests


def _outcomes(
    archive: Archive, due: list[tuple[Observation, Test]], grader: Grader, rulings: Rulings
) -> Iterator[_Outcome | Kept]:
    """File by file, so that only one file's transcripts are in memory."""
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for _, group in groupby(due, key=lambda pair: pair[0].path):
            observations, tests = zip(*group, strict=True)
            rows = archive.rows(observations, private_text=True)
            yield from pool.map(partial(_outcome, grader, rulings), observations, rows, tests)


def _outcome(grader: Grader, rulings: Rulings, seen: Observation, row: Row, test: Test) -> _Outcome | Kept:
    private = test.private or seen.result.private
    if row.status in ANSWERED and seen.text_is_elsewhere:
        return _kept(seen, f"Its text is private, and not on this machine; regrade it on {seen.result.machine.name}.")
    if not test.all_checks:
        return _kept(seen, "Its dataset is not downloaded; name the suite with --suite.")
    if row.status in ANSWERED and not row.transcript:
        return _kept(seen, "The result holds no transcript.")
    try:
        new = grade_of(rulings.grader_for(grader, row, test), test, row, seen.result.model)
    except GradingError as error:
        return _kept(seen, str(error), private)
    # That a judge could not decide is a finding, and is stored.
    unrun = next((verdict for verdict in new.checks if verdict.passed is None and not verdict.judge), None)
    regraded = replace(new.applied_to(seen.row), failed_checks=seen.row.failed_checks)  # They follow from the checks.
    is_news = regraded != seen.row or bool(row.checks and row.checks != new.checks)
    return _kept(seen, unrun.reason, private) if unrun else _Outcome(seen, new, is_news, private)


def _kept(seen: Observation, reason: str, private: bool = False) -> Kept:
    reason = printable(reason, private=private)
    return Kept(provider=seen.result.provider, suite=seen.result.suite, test=seen.row.name, reason=reason)


def _is_first_verdict(outcome: _Outcome) -> bool:
    """A judge's verdict that moves no row to another hash is worth storing, whatever became of the test's others."""
    return outcome.seen.row.awaits_judge and outcome.seen.row.hash == outcome.new.hash


def _differs(outcome: _Outcome) -> bool:
    return (outcome.seen.row.status, outcome.seen.row.score) != (outcome.new.status, outcome.new.score)


def _change(outcome: _Outcome) -> GradeChange:
    result, old, new = outcome.seen.result, outcome.seen.row, outcome.new
    telling = [v for v in new.checks if not v.passed] or [v for v in new.checks if v.judge]
    return GradeChange(
        run=result.run,
        provider=result.provider,
        suite=result.suite,
        test=new.name,
        repeat=new.repeat,
        old_status=old.status,
        old_score=old.score,
        old_points=old.points,
        status=new.status,
        score=new.score,
        points=new.points,
        reason=printable(telling[0].summary, private=outcome.private) if telling else "",
    )


def _records(config: Config, outcomes: list[_Outcome]) -> list[Regrade]:
    by_file = defaultdict(list)
    for outcome in outcomes:
        by_file[outcome.seen.path].append(outcome)
    if not by_file:
        return []
    tool, regraded_at = this_tool(config.root), now()
    return [
        Regrade(
            run=(result := group[0].seen.result).run,
            started_at=result.started_at,
            provider=result.provider,
            suite=result.suite,
            original=path,
            regraded_at=regraded_at,
            tool=tool,
            private=group[0].private,
            tests=tuple(outcome.new for outcome in group),
        )
        for path, group in by_file.items()
    ]
