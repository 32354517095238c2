"""History pools only like with like."""

import pytest

from merlin_site.config.settings import Prices
from merlin_site.results.records import Settings
from merlin_site.scores.figures import figure
from tests.archives import model
from tests.scores.pools import marked, outlines, pooled, ran


def rate(*results, **options):
    return figure(pooled(*results, **options)["a"]).pass_rate


def test_each_test_is_averaged_over_its_runs_before_the_tests_are():
    assert rate(ran("a", "+-"), ran("a", "+", day=1), ran("a", "+", day=2)) == 0.5


@pytest.mark.parametrize(
    "change",
    [
        {"model": model("another")},
        {"model": model("a", digest="new")},
        {"model": model("a-2026", requested="a")},
        {"settings": Settings(type="openai")},
        {"settings": Settings(type="ollama", seed=7)},
        {"settings": Settings(type="ollama", options={"top_k": 1})},
        {"settings": Settings(type="ollama", thinking_tokens=512)},
        {"settings": Settings(type="ollama", max_context_tokens=2048)},
    ],
)
def test_another_model_or_setting_starts_afresh(change):
    assert rate(ran("a", "--"), ran("a", "++", day=1, **change)) == 1


@pytest.mark.parametrize(
    "change",
    [{"prices": Prices(cost_per_hour=1)}, {"settings": Settings(type="ollama", concurrency=4)}, {"machine": "other"}],
)
def test_prices_concurrency_and_machines_do_not_split_a_pass_rate(change):
    assert rate(ran("a", "--"), ran("a", "++", day=1, **change)) == 0.5


def test_going_back_to_a_model_brings_back_its_history():
    assert rate(ran("a", "--"), ran("a", "--", day=1, model=model("b")), ran("a", "++", day=2)) == 0.5


def test_a_run_without_a_reply_neither_hides_nor_mixes_the_snapshots_behind_an_alias():
    old, new = model("a-1", requested="a"), model("a-2", requested="a")
    outage = ran("a", "ee", day=2, model=model("a", confirmed=False))
    assert rate(ran("a", "--", model=old), ran("a", "++", day=1, model=new), outage) == 1


def test_the_newest_row_of_a_test_says_which_hash_counts():
    assert rate(ran("a", "--"), ran("a", marked("+", hash="new"), day=1)) == 0.5


def test_an_earlier_version_of_a_test_is_stale():
    tests = pooled(ran("a", "++"), ran("a", marked("+", hash="old"), day=1), suites=outlines(s=2))["a"].tests
    assert [test.stale for test in tests.values()] == [True, False]


def test_a_test_that_left_the_suite_no_longer_counts():
    assert rate(ran("a", "++-"), suites=outlines(s=2)) == 1


def test_timings_come_from_the_newest_machine_alone():
    slow, quick = marked("+", latency_ms=9000), marked("+", latency_ms=100)
    found = figure(pooled(ran("a", slow, machine="laptop"), ran("a", quick, day=1, machine="tower"))["a"])
    assert (found.machine, found.latency_avg_ms, found.timed, found.runs) == ("tower", 100, 1, 2)


def test_a_suite_that_only_an_earlier_model_ran_is_stale_even_alone():
    new = model("a", digest="new")
    pool = pooled(ran("a", "--", "old"), ran("a", "+-", day=1, model=new), ran("a", "+", "x", day=1, model=new))["a"]
    assert (figure(pool.only(["old"])).stale, figure(pool.only(["s"])).stale) == (True, False)
    assert (list(pool.only(["x"]).tests), figure(pool.only(["s"])).pass_rate) == ([("x", "t0")], 0.5)


def test_providers_of_one_model_stay_apart():
    assert rate(ran("a", "++"), ran("b", "--", day=1, model=model("a"))) == 1
