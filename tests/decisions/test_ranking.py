"""Ranks are shared where the tests cannot separate, and given only among the same tests."""

from hypothesis import given
from hypothesis import strategies as st

from merlin_site.decisions.ranking import rank
from tests.scores.pools import marked, outlines, pooled, ran


def table(*results, suites=None, **sizes):
    groups = rank(pooled(*results, suites=outlines(**sizes)), suites)
    return [[(standing.rank_text, standing.provider) for standing in group.standings] for group in groups]


def test_five_wins_share_a_rank_and_six_do_not():
    assert table(ran("a", "-----+"), ran("b", "++++++")) == [[("1=", "b"), ("1=", "a")]]
    assert table(ran("a", "------"), ran("b", "++++++")) == [[("1", "b"), ("2", "a")]]


def test_a_rank_is_one_more_than_the_number_shown_to_be_better():
    results = [ran(name, "+" * passes + "-" * (20 - passes)) for name, passes in (("a", 20), ("b", 19), ("c", 5))]
    assert table(*results) == [[("1=", "a"), ("1=", "b"), ("3", "c")]]


def test_the_best_and_worst_of_many_are_not_separated_by_luck():
    assert table(ran("a", "++++++"), ran("b", "+++---"), ran("c", "------")) == [
        [("1=", "a"), ("1=", "b"), ("1=", "c")]
    ]


def test_a_partial_figure_is_listed_last_without_a_rank():
    assert table(ran("a", "+ee"), ran("b", "+--"), ran("c", "+"), s=3) == [[("1", "b"), ("—", "a"), ("—", "c")]]
    assert table(ran("a", "ee"), s=2) == [[("—", "a")]]


def test_other_hashes_make_another_group_which_comes_last():
    old = [ran(name, marked("++", hash="old")) for name in "xyz"]
    results = [ran("a", "+-"), ran("b", "--"), ran("c", "++"), ran("c", "+", "extra"), *old]
    assert [[name for _, name in group] for group in table(*results, s=2)] == [["c", "a", "b"], ["x", "y", "z"]]


def test_choosing_a_suite_ranks_all_that_ran_it_and_no_others():
    results = [ran("a", "+-"), ran("b", "++"), ran("b", "-", "extra"), ran("c", "+", "extra")]
    assert table(*results, suites=["s"]) == [[("1=", "b"), ("1=", "a")]]


@given(st.lists(st.lists(st.text("+-", min_size=14, max_size=14), min_size=1, max_size=2), min_size=2, max_size=5))
def test_a_higher_pass_rate_never_has_a_worse_rank(providers):
    results = [ran(f"p{n}", marks, day=day) for n, runs in enumerate(providers) for day, marks in enumerate(runs)]
    [group] = rank(pooled(*results))
    ranks = [standing.rank for standing in group.standings]
    assert ranks[0] == 1
    assert ranks == sorted(ranks)


def test_a_larger_suite_that_came_later_unranks_nobody_whatever_its_run_is_called():
    earlier = [ran(name, "+-", day=9) for name in "abc"]
    later = [ran(name, "+++", "large", day=10) for name in "ab"]  # As text, "day10" comes before "day9".
    assert table(*earlier, *later, s=2, large=3) == [[("1=", "a"), ("1=", "b"), ("1=", "c")]]
