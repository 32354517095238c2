"""`compare`, regressions, trials and a provider's page pair answers, and compare timings, by the same rules."""

import pytest
from msgspec.structs import replace

from merlin_site.decisions.comparison import compare
from merlin_site.decisions.savings import Savings
from merlin_site.results.records import Judged, Machine
from merlin_site.scores.regression import find_regression
from merlin_site.site.provider_pages import changes
from tests.archives import SETTINGS
from tests.scores.pools import marked, pooled, ran

STRICT, LENIENT = (Judged(setups={"judge": setup}, models=("judge",)) for setup in ("strict", "lenient"))


def repeats(*marks):
    return [each for number, mark in enumerate(marks, 1) for each in marked(mark * 9, repeat=number)]


@pytest.mark.parametrize(
    ("earlier", "later", "worse"),
    [
        pytest.param(repeats("+"), repeats("-"), 9, id="a plain fall"),
        pytest.param(repeats("+"), repeats("-", "-", "+"), 0, id="the newest of unequal repeats passes"),
        pytest.param(repeats("+"), repeats("+", "+", "-"), 9, id="the newest of unequal repeats fails"),
        pytest.param(marked("+" * 9, judged=LENIENT), marked("-" * 9, judged=STRICT), 0, id="a stricter judge"),
        pytest.param(repeats("+"), repeats("t"), 0, id="an outage"),
    ],
)
def test_all_find_the_same_tests_worse(earlier, later, worse):
    rows = [*ran("a", earlier), *ran("a", later, day=1)]
    sides = pooled(ran("then", earlier), ran("now", later))
    regression = find_regression(rows, lambda seen: True)
    assert compare(sides["now"], sides["then"]).losses == worse
    assert (len(regression.worse) if regression else 0) == worse
    assert len(changes(pooled(rows)["a"], rows).lost) == worse


@pytest.mark.parametrize(
    ("concurrency", "hosted", "comparable"), [(1, False, True), (4, False, False), (4, True, True)]
)
def test_compare_and_a_trial_agree_on_which_timings_are_comparable(concurrency, hosted, comparable):
    ours = ran("a", "+", settings=replace(SETTINGS, concurrency=concurrency))
    ours = [replace(s, result=replace(s.result, machine=Machine(name="testbed", hosted=hosted))) for s in ours]
    theirs, savings = ran("b", "+"), Savings()
    savings.add(ours[0], theirs[0])
    pools = pooled(ours, theirs)
    assert (savings.price().time_ms is not None) == comparable
    assert (compare(pools["a"], pools["b"]).time_ms is not None) == comparable
