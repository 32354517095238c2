"""Intervals, percentiles and the sign test, against worked values."""

import itertools
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from merlin_site.scores.statistics import holm, p95, paired_interval, sign_test, wilson


@pytest.mark.parametrize(
    ("passes", "tests", "expected"),
    [
        (0, 6, (0, 0.3903)),
        (4, 6, (0.3, 0.9032)),
        (6, 6, (0.6097, 1)),
        (24, 30, (0.6269, 0.9049)),
        (66, 82, (0.7063, 0.8762)),
    ],
)
def test_wilson_matches_worked_values(passes, tests, expected):
    assert wilson(passes, tests) == pytest.approx(expected, abs=5e-5)


@given(st.integers(1, 5000), st.floats(0, 1))
def test_an_interval_holds_its_rate_and_stays_within_0_and_1(tests, rate):
    low, high = wilson(round(rate * tests * 3) / 3, tests)
    assert 0 <= low <= round(rate * tests * 3) / 3 / tests <= high <= 1


def test_wilson_covers_about_95_percent_at_six_tests():
    def coverage(p):
        covered = [k for k in range(7) if wilson(k, 6)[0] <= p <= wilson(k, 6)[1]]
        return sum(math.comb(6, k) * p**k * (1 - p) ** (6 - k) for k in covered)

    assert sum(coverage(p / 100) for p in range(1, 100)) / 99 == pytest.approx(0.955, abs=0.01)


@pytest.mark.parametrize(
    ("wins", "losses", "p"),
    [(5, 0, 0.0625), (6, 0, 0.03125), (7, 1, 0.0703), (8, 1, 0.0391), (10, 2, 0.0386), (0, 0, 1), (3, 3, 1)],
)
def test_the_sign_test_matches_worked_values_from_either_side(wins, losses, p):
    assert sign_test(wins, losses) == sign_test(losses, wins) == pytest.approx(p, abs=5e-5)


@pytest.mark.parametrize("wins", range(10))
def test_the_sign_test_is_the_share_of_coin_tosses_at_least_as_lopsided(wins):
    leads = [abs(sum(tosses)) for tosses in itertools.product((1, -1), repeat=9)]
    assert sign_test(wins, 9 - wins) == sum(lead >= abs(2 * wins - 9) for lead in leads) / 2**9


def test_the_sign_test_holds_for_a_whole_dataset():
    # By the normal approximation, z = 279 / sqrt(20,000) = 1.973.
    assert sign_test(10_140, 9_860) == pytest.approx(0.0485, abs=1e-4)
    assert sign_test(5000, 0) == 0


def test_holm_steps_down_and_keeps_the_order_given():
    assert holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])
    assert holm([0.6, 0.9]) == [1, 1]
    assert holm([]) == []


@pytest.mark.parametrize(("count", "rank"), [(1, 1), (8, 8), (19, 19), (20, 19), (21, 20), (60, 57), (100, 95)])
def test_p95_is_the_nearest_rank(count, rank):
    assert p95(range(count, 0, -1)) == rank


@pytest.mark.parametrize(
    ("wins", "losses", "tests", "bounds"),
    [(0, 0, 30, (-0.1135, 0.1135)), (0, 1, 104, (-0.0525, 0.0263)), (6, 0, 6, (0.2193, 1))],
)
def test_the_paired_interval_where_it_has_a_closed_form(wins, losses, tests, bounds):
    """With no wins the lower bound is Wilson's on the losses, and with only wins it is twice Wilson's less 1."""
    assert paired_interval(wins, losses, tests) == pytest.approx(bounds, abs=1e-4)
