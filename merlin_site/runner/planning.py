"""Makes a run's plan from a selection, leaving out what `--stale` finds already answered."""

from merlin_site.config import Config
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
from merlin_site.scores.history import History
from merlin_site.scores.setups import SetUp


def make_plan(config: Config, selectors: Selectors, selection: Selection, connections: Connections) -> Plan:
    """A provider that `connections` has not reached is planned from its configuration."""
    history = History(config)
    providers = {}
    for name, work in selection.work.items():
        provider = selection.providers[name]
        model, settings = connections.today(name, provider)
        if selectors.stale:
            work = _stale(history, selection, name, connections)
        if work:
            label, notes, runner = provider.label, provider.notes, provider.runner_labels
            providers[name] = PlannedProvider(
                label=label, notes=notes, runner=runner, model=model, settings=settings, work=work
            )
    if selectors.stale:
        history.report_faults()
    started_at = now()
    kind = "gate" if selectors.gate else "stale" if selectors.stale else "bench"
    return Plan(
        run=new_run_id(started_at, selectors.campaign or kind),
        started_at=started_at,
        campaign=_campaign(config, selectors.campaign) if selectors.campaign else None,
        roster={name: PlannedRole.of(role) for name, role in config.roster.items()},
        repeat=selectors.repeat,
        machine=planned_machine(connections),
        tool=this_tool(config.root),
        providers=providers,
        suites={name: outline(selection.suites[name]) for name in {s: 0 for p in providers.values() for s in p.work}},
    )


def is_same(model: Model, settings: Settings, other: Model, other_settings: Settings, reached: bool = True) -> bool:
    """If `other` was not `reached`, only what the configuration decides can be compared."""
    ours, theirs = SetUp(model, settings), SetUp(other, other_settings)
    return ours.is_like(theirs if reached else theirs.assuming(ours))


def _stale(history: History, selection: Selection, name: str, connections: Connections) -> Work:
    client = connections.clients.get(name)
    today = SetUp(*connections.today(name, selection.providers[name]), client.facts.server if client else None)

    def is_todays(setup: SetUp) -> bool:
        return setup.is_like(today if client else today.assuming(setup))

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


def planned_machine(connections: Connections) -> Machine:
    machines = (machine_for(client)[0] for client in connections.clients.values())
    return next((machine for machine in machines if not machine.hosted), None) or this_machine()
