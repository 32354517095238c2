"""What `bench`, `plan` and `demo` do, without their tables: plan or resume a run, and fill it."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from merlin_site import units
from merlin_site.config import Config
from merlin_site.results.archive import Archive, Observation
from merlin_site.results.layout import PLAN_FILE, store
from merlin_site.results.records import Plan
from merlin_site.results.status import Item, outstanding
from merlin_site.runner.connections import Connections
from merlin_site.runner.execution import stoppable
from merlin_site.runner.journal import seal_abandoned
from merlin_site.runner.panel import judge_stored
from merlin_site.runner.planning import make_plan
from merlin_site.runner.resuming import find_run, run_name, work_left
from merlin_site.runner.run import Options, Run
from merlin_site.runner.selection import Selectors, runnable_suites, selection_for
from merlin_site.suites.catalog import suite_paths
from merlin_site.terminal import note


class Request(Struct, frozen=True, kw_only=True):
    selectors: Selectors = Selectors()
    options: Options = Options()
    pull: bool = False
    resume: str | None = None
    """A run's name, or "" for the newest that is unfinished."""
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
    with _connections(config, request) as connections:
        connections.open({name: selection.providers[name] for name in selection.work})
        plan = make_plan(config, request.selectors, selection, connections)
    for name, reason in connections.unavailable.items():
        note(f"{name} cannot run here yet: {reason}")
    if not plan.providers:
        return Pending(None, {})
    store(config.results_dir, plan)
    note(f"Planned. Run it with: merlin bench --resume {plan.run}")
    return Pending(plan.run, outstanding(plan, []))


def run_benchmark(config: Config, request: Request) -> Run | Pending:
    """The run, filled as far as it could be. After a dry run, or with nothing to ask, the work that is pending."""
    seal_abandoned(config.results_dir, run_name(request.resume) if request.resume else None)
    with _connections(config, request) as connections:
        return (_start if request.resume is None else _resume)(config, request, connections)


@contextlib.contextmanager
def _connections(config: Config, request: Request) -> Iterator[Connections]:
    with stoppable(), Connections(config.root, pull=request.pull and not request.dry_run) as connections:
        yield connections


def _start(config: Config, request: Request, connections: Connections) -> Run | Pending:
    selectors = request.selectors
    selection = selection_for(config, selectors)
    if selectors.stale or not request.dry_run:
        connections.open({name: selection.providers[name] for name in selection.work})
    if selectors.stale and not request.dry_run:
        regrade_stored(config, selection.suites, selection.work, unsafe_exec=request.options.unsafe_exec)
    plan = make_plan(config, selectors, selection, connections)
    unchecked = {name: why for name, why in connections.unavailable.items() if name not in plan.providers}
    for name, reason in unchecked.items():
        note(f"Cannot tell whether {name} has a new model: {reason}")
    if request.dry_run:
        return Pending(None, outstanding(plan, []))

    def wanted(seen: Observation) -> bool:
        result = seen.result
        selected = selection.work.get(result.provider, {}).get(result.suite, ())
        return result.run == plan.run or (selectors.stale and seen.row.name in selected)

    def judge() -> bool:
        return judge_stored(config, selection.suites, wanted, request.options, pull=request.pull)

    if not plan.providers:
        return Pending(None, {}, judge() and not unchecked)
    run = Run(config, plan, connections, request.options)
    run.complete = not unchecked
    return _filled(config, request, run, lambda: run.start(selection.suites), judge)


def _resume(config: Config, request: Request, connections: Connections) -> Run | Pending:
    archive = Archive(config.results_dir)
    plan, pending = _unfinished(archive, request)
    if not request.dry_run:
        entries = archive.of_run(plan.run) if plan else archive.entries
        waiting = [seen.result for seen in archive.observations(entries) if seen.row.awaits_grading]
        regrade_stored(
            config,
            {result.suite for result in waiting},
            {result.provider for result in waiting},
            unsafe_exec=request.options.unsafe_exec,
        )
    archive.report_faults()
    if request.dry_run:
        return pending
    judge = partial(_judge_waiting, config, request, plan)
    if not plan or not pending.work:
        return replace(pending, complete=judge())
    run = Run(config, plan, connections, request.options)
    return _filled(config, request, run, lambda: run.resume(pending.work), judge)


def _judge_waiting(config: Config, request: Request, plan: Plan | None) -> bool:
    """Judges the selected replies that still wait for it, in this plan's run or else in any."""
    archive = Archive(config.results_dir)

    def wanted(seen: Observation) -> bool:
        selected = request.selectors.wants(seen.result.provider, seen.result.suite, seen.row.name)
        return seen.row.awaits_judge and selected and (plan is None or seen.result.run == plan.run)

    rows = archive.observations(archive.of_run(plan.run) if plan else archive.entries)
    names = {seen.result.suite for seen in rows if wanted(seen)} & set(suite_paths(config))
    return judge_stored(config, runnable_suites(config, sorted(names)), wanted, request.options, pull=request.pull)


def _unfinished(archive: Archive, request: Request) -> tuple[Plan | None, Pending]:
    plan = find_run(archive, request.resume or "", request.selectors)
    work = work_left(archive, plan, request.selectors) if plan else {}
    return plan, Pending(plan.run if plan and work else None, work)


def _filled(config: Config, request: Request, run: Run, fill: Callable[[], None], judge: Callable[[], bool]) -> Run:
    try:
        fill()
        run.complete = judge() and run.complete
    except (KeyboardInterrupt, OSError):
        if (config.results_dir / run.plan.run / PLAN_FILE).exists():
            note(f"What was finished is kept. Continue with: {request.resume_command(run.plan.run)}")
        raise
    return run


def regrade_stored(config: Config, suites: Iterable[str], providers: Iterable[str], *, unsafe_exec: bool) -> None:
    if not (names := sorted(set(suites) & set(suite_paths(config)))):
        return
    from merlin_site.results.regrade import regrade

    archive = Archive(config.results_dir)
    changes = regrade(
        config, archive, runnable_suites(config, names), providers=tuple(providers), unsafe_exec=unsafe_exec
    )
    if changes:
        note(f"Regraded {units.plural(len(changes), 'stored answer')} with today's checks.")
