"""Copies of a test count once, and no verdict rests on an outage or on the tests that errors left out."""

import pytest
from msgspec.structs import replace

from merlin_site.scores.statistics import wilson
from tests.archives import Run
from tests.quizzes import ONLY_OURS
from tests.scores.pools import marked
from tests.servers import ModelServer

GATE = """[merlin.gate]
latency_p95_ms = false
ttft_p50_ms = false
adversarial_cost_usd = false
tool_call_ratio = false
verify_median_ms = false
regression = "fail"
"""
GATE_ON_THE_QUIZ = 'min_pass_rate = 0.8\nlatency_suites = ["quiz"]\n'
ROLE = '[merlin.roster.reader]\nprovider = "old"\n'
ASKS = 'name = "ask"\nprompt = "{{ q }}"\nchecks = [{type = "contains", value = "ok"}]\n'
GENERATOR = "def make(rng, level):\n    return {'q': rng.choice(['hard', 'easy', 'plain'])}\n"


def twelve_copies(project):
    project.write("suites/rows.csv", "id,q\n" + "".join(f"{n},hard\n" for n in range(12)) + "12,easy\n13,plain\n")
    project.write("suites/quiz.toml", f'[[test]]\n{ASKS}dataset = "rows.csv"\n')


def three_questions(project):
    project.write("suites/few.py", GENERATOR)
    project.write("suites/quiz.toml", f'[[test]]\n{ASKS}generator = "few.py"\ncount = 60\n')


def copies_in_other_suites(project):
    test = '[[test]]\nname = "{}"\nprompt = "{}"\nchecks = [{{type = "contains", value = "ok"}}]\n'
    project.write("suites/quiz.toml", test.format("a", "easy") + test.format("b", "plain"))
    for number in range(9):
        project.write(f"suites/copy{number}.toml", test.format(f"t{number}", "hard"))


@pytest.mark.parametrize("lay_out", [twelve_copies, three_questions, copies_in_other_suites])
@pytest.mark.slow
def test_tests_that_ask_the_same_thing_count_once(project, lay_out):
    with ModelServer(models=["old"]) as old, ModelServer(models=["new"]) as new:
        project.write("fledge.toml", ONLY_OURS + old.provider("old") + new.provider("new") + ROLE)
        lay_out(project)
        old.answer = lambda asked: "no" if asked.prompt == "hard" else "ok"
        new.answer = lambda asked: "ok"
        project.run("bench")
        found = project.json("compare", "new", "old")
        assert [found[key] for key in ("tests", "wins", "ties", "unpaired", "winner")] == [3, 1, 2, 0, None]
        assert project.json("roster")[0]["verdict"] == "too few tests to tell"
        assert project.run("bench", "--history").stdout.count("1=") == 2
        new.answer = old.answer
        project.run("bench", "-p", "new")
    figures = {figure["provider"]: figure for figure in project.json("bench", "--history")["providers"]}
    assert (figures["old"]["tests"], figures["old"]["pass_rate"]) == (3, pytest.approx(2 / 3))
    assert figures["old"]["interval"] == pytest.approx(wilson(2, 3))
    assert figures["new"]["regression"] is None


def test_copies_of_an_easy_test_do_not_lift_the_gates_pass_rate(project):
    with ModelServer(lambda asked: "ok" if asked.prompt == "hard" else "no") as server:
        project.write("fledge.toml", ONLY_OURS + GATE + GATE_ON_THE_QUIZ + server.provider())
        twelve_copies(project)
        project.run("bench")
    (rate,) = [metric for metric in project.json("gate", status=1)["metrics"] if metric["id"] == "pass_rate"]
    assert (rate["status"], rate["value"]) == ("FAIL", pytest.approx(1 / 3))


def store(project, provider, *runs, suite="s", first_day=0):
    """Each run is a string of marks, as `marked` reads them."""
    providers = "".join(f'[merlin.providers.{name}]\ntype = "ollama"\nmodel = "{name}"\n' for name in ("old", "new"))
    project.write("fledge.toml", ONLY_OURS + GATE + providers + ROLE)
    test = '[[test]]\nname = "t{0}"\nprompt = "{1} {0}"\nchecks = [{{type = "contains", value = "ok"}}]\n'
    project.write(f"suites/{suite}.toml", "".join(test.format(number, suite) for number in range(len(runs[0]))))
    for day, marks in enumerate(runs, first_day):
        Run(project.root / "results", day).result(
            provider, suite, [replace(r, ask_hash=suite + r.name) for r in marked(marks)]
        )


def verdicts(project):
    """The winner of `compare`, the advice of `roster`, and whether the two stand at different ranks."""
    table = [line.split() for line in project.run("bench", "--history").stdout.splitlines()]
    is_separated = any(words[:1] == ["2"] for words in table)
    return project.json("compare", "new", "old")["winner"], project.json("roster")[0]["verdict"], is_separated


UNTOLD = (None, "too few tests to tell", False)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        pytest.param(["------++++++"], ["++++++eeeeee"], UNTOLD, id="crashes where it would lose"),
        pytest.param(["++++++eeeeee"], ["++++++++++++"], UNTOLD, id="the holder crashes where it would lose"),
        pytest.param(["++tttttttt++"], ["++++++++++++"], UNTOLD, id="the holder's server is out"),
        pytest.param(["++tttttttt++", "+" * 12], ["+" * 12], (None, "keep", False), id="and then it is back"),
        pytest.param(["+t+t+t+t+t+t"], ["+" * 12], ("new", "swap", True), id="timeouts among answers are its own"),
        pytest.param(["++eeeeeeee++"] * 2, ["+" * 12], ("new", "swap", True), id="so are errors that come again"),
        pytest.param(["++eeeeeeee++", "e" * 12], ["+" * 12], UNTOLD, id="unless nothing was answered"),
        pytest.param(["-" * 12], ["+" * 11 + "e"], ("new", "swap", True), id="a lead that survives the worst"),
    ],
)
def test_no_verdict_rests_on_unanswered_tests(project, old, new, expected):
    store(project, "old", *old)
    store(project, "new", *new)
    assert verdicts(project) == expected


def test_a_crash_in_a_suite_that_it_loses_gains_a_model_no_rank(project):
    store(project, "old", "-" * 8)
    store(project, "new", "+" * 8)
    store(project, "old", "+" * 9, suite="other")
    store(project, "new", "-" * 8 + "e", suite="other")
    assert verdicts(project)[::2] == (None, False)


def regression_row(project, status):
    metrics = project.json("gate", "--required-providers", "old", status=status)["metrics"]
    return next(metric for metric in metrics if metric["id"] == "regression")


@pytest.mark.parametrize("silence", ["e", "t"])
def test_an_outage_is_no_regression_and_a_crash_escapes_none(project, silence):
    broken = "++" + silence * 10
    store(project, "old", "+" * 12, broken)
    assert project.json("bench", "--history")["providers"][0]["regression"] is None
    row = regression_row(project, status=1)
    assert (row["status"], row["value"]) == ("FAIL", None)
    store(project, "old", broken, first_day=5)
    assert len(project.json("bench", "--history")["providers"][0]["regression"]["worse"]) == 10


def test_a_regression_is_named_although_the_good_run_is_before_since(project):
    store(project, "old", "+" * 12, "-" * 12)
    assert "Regression: old passes 0%, was 100%" in project.run("bench", "--history", "--since", "2026-05-02").stdout
