"""A trial's error rates and lengths, in the seeded simulation of scripts/benchmark_trials.py."""

import random

import pytest

from merlin_site.decisions.betting import intervals
from scripts.benchmark_trials import CASES, FIELDS, decide, simulate, simulate_nights
from tests.sums import adder, lay_out_trial

TRIALS = 200


@pytest.mark.parametrize("case", ["Equal models", "Equal, with the holder's outages"])
@pytest.mark.slow
def test_equal_models_are_swapped_at_most_5_percent_of_the_time(case):
    assert simulate(CASES[case], TRIALS)[0].get("swap", 0) <= 0.05


@pytest.mark.parametrize(
    ("case", "verdict", "most_tests"),
    [("A 10-point lead", "swap", 200), ("A 20-point lead", "swap", 80), ("10 points worse", "keep", 80)],
)
@pytest.mark.slow
def test_a_real_gap_is_found_nine_times_in_ten_and_soon(case, verdict, most_tests):
    shares, tests = simulate(CASES[case], TRIALS)
    assert shares[verdict] >= 0.9
    assert tests <= most_tests


@pytest.mark.slow
def test_ten_level_challengers_seldom_give_a_swap_in_one_command_or_in_ten():
    """Separate trials gave 13%. So few nights can tell that from 5%, and no more."""
    one, ten = simulate_nights(FIELDS["Ten that are all level"], 60)
    assert one == ten
    assert one.swap <= 0.07


@pytest.mark.slow
def test_the_best_of_three_winners_is_named():
    one, ten = simulate_nights(FIELDS["+25, +10 and +10"], 30)
    assert one == ten
    assert one.best >= 0.95
    assert one.answers <= 1100


@pytest.mark.slow
def test_a_model_just_over_the_tolerance_is_called_no_worse_at_most_5_percent_of_the_time():
    assert simulate(CASES["Cheaper, and just over the tolerance"], TRIALS)[0].get("no_worse", 0) <= 0.05


@pytest.mark.parametrize(("outcome", "verdict"), [(1, "swap"), (-1, "keep")])
def test_a_test_that_was_left_out_counts_against_whichever_verdict_is_in_sight(outcome, verdict):
    rest = [outcome] * 30
    assert decide([None, *rest]) == decide([-outcome, *rest])
    assert decide([None, *rest])[0] == verdict


@pytest.mark.slow
def test_the_interval_holds_the_true_lead_at_every_look():
    dice = random.Random(1)
    lasts = [list(intervals(dice.choices((1, -1, 0), (0.3, 0.1, 0.6), k=60)))[-1][1] for _ in range(100)]
    assert sum(interval.low > 20 for interval in lasts) <= 5
    assert sum(interval.high < 20 for interval in lasts) <= 5
    assert max(interval.high - interval.low for interval in lasts) < 60


@pytest.mark.parametrize(("skill", "verdict"), [(0.3, "keep"), (0.8, "swap")])
@pytest.mark.slow
def test_the_command_stops_where_the_simulation_does(project, server, skill, verdict):
    lay_out_trial(project, server, adder(old=0.5, new=skill))
    [trial] = project.json("trial", "new")
    outcomes = ["-=+".index(mark) - 1 for mark in trial["outcomes"]]
    assert (trial["verdict"], trial["tests"]) == decide([*outcomes, 0]) == (verdict, len(outcomes))
