"""`merlin bench --history`."""

from datetime import UTC, datetime

from msgspec.structs import replace

from merlin_site.config.settings import Config
from merlin_site.decisions.history import History
from merlin_site.errors import refuse_unknown
from merlin_site.reports.scores import figures_json, print_history
from merlin_site.text.terminal import print_json, say


def show_history(
    config: Config, providers: tuple[str, ...], suites: tuple[str, ...], since: datetime | None, as_json: bool
) -> None:
    history = History(config)
    refuse_unknown("provider", providers, sorted({*config.providers, *history.providers}), "--provider: ")
    refuse_unknown("suite", suites, sorted({*history.outlines, *history.gone}), "--suite: ")
    pools = {}
    for name in history.providers:
        if providers and name not in providers:
            continue
        if since:
            start = since.replace(tzinfo=UTC)
            pool = history.pooled(seen for seen in history.observations(name) if seen.at >= start).get(name)
            pool = pool and replace(pool, regression=history.regression(name))
        else:
            pool = history.pool(name)
        # Suites are chosen after pooling, so that the newest result of any suite says which set-up is today's.
        if pool and (pool := pool.only(suites or pool.expected)).expected:
            pools[name] = pool
    history.report_faults()
    if as_json:
        print_json({"providers": figures_json(pools)})
    elif pools:
        print_history(pools)
    else:
        say("No results match." if history.providers else 'No results yet; run "merlin bench".')
