"""Providers' scores: their columns, those of a trial, and the tables of one run and of the whole history."""

from collections.abc import Iterable, Mapping

from msgspec.structs import asdict

from merlin_site.decisions.comparison_wording import interval_text, p_text
from merlin_site.decisions.trials import Trial
from merlin_site.reports.table import Cell, Table, Text
from merlin_site.scores.figures import Figure, figure, hard_suites
from merlin_site.scores.pooling import Pool
from merlin_site.scores.regression import Regression
from merlin_site.text import units
from merlin_site.text.terminal import say


def figure_cells(f: Figure | None, *columns: str, machine: str = "") -> list[Cell]:
    """The `columns` with these names. Give the `machine` where a table's timings come from several."""
    if f is None:
        return [Cell(column, units.UNKNOWN, None) for column in columns]
    latency = units.duration(f.latency_avg_ms) + ("*" if f.timeouts and f.timed else "")
    speed = f"{f.tokens_per_second:,.1f}" if f.tokens_per_second else units.UNKNOWN
    cells = [
        Cell("Points", f.score_text, f.score / f.points if f.points else None, highest_first=True),
        Cell("Pass rate", f.rate_text, f.pass_rate, highest_first=True),
        Cell("95% interval", f.interval_text),
        Cell("Avg latency", latency, f.latency_avg_ms, machine if f.timed else ""),
        Cell("p95 latency", units.duration(f.latency_p95_ms), f.latency_p95_ms),
        Cell("Samples", f.timed, f.timed, highest_first=True),
        Cell("First token", f.ttft_text, f.ttft_p50_ms),
        Cell("Tokens/s", speed, f.tokens_per_second, highest_first=True),
        Cell("Cost", units.dollars(f.cost_usd), f.cost_usd),
        Cell("Runs", f.runs, f.runs, highest_first=True),
    ]
    by_column = {cell.column: cell for cell in cells}
    return [by_column[column] for column in columns]


def trial_cells(trial: Trial) -> list[Cell]:
    lead = f"{trial.lead:+.0f}" if trial.tests else units.UNKNOWN
    interval = interval_text(trial.low, trial.high) if trial.tests else ""
    return [
        Cell("Lead", lead, trial.lead if trial.tests else None, interval, unit="in points", highest_first=True),
        Cell("Tests", f"{trial.tests:,}", trial.tests, highest_first=True),
    ]


def trial_row(trial: Trial) -> list[Cell]:
    names = [Text("Trial of", trial.challenger), Text("Against", trial.against)]
    return [*names, Text("Verdict", trial.verdict), *trial_cells(trial)]


def figures_json(pools: Mapping[str, Pool]) -> list[dict[str, object]]:
    return [
        {
            "provider": name,
            "model": pool.newest.model,
            **asdict(figure(pool)),
            "hard_suites": hard_suites(pool),
            "regression": pool.regression,
            "suites": {suite: figure(pool, [suite]) for suite in pool.expected},
        }
        for name, pool in pools.items()
    ]


def print_run(pools: Mapping[str, Pool]) -> None:
    table = Table()
    for name, pool in pools.items():
        figures = [(suite, figure(pool, [suite])) for suite in pool.expected]
        if len(figures) > 1:
            figures.append(("all", figure(pool)))
        for suite, f in figures:
            cells = figure_cells(f, "Points", "Pass rate", "Avg latency", "First token", "Tokens/s", "Cost")
            table.add(Text("Provider", name), Text("Suite", suite), *cells)
    table.print()
    _print_caveats({name: figure(pool) for name, pool in pools.items()})


def print_history(pools: Mapping[str, Pool]) -> None:
    """A table for each group of providers, on the tests that they share."""
    from merlin_site.decisions.ranking import rank

    groups = rank(pools)
    for index, group in enumerate(groups):
        suites = ", ".join(group.suites) if len(group.suites) <= 6 else units.plural(len(group.suites), "suite")
        if index:
            say()
        say(f"On {suites}{', in an earlier version' if group.stale else ''}:")
        table = Table()
        for standing in group.standings:
            table.add(
                Text("#", standing.rank_text),
                Text("Provider", standing.provider),
                *figure_cells(standing.figure, "Runs", "Pass rate", "95% interval"),
                Cell("Hard Suites", hard_suites(pools[standing.provider]).text),
                *figure_cells(standing.figure, "Avg latency", "p95 latency", "First token", "Cost", "Samples"),
            )
        table.print()
    say("\nSamples counts the timed replies. First token is their median. Cost is for one pass over the tests.")
    _print_caveats({standing.provider: standing.figure for group in groups for standing in group.standings})
    for group in groups:
        for pool in (pools[standing.provider] for standing in group.standings):
            if others := [suite for suite in pool.current if suite not in group.suites]:
                rates = [f"{suite} ({figure(pool, [suite]).rate_text})" for suite in others]
                say(f"{pool.provider} also ran {units.listed(rates, 6)}; --suite ranks those that ran a suite.")
    if gone := sorted({suite for pool in pools.values() for suite in pool.expected if suite in pool.gone}):
        say(f"No file holds {units.listed(gone, 6)} any longer, so those results are in no rank.")
    print_regressions(pool.regression for pool in pools.values())


def print_regressions(regressions: Iterable[Regression | None]) -> None:
    for found in filter(None, regressions):
        say(f"Regression: {found.provider} passes {found.rates_text}: {found.text} ({p_text(found.p)}).")


def _print_caveats(figures: Mapping[str, Figure]) -> None:
    if any(f.timeouts for f in figures.values()):
        say("* Timeouts count as not passed, and as the time that was waited.")
    for name, f in figures.items():
        if f.caveats:
            say(f"{name}: {'; '.join(f.caveats)}")
        if f.judge_cost_usd is not None:
            say(f"{name}: judging cost {units.dollars(f.judge_cost_usd)}, which its own cost leaves out")
