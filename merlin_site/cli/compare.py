"""`merlin compare`."""

from collections.abc import Callable, Iterator

import click

from merlin_site.cli.options import json_option, names_option, pass_config, scratch_option
from merlin_site.config.settings import Config
from merlin_site.decisions.comparison import Comparison, Difference, compare, tally
from merlin_site.decisions.comparison_wording import bounds_text, verdict_text
from merlin_site.decisions.history import History
from merlin_site.decisions.next_commands import command_for
from merlin_site.errors import refuse_unknown
from merlin_site.reports.table import Cell, Table, Text
from merlin_site.results.scratch import with_scratch_archive
from merlin_site.scores.pairing import By
from merlin_site.suites.catalog import load_suites, suite_paths
from merlin_site.text import units
from merlin_site.text.terminal import print_json, say

_MOST_NAMED = 12


@click.command()
@click.argument("a")
@click.argument("b")
@names_option("--suite", "suites", help="Only these suites. Default: all that both ran.")
@click.option(
    "--by",
    type=click.Choice(["pass", "score"]),
    default="pass",
    help="What wins a test: passing it (the default), or earning more of its points.",
)
@scratch_option
@json_option
@pass_config
def command(config: Config, a: str, b: str, suites: tuple[str, ...], as_json: bool, scratch: bool, by: By) -> None:
    """Compare providers A and B on the tests that both ran.

    Wins and losses are A's, and p is the exact two-sided sign test on the tests where the two differ.
    NAME@previous is a provider's set-up before this one, or else its run before. NAME@RUN is one of its runs.

    \b
    merlin compare qwen3:8b llama3.1:8b
    merlin compare qwen3:8b llama3.1:8b --suite coding,humaneval --json
    merlin compare qwen3:8b qwen3:8b@previous
    """
    config = with_scratch_archive(config) if scratch else config
    whole, paths = History(config), suite_paths(config)
    ran = {suite for name in (a, b) for suite in whole.suites_of(name) or whole.suites_of(name.rpartition("@")[0])}
    history = History(config, whole.archive, load_suites(config, sorted(ran & paths.keys())))
    try:
        ours, theirs = history.sides(a, b)
    finally:
        history.report_faults()
    refuse_unknown("suite", suites, sorted({*ran, *paths}))
    found = compare(ours, theirs, suites or None, by)
    if as_json:
        print_json(found)
        return
    say(verdict_text(found))
    if bounds := bounds_text(found):
        say(bounds)
    if found.tests:
        say()
        _table(found).print()
        say()
    for line in _remarks(found):
        say(line)
    if by == "pass" and len(tally(ours, theirs, suites or None, "score").tied) < found.ties:
        say("They earned different points on some of the tied tests. To count those, add --by score.")
    if (found.unpaired or found.changes or not found.tests) and {a, b} <= set(history.providers):
        names = suites or sorted({*ours.current, *theirs.current})
        # Only a whole run shows whether an error is the model's or an outage.
        stale = not (scratch or found.could_win or found.could_lose)
        rerun = command_for([a, b], names, {a: ours, b: theirs}, config.providers, stale=stale)
        say(f"To compare them on every test: {rerun}{' --scratch' if scratch else ''}")


def _table(found: Comparison) -> Table:
    stars = ["*" if timeouts else "" for timeouts in found.timeouts]
    table = Table()

    def add(name: str, change: Difference | None, unit: Callable[[float], str], on_a: str = "", on_b: str = "") -> None:
        a, b, gap = (unit(change.a), unit(change.b), _gap(change, unit)) if change else [units.UNKNOWN] * 3
        table.add(Text("", name), Cell(found.a, a + on_a), Cell(found.b, b + on_b), Cell("Difference", gap))

    if found.by == "score":
        add("Score", found.score, units.percent)
    add("Pass rate", found.pass_rate, units.percent, *stars)
    add("Time", found.time_ms, units.duration)
    add("VRAM", found.vram_bytes, units.size)
    if (spill := found.spill_bytes) and (spill.a or spill.b):
        add("System memory", spill, units.size)
    add("Cost", found.cost_usd, units.dollars)
    return table


def _gap(change: Difference, unit: Callable[[float], str]) -> str:
    gap = abs(change.difference)
    size = f"{gap * 100:.1f} points" if unit is units.percent else unit(gap)
    if not gap or size.startswith("<"):
        return size
    return f"+{size}" if change.difference > 0 else f"-{size}"


def _remarks(found: Comparison) -> Iterator[str]:
    if timeouts := [f"{n} for {name}" for name, n in zip((found.a, found.b), found.timeouts, strict=True) if n]:
        yield f"* Tests with a timeout, counted as not passed and as the time waited: {', '.join(timeouts)}."
    leads_in_points = found.a if found.score and found.score.difference > 0 else found.b
    if found.by == "score" and found.winner and found.score and found.winner != leads_in_points:
        yield f"{found.winner} wins more tests, but by small margins: it has not earned more points in all."
    if found.timed:
        yield f"Time is one pass over the {units.plural(found.timed, 'test')} timed on {found.machine}."
    elif found.tests:
        yield "Time is not compared: no test was timed for both on one machine at one concurrency."
    for name, tests in ((found.a, found.won), (found.b, found.lost)):
        if tests:
            yield f"{name} won: {units.listed(map('/'.join, tests), _MOST_NAMED)}"
    if found.stale:
        yield f"Stale: {units.plural(found.stale, 'test')} changed after both had run."
    if found.changes:
        yield f"Stale: since these answers, {', '.join(found.changes)}."
    if found.judged:
        yield f"Of these tests, {found.judged:,} rest on a model's opinion: {found.judges}."
    if found.judged_unlike:
        unlike = f"Different set-ups of the judge graded {units.plural(found.judged_unlike, 'test')}"
        yield f"{unlike}. To judge all alike: merlin regrade --judge"
    if found.unpaired:
        yield f"Left out: {units.plural(found.unpaired, 'test')} not graded for both in one version."
