"""Finds a run to resume, and which of its work is left."""

import shlex
from pathlib import Path

from merlin_site.errors import UserError, suggest
from merlin_site.results.archive import Archive
from merlin_site.results.layout import PLAN_FILE
from merlin_site.results.plans import Plan
from merlin_site.results.status import Item, left_in
from merlin_site.runner.selection import Selectors, check_tests
from merlin_site.system.files import shown


def find_run(archive: Archive, run: str, selectors: Selectors, *, speed: bool = False) -> Plan | None:
    """The run of that name or folder. With no name, the newest benchmark, or `speed` run, with selected work left."""
    plans = {path.partition("/")[0]: path for path in archive.paths if path.endswith(f"/{PLAN_FILE}")}
    if not run:
        entries = [entry for entry in archive.index(plans.values()) if bool(entry.contexts) == speed]
        newest_first = (archive.read(entry.path, Plan) for entry in reversed(entries))
        return next((plan for plan in newest_first if work_left(archive, plan, selectors)), None)
    if (name := Path(run).name) not in plans:
        raise UserError(f'{shown(archive.root)}: no run "{name}"; {suggest(name, list(plans)[-5:])}')
    plan = archive.read(plans[name], Plan)
    if plan.challenger:
        command = shlex.join(["merlin", "trial", plan.challenger, "--resume"])
        raise UserError(f"{plan.run} is a trial; continue it with: {command}")
    if speed and not plan.contexts:
        raise UserError(f"{plan.run} is not a speed run; continue it with: merlin bench --resume {plan.run}")
    for noun, wanted, known in (
        ("provider", selectors.providers, plan.providers),
        ("suite", selectors.suites, plan.suites),
    ):
        for unknown in set(wanted) - set(known):
            raise UserError(f'{plan.run}: the plan has no {noun} "{unknown}"; {suggest(unknown, known)}')
    check_tests(selectors, (provider.work for provider in plan.providers.values()))
    return plan


def work_left(archive: Archive, plan: Plan, selectors: Selectors) -> dict[str, list[Item]]:
    left = left_in(archive, plan)
    chosen = {name: [item for item in items if selectors.wants(name, *item[:2])] for name, items in left.items()}
    return {name: items for name, items in chosen.items() if items}
