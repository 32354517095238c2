"""Prints the work that a run has before it, and how long that took last time."""

from collections.abc import Mapping

from merlin_site import units
from merlin_site.config import Config
from merlin_site.providers.address import key_variable
from merlin_site.results.status import Item, suites_of
from merlin_site.scores.history import History
from merlin_site.terminal import print_json, print_table, say


def print_work(config: Config, run: str | None, work: Mapping[str, list[Item]], as_json: bool) -> None:
    times = _last_times(config, work) if work else {}
    if as_json:
        providers = [_as_json(config, name, items, times[name]) for name, items in work.items()]
        print_json({"run": run if work else None, "providers": providers})
    elif not work:
        say("Nothing to run.")
    else:
        rows = [
            [name, ", ".join(suites_of(items)), str(len(items)), _took(times[name])] for name, items in work.items()
        ]
        total = [time for provider in times.values() for time in provider]
        if len(rows) > 1:
            rows.append(["all", "", str(len(total)), _took(total)])
        if run:
            say(f"Run {run}")
        print_table(["Provider", "Suites", "Tests", "Last time"], rows, text_columns=2)


def _last_times(config: Config, work: Mapping[str, list[Item]]) -> dict[str, list[float | None]]:
    history, times = History(config), {}
    for name, items in work.items():
        last = {}
        for suite in suites_of(items):
            tests = {test for other, test, _ in items if other == suite}
            for test, answers in history.graded(name, suite, tests).items():
                last[suite, test] = answers.newest[-1].row.latency_ms or 0
        times[name] = [last.get((suite, test)) for suite, test, _ in items]
    return times


def _took(times: list[float | None]) -> str:
    known = [time for time in times if time is not None]
    part = "" if len(known) == len(times) else f" for {len(known)} of them"
    return units.duration(sum(known)) + part if known else "never run"


def _as_json(config: Config, name: str, items: list[Item], times: list[float | None]) -> dict[str, object]:
    provider = config.providers.get(name)
    return {
        "name": name,
        "runner": provider.runner_labels if provider else (),
        "api_key_env": key_variable(provider) if provider else None,
        "suites": suites_of(items),
        "tests": len(items),
        "last_time_ms": units.total(times),
    }
