"""What `bench`, `plan` and `demo` do, without their tables: plan or resume a run, and fill it."""

from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from merlin_site.config.settings import Config
from merlin_site.results.archive import Archive, Observation
from merlin_site.results.plans import Plan
from merlin_site.results.status import Item, outstanding, suites_of
from merlin_site.results.storing import store
from merlin_site.runner.job import Job, do_jobs
from merlin_site.runner.journal import seal_abandoned
from merlin_site.runner.planning import make_plan, tests_by_key
from merlin_site.runner.resuming import find_run, work_left
from merlin_site.runner.run import Run
from merlin_site.runner.selection import Selectors, runnable_suites, selection_for
from merlin_site.runner.session import Options, Session
from merlin_site.runner.stored_grades import judge_stored, regrade_stored
from merlin_site.scores.setups import SetUp, TestKey
from merlin_site.suites.catalog import suite_paths
from merlin_site.suites.records import Suite, Test
from merlin_site.text import units
from merlin_site.text.terminal import note


class Request(Struct, frozen=True, kw_only=True):
    """What the command line of `bench`, `plan` or `speed` asks for."""

    selectors: Selectors = Selectors()
    options: Options = Options()
    resume: str | None = None
    """A run's name, or "" for the newest that is unfinished."""
    contexts: tuple[int, ...] = ()
    """The sizes of a speed run."""
    dry_run: bool = False
    as_json: bool = False
    scratch: bool = False
    """An experiment: the configuration names the scratch archive, and the replies are printed."""
    full: bool = False
    """Those replies' prompts are printed whole."""

    def resume_command(self, run: str) -> str:
        return f"merlin bench {'--scratch ' if self.scratch else ''}--resume {run}"


class Pending(Struct, frozen=True):
    """Work that has not been asked. `run` is set if a stored plan holds it."""

    run: str | None
    work: dict[str, list[Item]]
    complete: bool = True
    """False if a provider could not be reached to tell whether it has stale work."""


def is_speed_run(config: Config, request: Request) -> bool:
    """Whether the request names a run of `merlin speed` to resume."""
    plan = find_run(Archive(config.results_dir), request.resume, request.selectors) if request.resume else None
    return bool(plan and plan.contexts)


def write_plan(config: Config, request: Request) -> Pending:
    """Stores a new plan without asking any of it. With `resume`, it only finds what a run still lacks."""
    if request.resume is not None:
        return _unfinished(Archive(config.results_dir), request)[1]
    selection = selection_for(config, request.selectors)
    with Session(config, request.options) as session:
        session.connect({name: selection.providers[name] for name in selection.work})
        plan = make_plan(session, request.selectors, selection)
    for name, reason in session.unavailable.items():
        note(f"{name} cannot run here yet: {reason}")
    if not plan.providers:
        return Pending(None, {})
    store(config.results_dir, plan)
    note(f"Planned. Run it with: merlin bench --resume {plan.run}")
    return Pending(plan.run, outstanding(plan, []))


def run_benchmark(config: Config, request: Request) -> Run | Pending:
    """The run, filled as far as it could be. After a dry run, or with nothing to ask, the work that is pending."""
    seal_abandoned(config.results_dir, Path(request.resume).name if request.resume else None)
    with Session(config, replace(request.options, pull=False) if request.dry_run else request.options) as session:
        return _start(session, request) if request.resume is None else _resume(session, request)


def _start(session: Session, request: Request) -> Run | Pending:
    selectors = request.selectors
    selection = selection_for(session.config, selectors)
    if selectors.stale or not request.dry_run:
        session.connect({name: selection.providers[name] for name in selection.work})
    if selectors.stale and not request.dry_run:
        regrade_stored(session, selection.suites, selection.work)
    plan = make_plan(session, selectors, selection)
    unchecked = {name: why for name, why in session.unavailable.items() if name not in plan.providers}
    for name, reason in unchecked.items():
        note(f"Cannot tell whether {name} has a new model: {reason}")
    if request.dry_run:
        return Pending(None, outstanding(plan, []))

    def wanted(seen: Observation) -> bool:
        result = seen.result
        selected = selection.work.get(result.provider, {}).get(result.suite, ())
        return result.run == plan.run or (selectors.stale and seen.row.name in selected)

    if not plan.providers:
        return Pending(None, {}, judge_stored(session, selection.suites, wanted) and not unchecked)
    run = Run(session, plan, is_new=True)
    with run.filling(request.resume_command(plan.run)):
        _ask(run, outstanding(plan, []), tests_by_key(selection.suites), [])
        run.complete &= judge_stored(session, selection.suites, wanted) and not unchecked
    if run.skipped or not run.complete:
        run.discard_if_empty()
    return run


def _resume(session: Session, request: Request) -> Run | Pending:
    config, archive = session.config, Archive(session.config.results_dir)
    plan, pending = _unfinished(archive, request)
    done = [] if request.dry_run else _rows_of(archive, plan)
    if waiting := [seen.result for seen in done if seen.row.awaits_grading]:
        regrade_stored(session, _remaining(config, (r.suite for r in waiting)), {r.provider for r in waiting})
    archive.report_faults()
    if request.dry_run:
        return pending
    if not plan or not pending.work:
        return replace(pending, complete=_judge_waiting(session, request, plan))
    planned = {test.name for suite in plan.suites.values() for test in suite.tests}
    tests = tests_by_key(_remaining(config, (item[0] for items in pending.work.values() for item in items), planned))
    run = Run(session, plan, is_new=False)
    with run.filling(request.resume_command(plan.run)):
        _ask(run, pending.work, tests, done)
        run.complete &= _judge_waiting(session, request, plan)
    return run


def _ask(run: Run, work: Mapping[str, list[Item]], tests: Mapping[TestKey, Test], done: list[Observation]) -> None:
    """Asks as much of `work` as can still be asked as it was planned. `done` holds the rows that the run has."""
    planned = {(name, test.name): test.hash for name, suite in run.plan.suites.items() for test in suite.tests}
    changed = {key for key, planned_hash in planned.items() if key not in tests or tests[key].hash != planned_hash}
    jobs = []
    for name, items in work.items():
        if lost := [item for item in items if item[:2] in changed]:
            which = units.listed(dict.fromkeys(f"{suite}/{test}" for suite, test, _ in lost), 5)
            run.skip(name, f'{which} changed since the run was planned; run "merlin bench --stale"', suites_of(lost))
        doable = [item for item in items if item[:2] not in changed]
        used = [SetUp.of(seen.result) for seen in done if seen.result.provider == name]
        if doable and run.admit(name, used, suites_of(doable)):
            jobs.append(Job(run, name, doable, tests))
    if jobs:
        count = sum(len(job.left) for job in jobs)
        note(f"Run {run.plan.run}: {units.plural(count, 'test')} on {units.plural(len(jobs), 'provider')}.")
        do_jobs(run, jobs)


def _judge_waiting(session: Session, request: Request, plan: Plan | None) -> bool:
    """Judges the selected replies that still wait for it, in this plan's run or else in any."""
    config = session.config

    def wanted(seen: Observation) -> bool:
        selected = request.selectors.wants(*seen.key)
        return seen.row.awaits_judge and selected and (plan is None or seen.result.run == plan.run)

    names = (seen.result.suite for seen in _rows_of(Archive(config.results_dir), plan) if wanted(seen))
    return judge_stored(session, _remaining(config, names), wanted)


def _remaining(config: Config, names: Iterable[str], further: Collection[str] = ()) -> dict[str, Suite]:
    """Those of a stored run's suites that still have a file."""
    return runnable_suites(config, sorted(set(names) & set(suite_paths(config))), further=further)


def _rows_of(archive: Archive, plan: Plan | None) -> list[Observation]:
    return archive.observations(archive.of_run(plan.run) if plan else archive.entries)


def _unfinished(archive: Archive, request: Request) -> tuple[Plan | None, Pending]:
    plan = find_run(archive, request.resume or "", request.selectors)
    work = work_left(archive, plan, request.selectors) if plan else {}
    return plan, Pending(plan.run if plan and work else None, work)
