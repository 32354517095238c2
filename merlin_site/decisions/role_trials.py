"""Each role's newest trials, and whether they still speak for the role as it is today."""

from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from merlin_site.config.settings import Config, Role
from merlin_site.decisions.trials import Trial, trial_answers, trials_of
from merlin_site.results.archive import Observation
from merlin_site.results.records import Plan, PlannedProvider, PlannedRole, SuiteOutline
from merlin_site.scores.answers import AnswerLog
from merlin_site.scores.setups import SetUp, changes_text, reconfigured


def role_trials(log: AnswerLog, config: Config, outlines: Mapping[str, SuiteOutline]) -> dict[str, list[Trial]]:
    """By role, newest first. Of several trials between the same two models, only the newest is given."""
    found: dict[str, dict[tuple[str, str], Trial]] = {name: {} for name in config.roster}
    hashes = {(name, test.name): test.hash for name, suite in outlines.items() for test in suite.tests}
    for plan in reversed(log.trial_plans):
        for trial in trials_of(log, plan):
            pair = (trial.challenger, trial.incumbent)
            if trial.role in found and trial.has_begun and pair not in found[trial.role]:
                rows = [seen for key, seen in trial_answers(log, plan).items() if key[0] in pair]
                outdated = (
                    _changed_role(trial, config.roster[trial.role])
                    or _changed_setup(log, config, plan, pair, rows)
                    or _changed_tests(trial, rows, hashes)
                )
                found[trial.role][pair] = replace(trial, outdated=outdated)
    return {name: list(trials.values()) for name, trials in found.items()}


def tried_models(log: AnswerLog, config: Config) -> dict[str, PlannedProvider]:
    """Each challenger as its newest trial found it, unless it has been set up otherwise since."""
    newest = {plan.challenger: plan for plan in log.trial_plans}
    unchanged = (name for name, plan in newest.items() if not _changed_setup(log, config, plan, [name], []))
    return {name: newest[name].providers[name] for name in unchanged}


def _changed_role(trial: Trial, role: Role) -> str | None:
    if trial.challenger == role.provider:
        return f"{trial.challenger} has since taken the role"
    if trial.incumbent != role.provider:
        return f"{trial.incumbent} does not hold the role"
    if role.suites and set(role.suites) != set(trial.terms.suites):
        return "the role has other suites"
    if replace(PlannedRole.of(role), suites=trial.terms.suites) != trial.terms:
        return "the role's limits have changed"
    return None


def _changed_setup(
    log: AnswerLog, config: Config, plan: Plan, names: Iterable[str], rows: list[Observation]
) -> str | None:
    for name in names:
        planned, provider = plan.providers[name], config.providers.get(name)
        if provider and provider.model != planned.model.requested:
            return f"{name} now names another model"
        changes = reconfigured(planned.settings, provider) if provider else ()
        answered = next((seen.result for seen in reversed(rows) if seen.result.provider == name), None)
        if not changes and answered and (newest := log.with_trials().setup(name)):
            changes = newest.changes_since(SetUp.of(answered))
        if changes:
            return f"{name}'s {changes_text(changes)}"
    return None


def _changed_tests(trial: Trial, rows: list[Observation], hashes: Mapping[tuple[str, str], str]) -> str | None:
    """Only the tests that `bench` asks are listed, but a change in a generator changes those too."""
    own = (seen for seen in rows if seen.result.suite in trial.terms.suites)
    is_changed = any(hashes.get((seen.result.suite, seen.row.name), seen.row.hash) != seen.row.hash for seen in own)
    return "its tests have changed" if is_changed else None
