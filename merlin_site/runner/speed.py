"""What `merlin speed` does, without its tables: plan or resume a run, and take the samples that it lacks."""

import re
from collections.abc import Iterable

from msgspec.structs import replace

from merlin_site.config.settings import Config
from merlin_site.errors import RunError, UserError
from merlin_site.results.archive import Archive
from merlin_site.results.origin import this_machine
from merlin_site.results.plans import Plan
from merlin_site.results.records import SpeedSample, now
from merlin_site.results.status import samples_left
from merlin_site.results.storing import store
from merlin_site.runner.benchmark import Request
from merlin_site.runner.planning import empty_plan
from merlin_site.runner.resuming import find_run
from merlin_site.runner.run import Run
from merlin_site.runner.selection import chosen_providers
from merlin_site.runner.session import Session
from merlin_site.runner.speed_job import SpeedJob
from merlin_site.scores.setups import SetUp
from merlin_site.text import units
from merlin_site.text.terminal import note

CONTEXTS = (2048, 8192, 32768)
REPEAT = 3
_SIZES = range(512, 2048 * 1024 + 1)


def parse_contexts(sizes: Iterable[str], where: str) -> tuple[int, ...]:
    """Smallest first. `where` begins the message."""
    parsed = set()
    for size in sizes:
        tokens = 0
        if re.fullmatch(r"[0-9]{1,9}(\.[0-9]{1,9})?[kK]", size):
            tokens = round(float(size[:-1]) * 1024)
        elif re.fullmatch(r"[0-9]{1,9}", size):
            tokens = int(size)
        if tokens not in _SIZES:
            limits = f"from {_SIZES[0]} to {units.context(_SIZES[-1])}"
            raise UserError(f'{where}: "{size}" is not a size {limits}; give sizes such as 2k,8k,32k')
        parsed.add(tokens)
    return tuple(sorted(parsed))


def write_speed_plan(config: Config, request: Request) -> Plan:
    """Stores a new plan without measuring any of it."""
    with Session(config, request.options) as session:
        plan = _new_plan(session, request)
    store(config.results_dir, plan)
    return plan


def run_speed(config: Config, request: Request) -> Plan | None:
    """The plan that was filled as far as it could be, or None if there was none to resume."""
    with Session(config, request.options) as session:
        if request.resume is None:
            plan = _new_plan(session, request)
            if not session.clients:
                raise RunError("; ".join(f"{name}: {why}" for name, why in session.unavailable.items()))
        elif found := find_run(Archive(config.results_dir), request.resume, request.selectors, speed=True):
            plan = found
        else:
            return None
        run = Run(session, plan, is_new=request.resume is None)
        with run.filling(f"merlin speed --resume {plan.run}"):
            for name in providers_in(plan, request):
                _fill(run, name)
    return plan


def providers_in(plan: Plan, request: Request) -> list[str]:
    """A resumed run can be narrowed to some of its providers."""
    named = () if request.resume is None else request.selectors.providers
    return [name for name in plan.providers if not named or name in named]


def stored_samples(config: Config, plan: Plan) -> list[SpeedSample]:
    archive = Archive(config.results_dir)
    return archive.speed_samples(archive.of_run(plan.run))


def _new_plan(session: Session, request: Request) -> Plan:
    providers = chosen_providers(session.config, request.selectors)
    session.connect(providers)
    return replace(empty_plan(session, "speed", providers), repeat=request.selectors.repeat, contexts=request.contexts)


def _fill(run: Run, name: str) -> None:
    config, plan, planned = run.session.config, run.plan, run.plan.providers[name]
    samples = stored_samples(config, plan)
    if not (left := samples_left(plan, samples)[name]):
        return
    used = [SetUp.of(sample) for sample in samples if sample.provider == name and sample.status != "error"]
    if reason := run.objection(name, used):
        note(f"Skipped {name}: {reason}")
        size = min(left)
        failure = SpeedSample(  # Not a Skip, which would count against the provider in the gate.
            run=plan.run,
            started_at=now(),
            provider=name,
            model=planned.model,
            settings=planned.settings,
            machine=this_machine(),
            tool=run.tool,
            context_tokens=size,
            repeat=left[size][0],
            status="error",
            error=reason,
        )
        store(run.results_dir, failure)
        return
    with run.turn(name):  # Another merlin may have worked on it while this one waited.
        SpeedJob(run, name).do(samples_left(plan, stored_samples(config, plan))[name])
