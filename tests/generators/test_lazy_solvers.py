"""At every level of every family, each lazy solver passes at most one in ten of the tests that it applies to."""

from collections import defaultdict
from statistics import mean

import pytest

from tests.generators import lazy_scout
from tests.generators.made import LEVELS
from tests.generators.rows import passes, rows

pytestmark = pytest.mark.slow

LAZY = [lazy_scout.ticket, lazy_scout.log, lazy_scout.routing, lazy_scout.formatting, lazy_scout.dispatch]


def is_accepted(test, reply):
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
