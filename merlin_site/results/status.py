"""How much of a plan is done."""

from collections.abc import Iterable

from merlin_site.results.archive import Observation
from merlin_site.results.records import Plan

Item = tuple[str, str, int]
"""A suite, a test and a repeat."""


def suites_of(items: Iterable[Item]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(suite for suite, _, _ in items))


def outstanding(plan: Plan, observations: Iterable[Observation]) -> dict[str, list[Item]]:
    """What each planned provider still has to be asked, in running order. An error is asked again.

    Repeats are whole passes, so that a server's prompt cache does not answer for the model.
    """
    done = {
        (seen.result.provider, seen.result.suite, seen.row.name, seen.row.repeat)
        for seen in observations
        if seen.result.run == plan.run and seen.row.status != "error"
    }
    return {
        name: [
            (suite, test, repeat)
            for repeat in range(1, plan.repeat + 1)
            for suite, tests in provider.work.items()
            for test in tests
            if (name, suite, test, repeat) not in done
        ]
        for name, provider in plan.providers.items()
    }
