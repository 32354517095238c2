"""Many rows of a built-in family, as the suite's own templates make them into tests."""

import functools
import json
from collections import defaultdict
from unittest import mock

from merlin_site.grading.examples import play
from merlin_site.grading.grader import Grader
from merlin_site.suites import generation
from merlin_site.suites.loading import load_suite
from tests.builtin.graded import SUITES, suite
from tests.generators.made import row

ROWS = 200
FAMILIES = {test.family: name for name in ("scout", "engineer", "analyst") for test in suite(name).tests}


def _make(source, _path, numbers):
    """The rows that a generator's own process would send, from those that the other tests have made already."""
    return [json.loads(json.dumps(row(source.generator, source.level_of(number), number))) for number in numbers]


@functools.cache
def _families(name):
    further = [f"{family}_{number}" for family in FAMILIES for number in range(1, ROWS + 1)]
    families = defaultdict(list)
    with mock.patch.object(generation, "_make", _make):
        tests = load_suite(SUITES / f"{name}.toml", generate=True, further=further).tests
    for test in tests:
        families[test.family].append(test)
    return families


def rows(family):
    tests = _families(FAMILIES[family])[family]
    assert len(tests) == ROWS
    return tests


def passes(test, *script):
    return Grader().grade(test, play(test, script)).status == "pass"
