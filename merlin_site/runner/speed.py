"""What `merlin speed` does, without its tables: plan or resume a run, and take the samples that it lacks."""

import re
import shutil
import threading
import time
from collections.abc import Iterable, Iterator, Mapping

from msgspec import Struct

from merlin_site import units
from merlin_site.config import Config, Provider
from merlin_site.errors import RunError, UserError
from merlin_site.progress import progress_bar
from merlin_site.results.archive import Archive
from merlin_site.results.layout import new_run_id, store
from merlin_site.results.origin import this_machine, this_tool
from merlin_site.results.records import Plan, PlannedProvider, SpeedSample, now
from merlin_site.results.status import samples_left
from merlin_site.runner import resuming
from merlin_site.runner.connections import Connections
from merlin_site.runner.execution import stoppable
from merlin_site.runner.pacing import turn_on
from merlin_site.runner.planning import planned_machine
from merlin_site.runner.selection import Selectors, chosen_providers
from merlin_site.runner.speed_job import SpeedJob
from merlin_site.scores.setups import SetUp
from merlin_site.terminal import note

CONTEXTS = (2048, 8192, 32768)
REPEAT = 3
_SIZES = range(512, 2048 * 1024 + 1)


class SpeedRequest(Struct, frozen=True, kw_only=True):
    selectors: Selectors = Selectors()
    """Only its providers and models count."""
    contexts: tuple[int, ...] = CONTEXTS
    repeat: int = REPEAT
    pull: bool = False
    resume: str | None = None
    """A run's name, or "" for the newest that is unfinished."""
    deadline: float | None = None
    """A reading of `time.monotonic`, after which no sample is begun."""

    def providers_in(self, plan: Plan) -> list[str]:
        """A resumed run can be narrowed to some of its providers."""
        named = () if self.resume is None else self.selectors.providers
        return [name for name in plan.providers if name in (named or plan.providers)]


def parse_contexts(sizes: Iterable[str], where: str) -> tuple[int, ...]:
    """Smallest first. `where` begins the message."""
    parsed = set()
    for size in sizes:
        found = re.fullmatch(r"([0-9]{1,9}(?:\.[0-9]{1,9})?)k|([0-9]{1,9})", size.lower())
        tokens = 0 if not found else round(float(found[1]) * 1024) if found[1] else int(found[2])
        if tokens not in _SIZES:
            limits = f"from {_SIZES[0]} to {units.context(_SIZES[-1])}"
            raise UserError(f'{where}: "{size}" is not a size {limits}; give sizes such as 2k,8k,32k')
        parsed.add(tokens)
    return tuple(sorted(parsed))


def write_speed_plan(config: Config, request: SpeedRequest) -> Plan:
    """Stores a new plan without measuring any of it."""
    with stoppable(), Connections(config.root, pull=request.pull) as connections:
        plan = _new_plan(config, request, connections)
    store(config.results_dir, plan)
    return plan


def run_speed(config: Config, request: SpeedRequest) -> Plan | None:
    """The plan that was filled as far as it could be, or None if there was none to resume."""
    with stoppable(), Connections(config.root, pull=request.pull) as connections:
        if request.resume is None:
            plan = _new_plan(config, request, connections)
            if not connections.clients:
                raise RunError("; ".join(f"{name}: {why}" for name, why in connections.unavailable.items()))
            store(config.results_dir, plan)
        elif found := _to_resume(Archive(config.results_dir), request):
            plan = found
        else:
            return None
        try:
            for name in request.providers_in(plan):
                _fill(config, plan, name, connections, request.deadline)
        except KeyboardInterrupt:
            if request.resume is None and not any((config.results_dir / plan.run).glob("*/*.json")):
                shutil.rmtree(config.results_dir / plan.run)
            else:
                note(f"What was finished is kept. Continue with: merlin speed --resume {plan.run}")
            raise
    return plan


def stored_samples(config: Config, plan: Plan) -> list[SpeedSample]:
    archive = Archive(config.results_dir)
    return archive.speed_samples(archive.of_run(plan.run))


def _new_plan(config: Config, request: SpeedRequest, connections: Connections) -> Plan:
    providers = chosen_providers(config, request.selectors)
    connections.open(providers)
    started_at = now()
    return Plan(
        run=new_run_id(started_at, "speed"),
        started_at=started_at,
        repeat=request.repeat,
        machine=planned_machine(connections),
        tool=this_tool(config.root),
        providers={name: _planned(name, provider, connections) for name, provider in providers.items()},
        suites={},
        contexts=request.contexts,
    )


def _planned(name: str, provider: Provider, connections: Connections) -> PlannedProvider:
    model, settings = connections.today(name, provider)
    return PlannedProvider(label=provider.label, runner=provider.runner_labels, model=model, settings=settings, work={})


def _to_resume(archive: Archive, request: SpeedRequest) -> Plan | None:
    if request.resume:
        plan = resuming.find_run(archive, request.resume, request.selectors)
        if plan and not plan.contexts:
            raise UserError(f"{plan.run} is not a speed run; continue it with: merlin bench --resume {plan.run}")
        return plan
    for plan in reversed(archive.plans(entry for entry in archive.entries if entry.contexts)):
        left = samples_left(plan, archive.speed_samples(archive.of_run(plan.run)))
        if any(left[name] for name in request.providers_in(plan)):
            return plan
    return None


def _fill(config: Config, plan: Plan, name: str, connections: Connections, deadline: float | None) -> None:
    def is_in_time() -> bool:
        return deadline is None or time.monotonic() < deadline

    if not is_in_time() or not (left := _left(config, plan, name)):
        return
    if fault := _connect(config, plan, name, connections):
        store(config.results_dir, _not_taken(config, plan, name, left, fault))
        return
    client = connections.clients[name]
    job = SpeedJob(name, client, plan.run, this_tool(config.root))
    with turn_on(f"{name} in {plan.run}" if client.facts.hosted else client.place, threading.Event()):
        # Another merlin may have worked on it while this one waited.
        if not is_in_time() or not (left := _left(config, plan, name)):
            return
        if client.facts.warning:
            note(f"{name}: {client.facts.warning}")
        finished = False
        try:
            for sample in _samples(name, job, left):
                store(config.results_dir, sample)
                if not is_in_time():
                    break
            finished = True
        finally:
            client.unload(wait=finished)


def _samples(name: str, job: SpeedJob, left: Mapping[int, list[int]]) -> Iterator[SpeedSample]:
    done, total = 0, sum(map(len, left.values()))
    with progress_bar(name) as bar:
        for size, repeats in left.items():
            doing = f"{name} at {units.context(size)}"
            bar.update(done, total, doing)
            for count, sample in enumerate(job.measure(size, repeats), 1):
                yield sample
                bar.update(done + count, total, doing)
            done += len(repeats)


def _left(config: Config, plan: Plan, name: str) -> dict[int, list[int]]:
    return samples_left(plan, stored_samples(config, plan))[name]


def _connect(config: Config, plan: Plan, name: str, connections: Connections) -> str | None:
    """Why the provider cannot fill this run, if it cannot."""
    if (provider := resuming.planned_provider(config, plan, name)) is None:
        return resuming.gone(name)
    connections.open({name: provider})
    if client := connections.clients.get(name):
        own = [SetUp.of(s) for s in stored_samples(config, plan) if s.provider == name and s.status != "error"]
        return resuming.setup_change(plan, name, own, SetUp(client.model, client.settings, client.facts.server))
    return connections.unavailable[name]


def _not_taken(config: Config, plan: Plan, name: str, left: Mapping[int, list[int]], reason: str) -> SpeedSample:
    """Not a Skip, which would count against the provider in the gate."""
    (size, repeats), planned = next(iter(left.items())), plan.providers[name]
    return SpeedSample(
        run=plan.run,
        started_at=now(),
        provider=name,
        model=planned.model,
        settings=planned.settings,
        machine=this_machine(),
        tool=this_tool(config.root),
        context_tokens=size,
        repeat=repeats[0],
        status="error",
        error=reason,
    )
