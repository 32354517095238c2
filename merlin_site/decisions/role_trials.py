"""Whether each stored trial still speaks for its role as it is today, and the ladder that those trials make."""

from collections.abc import Mapping
from functools import cache

from msgspec.structs import replace

from merlin_site.config.settings import Config
from merlin_site.decisions.ladder import Ladder, Reviewed, climb
from merlin_site.decisions.trials import Findings, Trial, findings_of
from merlin_site.results.plans import Plan, PlannedProvider, PlannedRole, SuiteOutline
from merlin_site.scores.answers import AnswerLog
from merlin_site.scores.setups import SetUp, changes_text, reconfigured

Seats = list[tuple[str | None, PlannedRole]]
"""What a challenger can be tried for: a role's name, if it has one, and its terms."""


def ladders(
    log: AnswerLog,
    config: Config,
    outlines: Mapping[str, SuiteOutline],
    seats: Seats,
    today: Mapping[str, SetUp] | None = None,
) -> dict[str | None, Ladder]:
    """By role. `today` holds the set-ups that servers have just reported, which the archive may not know yet."""
    hashes = {(name, test.name): test.hash for name, suite in outlines.items() for test in suite.tests}
    newest = cache(lambda name: (today or {}).get(name) or log.with_trials().setup(name))
    terms = dict(seats)
    reviewed: dict[str | None, list[Reviewed]] = {role: [] for role in terms}

    def changed_setup(name: str, plan: Plan, found: Findings) -> str | None:
        if change := _reconfigured(config, plan, name):
            return change
        setup = newest(name) if name in found.setups else None
        changes = setup.changes_since(found.setups[name]) if setup else ()
        return f"{name}'s {changes_text(changes)}" if changes else None

    for plan in log.trial_plans:
        found = findings_of(log, plan)
        for trial in found.trials:
            if trial.role in terms and trial.has_begun:
                other_role, limits = _other_role(trial, terms[trial.role]), _changed_limits(trial, terms[trial.role])
                ours, theirs = (changed_setup(name, plan, found) for name in (trial.challenger, trial.against))
                tests = _changed_tests(trial, found, hashes)
                trial = replace(trial, outdated=other_role or limits or ours or theirs or tests)
                counts = not (other_role or theirs or tests)
                reviewed[trial.role].append(Reviewed(trial, counts, same_challenger=not ours))
    return {role: climb(role, terms[role].provider, trials) for role, trials in reviewed.items()}


def tried_models(log: AnswerLog, config: Config) -> dict[str, PlannedProvider]:
    """Each challenger as its newest trial found it, unless it has been set up otherwise since."""
    newest = {plan.challenger: plan for plan in log.trial_plans if plan.contests}
    return {name: plan.providers[name] for name, plan in newest.items() if not _reconfigured(config, plan, name)}


def _other_role(trial: Trial, terms: PlannedRole) -> str | None:
    if trial.challenger == terms.provider:
        return f"{trial.challenger} has since taken the role"
    if terms.suites and set(terms.suites) != set(trial.terms.suites):
        return "the role has other suites"
    return None


def _changed_limits(trial: Trial, terms: PlannedRole) -> str | None:
    is_changed = replace(terms, provider=trial.terms.provider, suites=trial.terms.suites) != trial.terms
    return "the role's limits have changed" if is_changed else None


def _reconfigured(config: Config, plan: Plan, name: str) -> str | None:
    planned, provider = plan.providers[name], config.providers.get(name)
    if provider and provider.model != planned.model.requested:
        return f"{name} now names another model"
    changes = reconfigured(planned.settings, provider) if provider else ()
    return f"{name}'s {changes_text(changes)}" if changes else None


def _changed_tests(trial: Trial, found: Findings, hashes: Mapping[tuple[str, str], str]) -> str | None:
    """Only the tests that `bench` asks are listed, but a change in a generator changes those too."""
    asked = (test for name in (trial.challenger, trial.against) for test in found.hashes.get(name, ()))
    is_changed = any(hashes.get((suite, name), old) != old for suite, name, old in asked if suite in trial.terms.suites)
    return "its tests have changed" if is_changed else None
