"""The work that a run has before it, and how long that took last time."""

from collections.abc import Mapping

from merlin_site.config.settings import Config
from merlin_site.decisions.history import History
from merlin_site.reports.table import Cell, Table, Text
from merlin_site.results.status import Item, suites_of
from merlin_site.text import units


def work_table(work: Mapping[str, list[Item]], times: Mapping[str, list[float | None]]) -> Table:
    rows = [_row(name, ", ".join(suites_of(items)), times[name]) for name, items in work.items()]
    if len(rows) > 1:
        rows.append(_row("all", "", [time for provider in times.values() for time in provider]))
    return Table(rows)


def last_times(config: Config, work: Mapping[str, list[Item]]) -> dict[str, list[float | None]]:
    history, times = History(config), {}
    for name, items in work.items():
        last = {}
        for suite in suites_of(items):
            tests = {test for other, test, _ in items if other == suite}
            for test, answers in history.graded(name, suite, tests).items():
                last[suite, test] = answers.newest[-1].row.latency_ms or 0
        times[name] = [last.get((suite, test)) for suite, test, _ in items]
    return times


def _row(name: str, suites: str, times: list[float | None]) -> list[Cell]:
    known = [time for time in times if time is not None]
    part = "" if len(known) == len(times) else f" for {len(known)} of them"
    took = units.duration(sum(known)) + part if known else "never run"
    return [Text("Provider", name), Text("Suites", suites), Cell("Tests", len(times)), Cell("Last time", took)]
