"""A trial tells a server's outage, which is nobody's loss, from a model's own timeouts and crashes."""

import json
import re

import pytest

from tests.quizzes import lay_out, quiz
from tests.servers import complaint
from tests.sums import adder, asked_of, lay_out_trial

pytestmark = pytest.mark.slow
OUTAGES = [("old", 524), ("new", 524), ("old", 500), ("new", 500)]


def failing(working, model, status, when):
    """The model's request fails if `when(asked)`."""
    return lambda asked: complaint(status, "broke") if asked.model == model and when(asked) else working(asked)


def is_one_in_twelve(asked):
    return int(re.findall(r"\d+", asked.prompt)[0]) % 12 == 0


@pytest.mark.parametrize(("model", "status"), OUTAGES)
def test_an_outage_stops_the_trial_and_counts_for_nothing_afterwards(project, server, model, status):
    equal = adder(old=1, new=1)
    lay_out_trial(project, server, failing(equal, model, status, lambda asked: len(asked_of(server, model)) > 3))
    done = project.run("trial", "new", "--max-tests", 30, status=1)
    assert f"Skipped {model}: its server is down" in done.stderr
    assert done.stdout.startswith("Undecided")
    assert len(asked_of(server, model)) == 3 + 5 + 1
    assert "--adopt" not in project.run("roster").stdout
    server.answer = equal
    again = ("--resume",) if status == 524 else ("--max-tests", 30)
    [trial] = project.json("trial", "new", *again)
    assert (trial["outcomes"], trial["left_out"]) == ("=" * 30, [])


def test_a_server_that_is_down_from_the_start_is_an_outage(project, server):
    lay_out_trial(project, server, failing(adder(new=1), "old", 524, lambda asked: True))
    [trial] = project.json("trial", "new", status=1)
    assert (trial["verdict"], trial["wins"], trial["finished"]) == ("undecided", 0, False)


def test_an_outage_that_ends_in_time_costs_nothing(project, server):
    is_down = lambda asked: 3 < len(asked_of(server, "old")) <= 8  # noqa: E731
    lay_out_trial(project, server, failing(adder(old=1, new=1), "old", 524, is_down))
    [trial] = project.json("trial", "new", "--max-tests", 16)
    assert (trial["outcomes"], trial["finished"]) == ("=" * 16, True)
    assert {row["status"] for row in project.rows()} == {"pass"}


def test_an_outages_timeouts_do_not_make_the_challenger_too_slow(project, server):
    def answer(asked):
        server.closing.wait(0.03)
        return complaint(524, "broke")

    lay_out_trial(project, server, answer, role="max_latency_ms = 10")
    assert project.json("trial", "new", status=1)[0]["verdict"] == "undecided"


def test_the_failures_of_a_benchmark_are_not_reused(project, server):
    equal = adder(old=1, new=1)
    lay_out_trial(project, server, failing(equal, "old", 524, lambda asked: True))
    project.run("bench", "-p", "old", status=1)
    server.answer = equal
    [trial] = project.json("trial", "new")
    assert (trial["verdict"], trial["wins"], trial["reused"]) == ("keep", 0, 0)


@pytest.mark.parametrize("status", [500, 524])
def test_a_smaller_challengers_crashes_are_its_failures(project, server, status):
    lay_out_trial(project, server, failing(adder(old=1, new=1), "new", status, is_one_in_twelve), "tolerate_points = 5")
    server.models["new"] = {"size": 10**8, "size_vram": 10**8}
    [trial] = project.json("trial", "new")
    assert (trial["verdict"], trial["left_out"], trial["wins"]) == ("keep", [], 0)
    assert sum(row["recurred"] for row in project.rows()) >= trial["losses"] > 0
    server.chats.clear()
    assert project.json("trial", "new") == [trial]
    assert not server.chats


def test_a_holders_crashes_are_its_failures_until_its_timeout_is_raised(project, server):
    equal = adder(old=1, new=1)
    lay_out_trial(project, server, failing(equal, "old", 524, is_one_in_twelve))
    assert project.json("trial", "new")[0]["wins"] > 0
    server.answer = equal
    config = (project.root / "fledge.toml").read_text()
    project.write("fledge.toml", config.replace('model = "old"', 'model = "old"\ntimeout_s = 3000'))
    assert project.json("trial", "new")[0]["wins"] == 0


def test_a_judges_outage_stops_the_trial_and_resuming_asks_it_again(project, server):
    def answer(asked):
        if asked.model != "j":
            return asked.model
        verdict = "pass" if json.loads(asked.prompt.partition("\n")[0])["answer"] == "a" else "fail"
        return json.dumps({"reason": "So it is.", "verdict": verdict})

    server.models, server.answer = {"a": {}, "b": {}, "j": {}}, failing(answer, "j", 524, lambda asked: True)
    check = '{type = "judge", provider = "j", rubric = "It is a."}]\nexamples = {pass = ["a"], fail = ["b"]}'
    suite = quiz(10).replace('{type = "contains", value = "ok"}]', check)
    lay_out(project, *map(server.provider, server.models), suite=suite)
    assert project.json("trial", "a", "--against", "b", status=1)[0]["tests"] == 0
    server.answer = answer
    [trial] = project.json("trial", "--resume")
    assert (trial["verdict"], trial["left_out"]) == ("swap", [])
