"""The order in which a trial asks its tests.

It depends on the suites alone. So an incumbent's answers serve every challenger, and running a trial again meets the
same tests and reaches the same verdict.
"""

import hashlib
import heapq
import math
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import count, islice

from merlin_site.scores.setups import TestKey
from merlin_site.suites.generation import row_name
from merlin_site.suites.records import Suite, Test

POPULATION = 600
"""Generated tests fill the suites up to this many, which sets their share beside the fixed tests."""


def trial_order(suites: Iterable[Suite], most: int) -> list[TestKey]:
    """Each fixed test arrives at a random time between 0 and 1, and generated tests arrive in random streams."""
    distinct: dict[tuple[str, str], tuple[str, Test]] = {}
    for suite in sorted(suites, key=lambda suite: suite.name):
        for test in suite.tests:
            distinct.setdefault((test.name, test.hash), (suite.name, test))
    fixed = sorted((_chance(s, test.name), s, test.name) for s, test in distinct.values() if not test.generator)
    families = Counter((name, test.family) for name, test in distinct.values() if test.generator)
    rate = max(1, (POPULATION - len(fixed)) / max(1, families.total()))
    # Every row that `bench` asks begins a stream, so each family and level keeps the share that it has there.
    streams = [_stream(*key, first, size, rate) for key, size in families.items() for first in range(1, size + 1)]
    return [(suite_name, test_name) for _, suite_name, test_name in islice(heapq.merge(fixed, *streams), most)]


def _stream(suite: str, family: str, first: int, step: int, rate: float) -> Iterator[tuple[float, str, str]]:
    """A Poisson process, so that what arrives next does not depend on what has arrived."""
    time = 0.0
    for number in count(first, step):
        name = row_name(family, number)
        time -= math.log(_chance(suite, name)) / rate
        yield time, suite, name


def _chance(suite: str, test: str) -> float:
    """A fixed number that is spread evenly between 0 and 1."""
    digest = hashlib.sha256(f"trial/{suite}/{test}".encode()).digest()
    return (int.from_bytes(digest[:6]) + 0.5) / 2**48
