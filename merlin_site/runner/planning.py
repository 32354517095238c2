"""Makes a run's plan from a selection, leaving out what `--stale` finds already answered."""

from msgspec.structs import replace

from merlin_site.config import Config
from merlin_site.results.archive import Archive, Observation
from merlin_site.results.layout import new_run_id
from merlin_site.results.origin import this_machine, this_tool
from merlin_site.results.outlines import outline
from merlin_site.results.records import (
    Machine,
    Model,
    Plan,
    PlannedCampaign,
    PlannedProvider,
    PlannedRole,
    Settings,
    now,
)
from merlin_site.runner.connections import Connections
from merlin_site.runner.job import machine_for
from merlin_site.runner.selection import Selection, Selectors, Work
from merlin_site.terminal import note


def make_plan(config: Config, selectors: Selectors, selection: Selection, connections: Connections) -> Plan:
    """A provider that `connections` has not reached is planned from its configuration."""
    history = _history(config) if selectors.stale else []
    providers = {}
    for name, work in selection.work.items():
        provider = selection.providers[name]
        model, settings = connections.today(name, provider)
        if selectors.stale:
            known = name in connections.clients
            own = [seen for seen in history if seen.result.provider == name]
            alike = [seen for seen in own if is_same(seen.result.model, seen.result.settings, model, settings, known)]
            work = _stale(work, selection, name, alike)
            if alike and not work and alike[-1] is not own[-1]:
                note(f"{name} last ran with another model or settings, which its history shows until it runs again.")
        if work:
            label, notes, runner = provider.label, provider.notes, provider.runner_labels
            providers[name] = PlannedProvider(
                label=label, notes=notes, runner=runner, model=model, settings=settings, work=work
            )
    started_at = now()
    kind = "gate" if selectors.gate else "stale" if selectors.stale else "bench"
    return Plan(
        run=new_run_id(started_at, selectors.campaign or kind),
        started_at=started_at,
        campaign=_campaign(config, selectors.campaign) if selectors.campaign else None,
        roster={name: PlannedRole(provider=role.provider, suites=role.suites) for name, role in config.roster.items()},
        repeat=selectors.repeat,
        machine=_machine(connections),
        tool=this_tool(config.root),
        providers=providers,
        suites={name: outline(selection.suites[name]) for name in {s: 0 for p in providers.values() for s in p.work}},
    )


def is_same(model: Model, settings: Settings, other: Model, other_settings: Settings, reached: bool = True) -> bool:
    """If `other` was not `reached`, only what the configuration decides can be compared."""
    if not reached:
        other = replace(other, digest=model.digest)
        learnt = {"thinking_tokens": settings.thinking_tokens, "extra_context_tokens": settings.extra_context_tokens}
        learnt_context = other_settings.max_context_tokens or settings.max_context_tokens
        other_settings = replace(other_settings, max_context_tokens=learnt_context, **learnt)
    return model.is_like(other) and settings.is_like(other_settings)


def _history(config: Config) -> list[Observation]:
    archive = Archive(config.results_dir)
    observations = archive.observations()
    archive.report_faults()
    return observations


def _stale(work: Work, selection: Selection, provider: str, alike: list[Observation]) -> Work:
    """History goes by each test's newest row, so an answer that a later wording has displaced does not count."""
    newest = {(seen.result.suite, seen.row.name): seen.row.ask_hash for seen in alike}
    answered = {(seen.result.suite, seen.row.name, seen.row.ask_hash) for seen in alike if seen.row.status != "error"}
    stale = {}
    for suite, names in work.items():
        always = set(selection.always.get(provider, {}).get(suite, ()))
        wording = {test.name: test.ask_hash for test in selection.suites[suite].tests}
        stale[suite] = tuple(
            name
            for name in names
            if name in always or (suite, name, wording[name]) not in answered or newest[suite, name] != wording[name]
        )
    return {suite: names for suite, names in stale.items() if names}


def _campaign(config: Config, name: str) -> PlannedCampaign:
    c = config.campaigns[name]
    return PlannedCampaign(name=name, title=c.title, brief=c.brief, machine=c.machine, vram_gb=c.vram_gb)


def _machine(connections: Connections) -> Machine:
    machines = (machine_for(client)[0] for client in connections.clients.values())
    return next((machine for machine in machines if not machine.hosted), None) or this_machine()
