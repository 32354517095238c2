"""The results post claims only what the data shows."""

import re

import pytest

from merlin_site.config.settings import Site
from merlin_site.results.records import Machine
from tests.archives import model
from tests.site.blog.campaigns import Campaign

PAIR = ["cat:8b", "yak:32b"]


def duel(project, small, large, **fields):
    run = Campaign(project, providers=PAIR)
    run.measure("cat:8b", small)
    run.measure("yak:32b", large, **fields)
    return run.post("results")


@pytest.mark.slow
def test_eight_models_on_six_tasks(project):
    post = Campaign(project).measure_all().post("results")
    assert "fox:12b has the best pass rate among 8 ranked models: 83% of 6 tasks, for 10/12 points." in post
    assert "too few tests to tell any of the models apart" in post
    assert "1= | yak:32b | 67%* | 30–90% | 8/12* | 2 timeouts (100% without them) |" in post
    assert "1 task (invoice) was passed by every ranked model. So the order rests on the other 5 tasks." in post
    assert "extract | ✓ 2 | ◐ 1 | ✓ 2 | ✓ 2 | ✓ 2 | ✓ 2 | ◐ 1 | ✗ 0 |" in post
    assert "ant:4b | 12.0 s | 6 | 60.0 | 3.5 GB | none |" in post
    assert "1.3 | 11.0 GB | 8.5 GB |" in post
    assert "Wrong answer | Timed out | fox:12b | 5 | 0 | 1 | 0 | gnu:14b | 4 | 1 | 1 | 0 |" in post
    assert "yak:32b | 4 | 0 | 0 | 2 |" in post
    assert "Against fox:12b it had 1 win, 2 losses and 3 ties (p = 1 after correcting for the 7" in post
    assert "Both of its losses came from timeouts" in post
    assert "ant:4b was the quickest, at 12.0 s, and yak:32b the slowest" in post
    assert "14.6 times as long" in post
    assert "equal" not in post


@pytest.mark.parametrize(
    ("small", "large", "verdict"),
    [
        ("------", "++++++", "Yes, if quality comes first."),
        ("++++++", "------", "No. It lost"),
        ("+++---", "++++++", "Too few tests to tell."),
        ("+++---", "+++---", "Not on this evidence."),
        ("++++++", "tttttt", "Not within the time limit."),
        ("eeeeee", "++++++", "This run cannot say."),
    ],
)
def test_whether_the_offloaded_model_was_worth_the_wait(project, small, large, verdict):
    assert f"Was yak:32b worth the wait? {verdict}" in duel(project, small, large)


@pytest.mark.parametrize(("spill_mb", "matters"), [(100, False), (600, True)])
def test_only_a_spill_that_matters_is_called_one(project, spill_mb, matters):
    post = duel(project, None, None, model=model("yak:32b", vram_bytes=3 * 10**9, spill_bytes=spill_mb * 10**6))
    assert ("worth the wait" in post, "Every model fitted" in post) == (matters, not matters)


def test_the_verdict_and_the_chart_come_first_and_the_matrix_is_folded(project):
    run = Campaign(project).measure_all()
    source = run.source("results")
    order = [
        "best pass rate",
        'class="chart"',
        f"runs/{run.id}.html",
        "## Rankings",
        "<details",
        "liars",
    ]
    assert sorted(order, key=source.index) == order


def test_the_chart_shows_a_model_that_lacks_tools_and_names_one_that_it_cannot_show(project):
    run = Campaign(project, providers=("ant:4b", "bee:7b", "cat:8b", "doe:8b"))
    for name, marks in {"ant:4b": "+++++u", "bee:7b": "++--++", "cat:8b": "+++++-"}.items():
        run.measure(name, marks)
    run.measure("doe:8b", machine=Machine(name="laptop"))
    chart = re.search(r'<div class="chart".*', run.source("results"))[0]
    assert [name in chart for name in ("ant:4b", "bee:7b", "cat:8b", "doe:8b")] == [True, True, True, False]
    assert "leaves out doe:8b" in run.post("results")


def test_losing_to_the_luckiest_of_several_rivals_is_not_a_defeat(project):
    run = Campaign(project, providers=["ant:4b", *PAIR])
    for name, marks in {"ant:4b": "+-----", "cat:8b": "++++++", "yak:32b": "------"}.items():
        run.measure(name, marks)
    post = run.post("results")
    assert "worth the wait? Not on this evidence." in post
    assert "0 wins, 6 losses and 0 ties (p = 0.0625 after correcting for the 2 models that fit)" in post


def test_a_significant_win_leads_the_post(project):
    post = duel(project, "------", "++++++")
    assert "It stands alone in first place" in post


def test_times_from_two_machines_are_not_compared(project):
    post = duel(project, None, None, machine=Machine(name="laptop"))
    assert "not timed on the same machine" in post
    assert "times as long" not in post
    assert "was the quick" not in post


def test_on_a_cpu_nothing_is_said_to_fit_or_spill(project):
    post = Campaign(project).measure_all(cpu=True).post("results")
    assert "Every model ran on the CPU" in post
    assert not any(words in post for words in ("worth the wait", "spill", "Fits", "0 MB"))


def test_a_run_of_timeouts_names_no_winner(project):
    post = Campaign(project).measure_all("tttttt").post("results")
    assert "No ranked model answered any of the 6 tasks in time." in post
    assert "best pass rate" not in post


def test_a_few_errors_count_against_a_model(project):
    post = duel(project, "+++++e", "+-----")
    assert "1= | cat:8b | 83%† | 44–97% | 10/12† | 1 error, counted as not passed (100% without it) |" in post


def test_many_errors_leave_a_model_unranked(project):
    post = duel(project, "+++eee", "+-----")
    assert "— | cat:8b | 100% | 44–100% | 6/6 | partial: 3 of 6 tests; 3 errors |" in post
    assert "none to rank it against" in post
    assert "cat:8b is not ranked, as it has a graded answer to only 3 of 6 tasks." in post


def test_a_run_that_measured_nothing_shows_no_earlier_figures_as_its_own(project):
    Campaign(project).measure_all()
    run = Campaign(project, 1, PAIR)
    run.give_up("cat:8b")
    run.measure("yak:32b", "eeeeee")
    post = run.post("results")
    assert "ended without a graded answer" in post
    assert f"merlin bench --resume {run.id}" in post
    assert "Rankings" not in post


def test_the_post_waits_for_every_repeat(project):
    run = Campaign(project, providers=["cat:8b"], repeat=2)
    run.measure("cat:8b", "++++++")
    assert run.post("results") is None
    run.measure("cat:8b", "+++---", repeat=2)
    assert "cat:8b | 75% | 36–94% | 9/12 |" in run.post("results")


def test_a_skip_note_counts_only_for_its_suites_and_until_the_work_is_resumed(project):
    run = Campaign(project, providers=PAIR)
    run.measure("cat:8b")
    run.give_up("yak:32b", suites=("another",))
    assert run.post("results") is None
    run.give_up("yak:32b")
    assert "yak:32b was skipped: the model is not pulled" in run.post("results")
    run.measure("yak:32b", "+++")
    assert run.post("results") is None
    run.measure("yak:32b", "   +++")
    assert "skipped" not in run.post("results")


def test_a_hidden_provider_is_in_neither_post(project):
    run = Campaign(project).measure_all()
    for kind in ("kickoff", "results"):
        post = run.post(kind, site=Site(hide_providers=("fox:12b", "cat:8b")))
        assert [name in post for name in ("ant:4b", "fox:12b", "cat:8b")] == [True, False, False]


def test_times_are_compared_among_the_models_that_were_asked_the_same_tasks(project):
    run = Campaign(project, providers=("ant:4b", "bee:7b", "cat:8b"))
    for name, marks in {"ant:4b": "+++++u", "bee:7b": "++--+u", "cat:8b": "++++++"}.items():
        run.measure(name, marks)
    quicker = "Of the 2 models timed on the same 5 tasks, ant:4b was the quicker, at 10.0 s, and bee:7b the slower"
    assert quicker in run.post("results")
