"""Makes plans: what every sort of run records, and a benchmark's work without what `--stale` finds answered."""

from collections.abc import Mapping

from msgspec.structs import replace

from merlin_site.config.settings import Config, Provider
from merlin_site.decisions.history import History
from merlin_site.providers.kind import Connection, kind_of
from merlin_site.providers.probe import configured_model
from merlin_site.results.layout import new_run_id
from merlin_site.results.origin import this_machine, this_tool
from merlin_site.results.outlines import outline
from merlin_site.results.plans import Plan, PlannedCampaign, PlannedProvider, PlannedRole, PlannedTeam
from merlin_site.results.records import Machine, now
from merlin_site.runner.selection import Selection, Selectors, Work
from merlin_site.runner.session import Session
from merlin_site.scores.setups import SetUp, TestKey
from merlin_site.suites.records import Suite, Test
from merlin_site.system.gpu import Gpus, find_gpus


def empty_plan(session: Session, kind: str, providers: Mapping[str, Provider]) -> Plan:
    """A plan with no work in it yet. A provider that the session has not reached is planned from its configuration."""
    config, started_at = session.config, now()
    machines = (machine_for(client)[0] for client in session.clients.values())
    return Plan(
        run=new_run_id(started_at, kind),
        started_at=started_at,
        machine=next((machine for machine in machines if not machine.hosted), None) or this_machine(),
        tool=this_tool(config.root),
        roster={name: PlannedRole.of(role) for name, role in config.roster.items()},
        team=PlannedTeam(vram_gb=config.team.vram_gb, together=config.team.together),
        providers={name: _planned(provider, session.clients.get(name)) for name, provider in providers.items()},
        suites={},
    )


def make_plan(session: Session, selectors: Selectors, selection: Selection) -> Plan:
    config, history = session.config, History(session.config)
    kind = "gate" if selectors.gate else "stale" if selectors.stale else "bench"
    plan = empty_plan(session, selectors.campaign or kind, selection.providers)
    providers = {}
    for name, work in selection.work.items():
        if selectors.stale:
            work = _stale(history, selection, name, plan.providers[name], session.setups().get(name))
        if work:
            providers[name] = replace(plan.providers[name], work=work)
    if selectors.stale:
        history.report_faults()
    suites = dict.fromkeys(suite for planned in providers.values() for suite in planned.work)
    return replace(
        plan,
        campaign=_campaign(config, selectors.campaign) if selectors.campaign else None,
        repeat=selectors.repeat,
        providers=providers,
        suites={name: outline(selection.suites[name]) for name in suites},
        private_suites=tuple(name for name in suites if selection.suites[name].private),
    )


def tests_by_key(suites: Mapping[str, Suite]) -> dict[TestKey, Test]:
    return {(name, test.name): test for name, suite in suites.items() for test in suite.tests}


def machine_for(client: Connection) -> tuple[Machine, Gpus | None]:
    """This machine's GPUs are the model's only if its server is here."""
    gpus = find_gpus() if client.is_here else None
    machine = replace(this_machine(), server=client.facts.server, hosted=not client.is_here)
    return (replace(machine, gpu=gpus.name, vram_bytes=gpus.vram_bytes) if gpus else machine), gpus


def _planned(provider: Provider, client: Connection | None) -> PlannedProvider:
    return PlannedProvider(
        label=provider.label,
        notes=provider.notes,
        runner=provider.runner_labels,
        model=client.model if client else configured_model(provider),
        settings=client.settings if client else kind_of(provider).settings(provider, None),
        work={},
        hosted=bool(client and client.facts.hosted),
    )


def _stale(history: History, selection: Selection, name: str, planned: PlannedProvider, today: SetUp | None) -> Work:
    """`today` is None if the provider could not be reached."""

    def is_todays(setup: SetUp) -> bool:
        return setup.is_like(today or SetUp(planned.model, planned.settings).assuming(setup))

    stale = {}
    for suite, names in selection.work[name].items():
        wordings = {test.name: test.ask_hash for test in selection.suites[suite].tests}
        wanted = history.unanswered(name, suite, wordings, is_todays).union(
            selection.always.get(name, {}).get(suite, ())
        )
        stale[suite] = tuple(test for test in names if test in wanted)
    return {suite: names for suite, names in stale.items() if names}


def _campaign(config: Config, name: str) -> PlannedCampaign:
    c = config.campaigns[name]
    return PlannedCampaign(name=name, title=c.title, brief=c.brief, machine=c.machine, vram_gb=c.vram_gb)
