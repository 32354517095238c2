"""`merlin bench --history`."""

from datetime import UTC, datetime

from merlin_site.config.settings import Config
from merlin_site.decisions.history import History
from merlin_site.decisions.trials import Trial
from merlin_site.errors import refuse_unknown
from merlin_site.reports.scores import figures_json, print_history, trial_row
from merlin_site.reports.table import Table, Text
from merlin_site.text.terminal import print_json, say


def show_history(
    config: Config, providers: tuple[str, ...], suites: tuple[str, ...], since: datetime | None, as_json: bool
) -> None:
    history = History(config)
    trials = _unranked_trials(history)
    known = {*config.providers, *history.providers, *(name for t in trials for name in (t.challenger, t.against))}
    refuse_unknown("provider", providers, sorted(known), "--provider: ")
    refuse_unknown("suite", suites, sorted({*history.outlines, *history.gone}), "--suite: ")
    start = since and since.replace(tzinfo=UTC)
    pools = {}
    for name in history.providers:
        if providers and name not in providers:
            continue
        if start:
            pool = history.pool_of(name, (seen for seen in history.observations(name) if seen.at >= start))
        else:
            pool = history.pool(name)
        # Suites are chosen after pooling, so that the newest result of any suite says which set-up is today's.
        if pool and (pool := pool.only(suites or pool.expected)).expected:
            pools[name] = pool
    chosen = [
        trial
        for trial in trials
        if (not providers or trial.challenger in providers or trial.against in providers)
        and (not suites or not set(suites).isdisjoint(trial.terms.suites))
        and (not start or trial.ended_at >= start)
    ]
    history.report_faults()
    if as_json:
        print_json({"providers": figures_json(pools), "trials": chosen})
        return
    if pools:
        print_history(pools)
    if chosen:
        if pools:
            say()
        Table([Text("Role", t.role or "", needed=bool(t.role)), *trial_row(t)] for t in chosen).print()
        say('\nTrials count in no rank. "merlin roster" says who should hold each role.')
    elif not pools:
        say("No results match." if history.providers or trials else 'No results yet; run "merlin bench".')


def _unranked_trials(history: History) -> list[Trial]:
    """Those of the models that have no other results: the newest for each role and pair of models."""
    ranked = set(history.providers)
    trials = (trial for trial in history.trials() if not ranked >= {trial.challenger, trial.against})
    newest = {(trial.role, trial.challenger, trial.against): trial for trial in trials}
    return sorted(newest.values(), key=lambda trial: (trial.role or "", trial.started_at))
