"""A swap is advised only on a significant paired win."""

import random
import re
import shlex

import pytest

from merlin_site.config.settings import Role
from merlin_site.decisions.roster import advise
from merlin_site.scores.statistics import sign_test
from tests.archives import model, row
from tests.scores.pools import duel, marked, names, outlines, pooled, ran

UNDECIDED = "too few tests to tell"


def advice(*results, role=("s",), configured=None, limits=None, **sizes):
    suites = outlines(**sizes)
    return advise(
        {"analyst": Role(provider="held", suites=role, **(limits or {}))},
        pooled(*results, suites=suites),
        suites,
        configured,
    )[0]


def challenged(wins, losses, ties=0, **options):
    new, held = duel(wins, losses, ties)
    return advice(ran("new", new), ran("held", held), **options)


@pytest.mark.parametrize(
    ("wins", "losses", "verdict", "leader"),
    [
        (6, 0, "swap", "new"),
        (8, 1, "swap", "new"),
        (5, 0, UNDECIDED, "new"),
        (7, 1, UNDECIDED, "new"),
        (0, 0, "keep", None),
        (2, 2, "keep", None),
        (0, 9, "keep", None),
    ],
)
def test_the_verdict_follows_the_paired_record(wins, losses, verdict, leader):
    found = challenged(wins, losses, 3)
    assert (found.verdict, found.leader) == (verdict, leader)
    assert found.sentence.lower().startswith(verdict)
    assert re.search(rf"\b{wins} wins?, {losses} loss", found.sentence)
    assert "equal" not in found.sentence


def test_a_second_challenger_raises_the_bar():
    found = advice(ran("held", "------"), ran("new", "++++++"), ran("other", "+-----"))
    assert (found.verdict, found.leader, found.challenges[0].p_adjusted) == (UNDECIDED, "new", 0.0625)


def test_of_several_winners_the_best_is_named_and_then_the_quickest():
    slow, quick = marked("+" * 12, latency_ms=9000), marked("+" * 12, latency_ms=2000)
    found = advice(ran("held", "-" * 12), ran("good", "+" * 10 + "--"), ran("a-slow", slow), ran("quick", quick))
    assert (found.verdict, found.leader) == ("swap", "quick")
    assert "So do a-slow and good." in found.sentence
    assert "Time: 12.0 s more (24.0 s against 12.0 s) for 12 tests." in found.price


def test_only_the_roles_suites_count():
    assert (
        advice(ran("held", "+"), ran("new", "-"), ran("held", "-" * 9, "x"), ran("new", "+" * 9, "x")).verdict == "keep"
    )


def test_a_role_without_suites_is_judged_on_all_that_its_incumbent_ran():
    assert challenged(6, 0, role=()).verdict == "swap"


@pytest.mark.parametrize("held", [[], ran("held", "ee"), ran("held", "++", "other")])
def test_an_incumbent_without_results_gets_its_command(held):
    found = advice(held, ran("new", "++"), s=2)
    assert (found.verdict, found.leader, found.command) == (UNDECIDED, None, "merlin bench -p held --suite s")


def test_a_challenger_that_has_not_run_the_suites_gets_its_command():
    found = advice(ran("held", "+-"), ran("new", "++", "other"), s=2)
    assert (found.verdict, found.untested, found.command) == ("keep", ("new",), "merlin bench -p new --suite s")


def test_the_side_with_an_earlier_version_of_the_tests_is_the_one_to_run():
    found = advice(ran("held", marked("------", hash="old")), ran("new", "++++++"), s=6)
    assert (found.verdict, found.command) == ("keep", "merlin bench -p held --suite s")


def test_a_win_on_tests_that_have_since_changed_says_so():
    found = advice(ran("held", marked("------", hash="old")), ran("new", marked("++++++", hash="old")), s=6)
    assert "6 tests changed since" in found.sentence
    assert found.command == "merlin bench -p held,new --suite s"


def test_a_win_on_part_of_a_role_waits_for_the_rest():
    found = challenged(9, 0, role=("s", "big"), s=9, big=80)
    assert (found.verdict, found.command) == (UNDECIDED, "merlin bench -p held,new --suite big")
    assert found.sentence.endswith("80 of the role's tests have yet to be compared, and could undo that lead.")
    assert challenged(9, 0, role=("s", "of_unknown_size")).verdict == UNDECIDED


def test_one_error_does_not_hold_up_a_win_that_it_could_not_undo():
    assert advice(ran("held", "-" * 9), ran("new", "+" * 8 + "e"), s=9).verdict == "swap"
    assert advice(ran("held", "-" * 8), ran("new", "+" * 7 + "e"), s=8).verdict == UNDECIDED


def test_when_all_has_been_run_the_command_is_for_more_tests():
    found = challenged(2, 0, 4, s=6, small=5, large=100)
    assert found.command == "merlin bench -p held,new --suite large"


@pytest.mark.parametrize(("wins", "losses", "ties"), [(1, 0, 5), (3, 1, 2), (12, 8, 80)])
def test_the_tests_said_to_be_needed_would_about_settle_it(wins, losses, ties):
    needed = int(re.search(r"about ([\d,]+) tests", challenged(wins, losses, ties).sentence)[1].replace(",", ""))
    scale = needed / (wins + losses + ties)
    assert sign_test(round(wins * scale * 1.1), round(losses * scale * 1.1)) < 0.05
    assert sign_test(round(wins * scale * 0.7), round(losses * scale * 0.7)) > 0.05


def test_a_command_quotes_names_and_runs_an_unconfigured_model_by_its_tag():
    results = [ran("held", "+"), ran("it's $(new)", "+", "x"), ran("phi:3b", "+", "x")]
    found = advice(*results, configured=["held", "it's $(new)"])
    assert shlex.split(found.command) == ["merlin", "bench", "-p", "it's $(new)", "--model", "phi:3b", "--suite", "s"]


@pytest.mark.parametrize(
    ("limits", "results", "named"),
    [
        ({"max_vram_gb": 4}, [ran("big", "+" * 9, model=model("big", vram_bytes=3e9, spill_bytes=8e9))], "11.0 GB"),
        ({"needs": ("tools",)}, [ran("big", "+" * 9, model=model("big", tools=False))], "tool calling"),
        ({"needs": ("tools",)}, [ran("big", "+" * 9), ran("big", "u", "other")], "tool calling"),
        ({"max_latency_ms": 2000}, [ran("big", marked("+" * 9, latency_ms=2500))], "max_latency_ms"),
    ],
)
def test_a_model_that_breaks_a_limit_is_passed_over_and_the_limit_is_named(limits, results, named):
    field = [ran("held", "-" * 9), ran("fit", "+" * 6 + "---"), *results]
    assert advice(*field).leader == "big"
    found = advice(*field, limits=limits)
    assert (found.verdict, found.leader, list(found.unfit)) == ("swap", "fit", ["big"])
    assert named in found.sentence


def test_an_incumbent_that_breaks_its_own_limit_is_named():
    found = advice(ran("held", "+"), limits={"max_latency_ms": 10})
    assert "max_latency_ms" in found.incumbent_breaks
    assert found.incumbent_breaks in found.sentence


def swap_rate(trials, tests, challengers, *, held_runs=1, chance=None, gap=0.0):
    """How often a swap is advised, when each test has its own difficulty, the same for every model."""
    dice, swaps = random.Random(1), 0
    outcomes = [(row(name, "fail"), row(name)) for name in names(tests)]

    def run(name, chances, day=0):
        return ran(name, [pair[dice.random() < p] for pair, p in zip(outcomes, chances, strict=True)], day=day)

    for _ in range(trials):
        chances = [chance or dice.random() for _ in range(tests)]
        held = [run("held", chances, day) for day in range(held_runs)]
        others = [run(f"new{number}", [p + gap for p in chances]) for number in range(challengers)]
        swaps += advice(*held, *others).verdict == "swap"
    return swaps / trials


@pytest.mark.parametrize(
    "field",
    [
        {"tests": 6, "challengers": 7},
        {"tests": 80, "challengers": 1},
        {"tests": 80, "challengers": 6},
        {"tests": 80, "challengers": 1, "held_runs": 5, "chance": 0.9},
    ],
)
@pytest.mark.slow
def test_among_equal_models_a_swap_is_advised_at_most_5_percent_of_the_time(field):
    assert swap_rate(400, **field) <= 0.05


def test_a_model_that_is_30_points_better_is_usually_found():
    assert swap_rate(50, 80, 1, chance=0.5, gap=0.3) >= 0.9
