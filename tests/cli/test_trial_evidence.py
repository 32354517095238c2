"""What a trial may not count: tests that ask the same thing, and tests that have no grade."""

import json

import pytest

from tests.quizzes import lay_out, quiz
from tests.sums import adder, asked_of, lay_out_trial

pytestmark = pytest.mark.slow


def test_a_generator_with_three_questions_gives_three_tests(project, server):
    lay_out_trial(project, server, adder(old=0.15, new=1))
    project.write("suites/sums.py", 'def make(rng, level):\n    return {"a": 1, "b": rng.choice([0, 10, 20])}\n')
    [trial] = project.json("trial", "new")
    assert [trial[key] for key in ("verdict", "tests", "wins", "repeated")] == ["undecided", 3, 1, 597]
    assert "its suites hold no more, apart from 597 repeats of those" in trial["sentence"]
    assert "--max-tests" not in trial["command"]
    assert len(asked_of(server, "new")) == 3


def test_twelve_copies_of_a_row_are_one_win(project, server):
    server.models, server.answer = {"a": {}, "b": {}}, lambda asked: asked.model
    suite = '[[test]]\nname = "t"\ndataset = "rows.csv"\nprompt = "{{ q }}"\nchecks = [{type = "regex", pattern = "a"}]'
    lay_out(project, server.provider("a"), server.provider("b"), suite=suite)
    project.write("suites/rows.csv", "q\n" + "Who are you?\n" * 12)
    [trial] = project.json("trial", "a", "--against", "b")
    assert [trial[key] for key in ("verdict", "wins", "repeated")] == ["undecided", 1, 11]


def rewrite_rows(project, provider, change):
    """`change(row)` edits each of the provider's stored rows."""
    for path in (project.root / "results").glob(f"*/{provider}-*/*.json"):
        result = json.loads(path.read_text())
        for row in result["tests"]:
            change(row)
        path.write_text(json.dumps(result))


def test_a_stored_trial_whose_rows_all_ask_the_same_has_no_winner(project, server):
    lay_out_trial(project, server, adder(old=0, new=1))
    assert project.json("trial", "new")[0]["verdict"] == "swap"
    rewrite_rows(project, "new", lambda row: row.update(question="one"))
    assert "--adopt" not in project.run("roster").stdout


@pytest.mark.parametrize("unjudged", ["a", "b"])
def test_no_verdict_rests_on_leaving_out_what_a_judge_could_not_decide(project, server, unjudged):
    """The challenger wins nine tests, which would be enough, but it may have lost the three that have no grade."""

    def answer(asked):
        if asked.model != "j":
            return f"{asked.model} {asked.prompt}"
        model, test = json.loads(asked.prompt.partition("\n")[0])["answer"].split()
        if model == unjudged and test in ("q1", "q2", "q3"):
            return "I cannot say."
        return json.dumps({"reason": "So it is.", "verdict": "pass" if model == "a" else "fail"})

    server.models, server.answer = {"a": {}, "b": {}, "j": {"digest": "e" * 64}}, answer
    check = '{type = "judge", provider = "j", rubric = "It is a."}]\nexamples = {pass = ["a x"], fail = ["b x"]}'
    suite = quiz(12).replace('{type = "contains", value = "ok"}]', check)
    lay_out(project, *map(server.provider, server.models), suite=suite)
    [trial] = project.json("trial", "a", "--against", "b")
    assert (trial["verdict"], trial["wins"], len(trial["left_out"])) == ("undecided", 9, 3)
    assert trial["low"] < 0
