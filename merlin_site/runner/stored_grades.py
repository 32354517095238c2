"""Brings stored answers up to today's checks and judges, before or after a run asks for more."""

from collections.abc import Callable, Iterable, Mapping

from merlin_site.grading.regrade import prepare
from merlin_site.results.archive import Archive, Observation
from merlin_site.runner.judges import Panel
from merlin_site.runner.session import Session
from merlin_site.suites.records import Suite, Test
from merlin_site.text import units
from merlin_site.text.terminal import note


def regrade_stored(session: Session, suites: Mapping[str, Suite], providers: Iterable[str]) -> None:
    archive = Archive(session.config.results_dir)
    done = prepare(session.config, archive, suites, session.grader, providers=tuple(providers))
    done.store_in(archive)
    if done.changes:
        note(f"Regraded {units.plural(len(done.changes), 'stored answer')} with today's checks.")


def judge_stored(session: Session, suites: Mapping[str, Suite], wanted: Callable[[Observation], bool]) -> bool:
    """Judges the `wanted` rows that lack today's verdict, and stores the grades. False if a judge was not heard."""
    if not (suites := {name: suite for name, suite in suites.items() if any(test.judges for test in suite.tests)}):
        return True

    def is_due(seen: Observation, test: Test) -> bool:
        return bool(test.judges) and wanted(seen)

    archive = Archive(session.config.results_dir)
    with Panel(session) as panel:
        done = prepare(session.config, archive, suites, session.grader, judges=panel, only=is_due)
        done.store_in(archive)
    for remark in done.remarks:
        note(remark)
    return not done.kept
