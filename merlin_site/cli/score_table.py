"""Prints providers' figures: those of one run, or of the whole history."""

from collections.abc import Iterable, Mapping

from msgspec.structs import asdict

from merlin_site import units
from merlin_site.scores.figures import Figure, figure, hard_suites
from merlin_site.scores.pooling import Pool
from merlin_site.scores.regression import Regression
from merlin_site.scores.wording import p_text
from merlin_site.terminal import print_table, say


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
    lines: list[tuple[str, str, Figure]] = []
    for name, pool in pools.items():
        lines += [(name, suite, figure(pool, [suite])) for suite in pool.expected]
        if len(pool.expected) > 1:
            lines.append((name, "all", figure(pool)))
    rows = [
        [
            name,
            suite,
            f.score_text,
            f.rate_text,
            units.duration(f.latency_avg_ms),
            f.ttft_text,
            f"{f.tokens_per_second:.1f}" if f.tokens_per_second else units.UNKNOWN,
            units.dollars(f.cost_usd),
        ]
        for name, suite, f in lines
    ]
    print_table(["Provider", "Suite", "Score", "Passed", "Latency", "TTFT", "Tok/s", "Cost"], rows, text_columns=2)
    _print_caveats({name: figure(pool) for name, pool in pools.items()})


def print_history(pools: Mapping[str, Pool]) -> None:
    """A table for each group of providers, on the tests that they share."""
    from merlin_site.scores.ranking import rank

    groups = rank(pools)
    for index, group in enumerate(groups):
        suites = ", ".join(group.suites) if len(group.suites) <= 6 else units.plural(len(group.suites), "suite")
        if index:
            say()
        say(f"On {suites}{', in an earlier version' if group.stale else ''}:")
        rows = [
            [
                standing.rank_text,
                standing.provider,
                str(f.runs),
                f.rate_text,
                f.interval_text,
                hard_suites(pools[standing.provider]).text,
                units.duration(f.latency_avg_ms),
                units.duration(f.latency_p95_ms),
                f.ttft_text,
                units.dollars(f.cost_usd),
                str(f.timed),
            ]
            for standing in group.standings
            for f in [standing.figure]
        ]
        headers = [
            "#",
            "Provider",
            "Runs",
            "Pass rate",
            "95% interval",
            "Hard Suites",
            "Avg",
            "p95",
            "TTFT",
            "Cost",
            "n",
        ]
        print_table(headers, rows, text_columns=2)
    say("\nAvg and p95 are latency, over n replies. TTFT is the median. Cost is for one pass over the tests.")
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
        say("* Timeouts count as not passed, and lowered this figure.")
    for name, f in figures.items():
        if f.caveats:
            say(f"{name}: {'; '.join(f.caveats)}")
        if f.judge_cost_usd is not None:
            say(f"{name}: judging cost {units.dollars(f.judge_cost_usd)}, which its own cost leaves out")
