"""The project as it stood when a run ended, for the advice that `merlin roster` gave then."""

from copy import copy
from datetime import datetime
from functools import cached_property

from msgspec.structs import asdict, replace

from merlin_site.config.settings import Provider, Role, Team
from merlin_site.decisions.history import History
from merlin_site.decisions.trials import trial_answers
from merlin_site.results.archive import Archive, Entry
from merlin_site.results.plans import SuiteOutline, TestOutline
from merlin_site.results.records import Regrade
from merlin_site.results.status import ABANDONED_AFTER
from merlin_site.scores.answers import ended
from merlin_site.scores.setups import reconfigured


class PastHistory(History):
    """The files up to `until`, against the roles and the team that the run's plan stores."""

    _era = " in the past"

    def __init__(self, today: History, run: str, until: datetime) -> None:
        archive = copy(today.archive)
        archive.entries = _files_by(archive, until)
        (self._plan,) = archive.plans(today.with_trials().files_of(run))
        roster = {name: Role(**asdict(role)) for name, role in self._plan.roster.items()}
        config = replace(today.config, roster=roster, team=Team(**asdict(self._plan.team)))
        super().__init__(config, archive, {}, hidden=today.hidden, now=today.now)
        tables = {name: table for name, table in config.providers.items() if self._was_so(name, table)}
        self.config = replace(config, providers=tables)
        asked_since = {entry.suite for entry in today.archive.entries if entry.started_at >= self._plan.started_at}
        self.gone = today.gone.difference(asked_since, *(role.suites for role in roster.values()))

    @cached_property
    def outlines(self) -> dict[str, SuiteOutline]:
        """As last planned. A trial's plan outlines no suite, so its rows show which version of each test was asked."""
        planned, asked = super().outlines, trial_answers(self, self._plan).values()
        outlines = {}
        for suite in {*planned, *(suite for role in self.config.roster.values() for suite in role.suites)}:
            rows = (seen.row for seen in asked if seen.result.suite == suite)
            tests = {r.name: TestOutline(name=r.name, points=r.points, ask_hash=r.ask_hash, hash=r.hash) for r in rows}
            known = planned.get(suite) or SuiteOutline(tests=tuple(tests.values()))
            outlines[suite] = replace(known, tests=tuple(tests.get(test.name, test) for test in known.tests))
        return outlines

    def _was_so(self, name: str, table: Provider) -> bool:
        """Whether today's table of a provider can stand for the one that it had then."""
        if table.baseline and not any(table.baseline.endswith(entry.run) for entry in self.entries):
            return False
        setup = self.with_trials().setup(name)
        return not setup or (setup.model.requested == table.model and not reconfigured(setup.settings, table))


def _files_by(archive: Archive, until: datetime) -> list[Entry]:
    """Those that were whole by then, and the first grades of the newest, which a judge gives after the last answer."""
    begun = [entry for entry in archive.entries if entry.started_at <= until]
    recent = archive.observations(e for e in begun if e.kind == "result" and e.started_at > until - ABANDONED_AFTER)
    unfinished = {seen.path for seen in recent if ended(seen) > until}
    ungraded = {seen.path for seen in recent if seen.row.status == "ungraded"}

    def was_there(entry: Entry) -> bool:
        if entry.kind != "regrade":
            return entry.path not in unfinished
        regrade = archive.read(entry.path, Regrade)
        return regrade.regraded_at <= until or regrade.original in ungraded

    return list(filter(was_there, begun))
