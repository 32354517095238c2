"""The advice in a post: what `merlin roster` says today or, once that has been overtaken, what it said then."""

from collections.abc import Collection, Sequence
from datetime import datetime

import msgspec
from markupsafe import Markup

from merlin_site.decisions.history import History
from merlin_site.decisions.past import PastHistory
from merlin_site.decisions.trials import Trial
from merlin_site.reports.roster import morning
from merlin_site.reports.templating import render
from merlin_site.results.plans import Plan
from merlin_site.site.labels import Labels

MAX_FILES = 20_000
"""Read again for the posts of one kind. Each post's advice rests on every file up to then, so the work is quadratic."""


class Adviser:
    """Ask it about the newest posts first, so that only the oldest go without."""

    def __init__(self, history: History, labels: Labels) -> None:
        self._history, self._labels, self._files_left = history, labels, MAX_FILES

    def after_campaign(self, plan: Plan, until: datetime) -> Markup:
        """Today's advice stands for the roles whose newest evidence is this run."""
        standing = []
        for advice in self._history.advice():
            results = (entry for entry in reversed(self._history.entries) if entry.kind == "result")
            newest = next((entry for entry in results if entry.suite in advice.suites), None)
            if newest and newest.run == plan.run and all(t.ended_at < newest.started_at for t in advice.trials):
                standing.append(advice.role)
        if standing:
            return self._section(self._history, standing)
        return self._past(plan, until, list(plan.roster), list(plan.suites))

    def after_trials(self, plan: Plan, until: datetime, trials: Sequence[Trial]) -> Markup:
        """Today's advice stands while one of these is the newest trial for its role, and still counts."""
        held = {(trial.run, trial.role) for trial in trials}
        newest = (ladder.trials[0] for ladder in self._history.ladders().values() if ladder.trials)
        roles = sorted({trial.role for trial in trials if trial.role})
        if any((trial.run, trial.role) in held and not trial.outdated for trial in newest):
            return self._section(self._history, roles)
        return self._past(plan, until, roles, sorted({suite for trial in trials for suite in trial.terms.suites}))

    def _past(self, plan: Plan, until: datetime, roles: list[str], suites: list[str]) -> Markup:
        """For those of the `roles` that rest on any of the `suites`."""
        today = self._history
        bearing = {name for name, role in plan.roster.items() if not set(role.suites or suites).isdisjoint(suites)}
        roles = [name for name in roles if name in bearing]
        entries = [entry for entry in today.archive.entries if entry.started_at <= until] if roles else []
        self._files_left -= len(entries)
        if not roles or self._files_left < 0:
            return Markup()

        def derive() -> bytes:
            past = PastHistory(today, plan.run, until)
            borne_on = [a.role for a in past.advice() if a.role in roles and not set(a.suites).isdisjoint(suites)]
            return self._section(past, borne_on).encode() if borne_on else b""

        basis = msgspec.json.encode([until, suites, sorted(today.gone), ascii(today.config)])
        return Markup(
            today.archive.remembered(f"advice on {roles!a} after {plan.run!a}", entries, basis, derive).decode()
        )

    def _section(self, history: History, roles: Collection[str]) -> Markup:
        """Past advice has no commands, so that nobody follows one that has been overtaken."""
        answer = morning(history, roles, self._labels.within)
        return Markup(render("blog/morning.md.j2", morning=answer, is_past=history is not self._history))
