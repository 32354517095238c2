"""A page for each provider: its facts, its scores, its history and its regressions."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import msgspec
from markupsafe import Markup
from msgspec import Struct

from merlin_site.config.settings import Prices, Provider
from merlin_site.decisions.history import History
from merlin_site.reports.templating import page_name
from merlin_site.results.archive import Observation
from merlin_site.results.records import ResultHead
from merlin_site.scores.figures import Figure, figure, hard_suites
from merlin_site.scores.pairing import Pair, Tally
from merlin_site.scores.pooling import Pool
from merlin_site.scores.regression import newest_changes
from merlin_site.scores.setups import Place, SetUp, by_file
from merlin_site.scores.statistics import sign_test
from merlin_site.site import charts, failures
from merlin_site.site.content import Content
from merlin_site.site.drilldown import DrillDown
from merlin_site.site.plain_pages import PlainPage
from merlin_site.site.sweep_charts import sweeps

MAX_REGRESSIONS = 100
MAX_RUNS = 40
MAX_TRIALS = 100


class Visit(Struct, frozen=True, kw_only=True):
    """The provider's part in one run."""

    result: ResultHead
    suites: tuple[str, ...]
    figure: Figure
    series: str
    """The same for runs that graded the same versions of the same tests."""


def pages(content: Content, drilldown: DrillDown) -> dict[str, str]:
    own = sweeps(content, content.pools)
    return {f"providers/{page_name(name)}.md": _page(content, name, own.get(name), drilldown) for name in content.pools}


def tried_pages(content: Content, drilldown: DrillDown) -> Iterator[PlainPage]:
    """For the models that have had only trials."""
    tried = {name: trials for name, trials in content.tried.items() if name not in content.pools}
    variants = sweeps(content, tried)
    for name, trials in tried.items():
        panels = {"sweep": variants.get(name), "failures": failures.panel(content, name, drilldown)}
        body = content.render("tried.html.j2", provider=name, trials=trials, most=MAX_TRIALS, **panels)
        yield PlainPage(f"providers/{page_name(name)}.html", content.label(name), body)


def _page(content: Content, provider: str, variants: Markup | None, drilldown: DrillDown) -> str:
    observations = content.history.observations(provider)
    pool, configured = content.pools[provider], content.config.providers.get(provider)
    runs: dict[str, list[Observation]] = defaultdict(list)
    for rows in by_file(observations):
        runs[rows[0].result.run] += rows
    visits, tally = _visits(content, provider, runs), changes(pool, observations)
    worse = sorted((copies[0] for copies in tally.lost), key=lambda found: found.ours.key)
    return content.render(
        "provider.md.j2",
        provider=provider,
        configured=configured,
        prices=_prices(configured, pool.newest),
        newest=pool.newest,
        figure=figure(pool),
        hard=hard_suites(pool),
        sweep=variants,
        failures=failures.panel(content, provider, drilldown),
        visits=visits,
        runs=len(runs),
        charts=_charts(content, provider, visits),
        regression=pool.regression,
        compared=len(tally.paired),
        worse=len(worse),
        better=len(tally.won),
        p=sign_test(len(tally.won), len(worse)),
        regressions=worse[:MAX_REGRESSIONS],
        what_else_changed=what_else_changed,
        drilldown=drilldown,
    )


def _visits(content: Content, provider: str, runs: Mapping[str, list[Observation]]) -> list[Visit]:
    """The newest of the provider's `runs`, oldest first. Each is kept in the index, so that it is pooled only once."""
    history, visits = content.history, []
    basis = msgspec.json.encode([history.outlines, sorted(history.gone), ascii(content.config.providers.get(provider))])
    for run in sorted(runs, key=lambda run: runs[run][-1].at)[-MAX_RUNS:]:
        files = [entry for entry in history.files_of(run) if entry.provider == provider]
        make = partial(_visit, history, runs[run])
        stored = content.archive.remembered(f"visit of {provider!a} in {run!a}", files, basis, make)
        visits.append(msgspec.json.decode(stored, type=Visit))
    return visits


def _visit(history: History, rows: list[Observation]) -> bytes:
    (pool,) = history.pooled(rows).values()
    graded = sorted((key, test.hash) for key, test in pool.tests.items() if test.rate is not None)
    series = hashlib.sha256(msgspec.json.encode(graded)).hexdigest()
    return msgspec.json.encode(
        Visit(result=pool.newest, suites=tuple(pool.expected), figure=figure(pool), series=series)
    )


def changes(pooled: Pool, observations: Sequence[Observation]) -> Tally:
    """A new model or new settings do not hide a change: they explain it."""

    def is_current(seen: Observation) -> bool:
        test = pooled.tests.get((seen.result.suite, seen.row.name))
        return test is not None and test.hash == seen.row.hash

    return newest_changes(observations, is_current)


def what_else_changed(found: Pair) -> list[str]:
    before, after = found.theirs.last.result, found.ours.last.result
    differences = [change.text for change in SetUp.of(after).changes_since(SetUp.of(before))]
    if Place.of(before).machine != Place.of(after).machine:
        differences.append(f"machine changed from {before.machine.name} to {after.machine.name}")
    return differences


def _prices(configured: Provider | None, newest: ResultHead) -> Prices:
    """Those that the costs are counted in: today's if the same model has any, else the stored ones."""
    priced = configured and configured.model == newest.model.requested and configured.prices != Prices()
    return configured.prices if configured and priced else newest.prices


def _charts(content: Content, provider: str, visits: Sequence[Visit]) -> list[Markup]:
    rates, times = [], []
    for visit in visits:
        at, found = visit.result.started_at, visit.figure
        if found.pass_rate is not None:
            rates.append(charts.Reading(at, found.pass_rate, visit.series, found.interval))
        if found.latency_avg_ms is not None:
            times.append(charts.Reading(at, found.latency_avg_ms / 1000, f"{visit.series} {found.machine.casefold()}"))
    axes = [(rates, "Pass rate", True), (times, "Average latency (seconds)", False)]
    return [content.chart(f"{provider} {axis[1]}", charts.history, *axis) for axis in axes if axis[0]]
