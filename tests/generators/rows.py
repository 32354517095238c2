"""Many rows of a built-in family, as the suite's own templates make them into tests."""

import functools
from collections import defaultdict

from merlin_site.suites.examples import play
from merlin_site.suites.grading import Grader
from merlin_site.suites.loading import load_suite
from tests.builtin.graded import SUITES, suite

ROWS = 200
FAMILIES = {test.family: name for name in ("scout", "engineer", "analyst") for test in suite(name).tests}


@functools.cache
def _families(name):
    further = [f"{family}_{number}" for family in FAMILIES for number in range(1, ROWS + 1)]
    families = defaultdict(list)
    for test in load_suite(SUITES / f"{name}.toml", generate=True, further=further).tests:
        families[test.family].append(test)
    return families


def rows(family):
    tests = _families(FAMILIES[family])[family]
    assert len(tests) == ROWS
    return tests


def passes(test, *script):
    return Grader().grade(test, play(test, script)).status == "pass"
