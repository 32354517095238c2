"""At every level of every family, each lazy solver passes at most one in ten of the tests that it applies to.

Those of the two families of projects are in test_projects.py.
"""

from collections import defaultdict
from statistics import mean

import pytest

from tests.generators import lazy_analyst, lazy_engineer, lazy_scout
from tests.generators.made import LEVELS
from tests.generators.rows import passes, rows

pytestmark = pytest.mark.slow

LAZY = [
    *(lazy_scout.ticket, lazy_scout.log, lazy_scout.routing, lazy_scout.formatting, lazy_scout.dispatch),
    *(lazy_engineer.function, lazy_engineer.repair, lazy_engineer.output, lazy_engineer.query, lazy_engineer.settings),
    *(lazy_analyst.table, lazy_analyst.money, lazy_analyst.schedule, lazy_analyst.dependencies, lazy_analyst.reports),
]


def is_accepted(test, reply):
    """A dict holds the names that an answer in code defines. The hidden tests run on it here, which is quicker."""
    if isinstance(reply, dict):
        try:
            exec(test.checks[0].tests, reply)
        except AssertionError:
            return False
        return True
    return passes(test, reply) if isinstance(reply, str) else passes(test, reply, "Done.")


@pytest.mark.parametrize("solvers", LAZY)
def test_no_lazy_solver_passes_over_a_tenth(solvers):
    verdicts = defaultdict(list)
    for test in rows(solvers.__name__):
        for name, reply in solvers(test):
            verdicts[test.level, name].append(is_accepted(test, reply))
    assert {level for level, _ in verdicts} == set(LEVELS)
    assert {
        solver: f"{sum(passed)} of {len(passed)}" for solver, passed in verdicts.items() if mean(passed) > 0.1
    } == {}
