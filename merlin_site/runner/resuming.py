"""Finds a run to resume, and which of its work can still be done as planned."""

import shlex
from collections.abc import Mapping

from merlin_site.config import FILE, Config, Provider
from merlin_site.errors import UserError, suggest
from merlin_site.files import shown
from merlin_site.results.archive import Archive, Observation
from merlin_site.results.layout import PLAN_FILE
from merlin_site.results.records import Model, Plan, Settings
from merlin_site.results.status import Item, left_in
from merlin_site.runner.selection import Selectors, check_tests
from merlin_site.scores.setups import SetUp, changes_text
from merlin_site.suites.records import Test


def find_run(archive: Archive, run: str, selectors: Selectors) -> Plan | None:
    """The run of that name or folder. With no name, the newest that has selected work left, if any."""
    plans = {path.partition("/")[0]: path for path in archive.paths if path.endswith(f"/{PLAN_FILE}")}
    if not run:
        newest_first = (archive.read(entry.path, Plan) for entry in reversed(archive.index(plans.values())))
        return next((plan for plan in newest_first if not plan.contexts and work_left(archive, plan, selectors)), None)
    if (name := run_name(run)) not in plans:
        raise UserError(f'{shown(archive.root)}: no run "{name}"; {suggest(name, list(plans)[-5:])}')
    plan = archive.read(plans[name], Plan)
    if plan.challenger:
        command = shlex.join(["merlin", "trial", plan.challenger, "--resume"])
        raise UserError(f"{plan.run} is a trial; continue it with: {command}")
    for noun, wanted, known in (
        ("provider", selectors.providers, plan.providers),
        ("suite", selectors.suites, plan.suites),
    ):
        for unknown in set(wanted) - set(known):
            raise UserError(f'{plan.run}: the plan has no {noun} "{unknown}"; {suggest(unknown, known)}')
    check_tests(selectors, (provider.work for provider in plan.providers.values()))
    return plan


def run_name(run: str) -> str:
    return run.rstrip("/").rpartition("/")[2]


def work_left(archive: Archive, plan: Plan, selectors: Selectors) -> dict[str, list[Item]]:
    left = left_in(archive, plan)
    chosen = {name: [item for item in items if selectors.wants(name, *item[:2])] for name, items in left.items()}
    return {name: items for name, items in chosen.items() if items}


def planned_provider(config: Config, plan: Plan, name: str) -> Provider | None:
    """Today's configuration of it; a model that `--model` or `--installed` chose needs none."""
    planned = plan.providers[name]
    by_tag = planned.settings.type == "ollama" and planned.model.requested == name
    return config.providers.get(name) or (config.ollama_provider(name) if by_tag else None)


def gone(name: str) -> str:
    return f'"{name}" is no longer in {FILE}; put it back, or start a new run'


def model_change(
    plan: Plan, name: str, done: list[Observation], model: Model, settings: Settings, server: str | None = None
) -> str | None:
    used = [SetUp.of(seen.result) for seen in done if seen.result.provider == name]
    return setup_change(plan, name, used, SetUp(model, settings, server))


def setup_change(plan: Plan, name: str, used: list[SetUp], today: SetUp) -> str | None:
    """Why today's set-up may not fill this run, in which the provider has `used` others: one run never mixes two."""
    planned = plan.providers[name]
    as_planned = SetUp(planned.model, planned.settings)
    earlier = [as_planned if planned.model.confirmed else as_planned.assuming(today)]
    for setup in earlier + used[-1:]:
        if changes := today.changes_since(setup):
            return f"its set-up has changed since the run was planned ({changes_text(changes)}); start a new run"
    return None


def changed_tests(plan: Plan, tests: Mapping[tuple[str, str], Test]) -> set[tuple[str, str]]:
    planned = {(name, test.name): test.hash for name, suite in plan.suites.items() for test in suite.tests}
    return {key for key, planned_hash in planned.items() if key not in tests or tests[key].hash != planned_hash}
