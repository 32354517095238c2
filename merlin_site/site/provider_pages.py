"""A page for each provider: its facts, its scores, its history and its regressions."""

from collections.abc import Sequence

from markupsafe import Markup

from merlin_site.config.settings import Prices, Provider
from merlin_site.reports.templating import page_name, render
from merlin_site.results.records import ResultHead
from merlin_site.scores.figures import figure, hard_suites
from merlin_site.scores.statistics import sign_test
from merlin_site.site import charts, provider_history
from merlin_site.site.content import Content
from merlin_site.site.drilldown import DrillDown

MAX_REGRESSIONS = 100


def pages(content: Content, drilldown: DrillDown) -> dict[str, str]:
    return {f"providers/{page_name(name)}.md": _page(content, name, drilldown) for name in content.pools}


def _page(content: Content, provider: str, drilldown: DrillDown) -> str:
    observations = content.history.observations(provider)
    pool, configured = content.pools[provider], content.config.providers.get(provider)
    visits, changes = provider_history.visits(content, observations), provider_history.changes(pool, observations)
    worse = sorted((copies[0] for copies in changes.lost), key=lambda found: found.ours.key)
    return render(
        "provider.md.j2",
        site=content,
        provider=provider,
        configured=configured,
        prices=_prices(configured, pool.newest),
        newest=pool.newest,
        figure=figure(pool),
        hard=hard_suites(pool),
        visits=visits,
        runs=len({seen.result.run for seen in observations}),
        charts=_charts(visits),
        regression=pool.regression,
        compared=len(changes.paired),
        worse=len(worse),
        better=len(changes.won),
        p=sign_test(len(changes.won), len(worse)),
        regressions=worse[:MAX_REGRESSIONS],
        what_else_changed=provider_history.what_else_changed,
        drilldown=drilldown,
    )


def _prices(configured: Provider | None, newest: ResultHead) -> Prices:
    """Those that the costs are counted in: today's if the same model has any, else the stored ones."""
    priced = configured and configured.model == newest.model.requested and configured.prices != Prices()
    return configured.prices if configured and priced else newest.prices


def _charts(visits: Sequence[provider_history.Visit]) -> list[Markup]:
    rates = [
        charts.Reading(visit.result.started_at, visit.figure.pass_rate, str(visit.series), visit.figure.interval)
        for visit in visits
        if visit.figure.pass_rate is not None
    ]
    times = [
        charts.Reading(visit.result.started_at, ms / 1000, f"{visit.series} {visit.figure.machine.casefold()}")
        for visit in visits
        if (ms := visit.figure.latency_avg_ms) is not None
    ]
    axes = [(rates, "Pass rate"), (times, "Average latency (seconds)")]
    return [charts.history(readings, title, rates=readings is rates) for readings, title in axes if readings]
