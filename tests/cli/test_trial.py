"""`merlin trial`, against scripted models that add two numbers."""

import itertools
import re
import signal

import pytest

from merlin_site import History
from merlin_site.decisions.ranking import rank
from tests.servers import Say
from tests.sums import adder, asked_of, lay_out_trial

pytestmark = pytest.mark.slow


def test_a_better_model_is_swapped_in_at_the_first_decisive_test(project, server):
    lay_out_trial(project, server, adder(old=0, new=1))
    [trial] = project.json("trial", "new")
    # The mean of (1 + stake)^n over the six stakes is 17.9 at n = 8, and 29.2 at n = 9.
    assert [trial[key] for key in ("role", "incumbent", "challenger", "verdict")] == ["scout", "old", "new", "swap"]
    assert trial["tests"] == 9
    assert trial["low"] > 0
    assert trial["high"] == 100
    assert (len(asked_of(server, "new")), len(asked_of(server, "old"))) == (16, 9)
    assert trial["command"] == "merlin roster --adopt scout new"
    assert "sums (+9)" in trial["sentence"]
    assert "1.0 GB" in trial["sentence"]
    assert not server.resident


def test_models_take_turns_and_one_is_loaded_at_a_time(project, server):
    lay_out_trial(project, server, adder(old=0.6, new=0.6))
    [trial] = project.json("trial", "new")
    assert trial["verdict"] == "keep"
    assert trial["low"] < 0 < trial["high"] < 10
    turns = [(model, len(list(chats))) for model, chats in itertools.groupby(chat.model for chat in server.chats)]
    assert turns[:3] == [("new", 16), ("old", 32), ("new", 32)]
    assert sum(what == "unload" for what, _ in server.events) == len(turns)
    resident = set()
    for what, model in server.events:
        (resident.discard if what == "unload" else resident.add)(model)
        assert len(resident) <= 1


@pytest.mark.parametrize("skill", [0.52, 0.53, 0.55])
def test_little_is_asked_past_a_verdict_that_comes_slowly(project, server, skill):
    lay_out_trial(project, server, adder(old=0.5, new=skill))
    [trial] = project.json("trial", "new")
    assert trial["tests"] > 72
    assert len(server.chats) - 2 * trial["tests"] <= max(16, 0.15 * trial["tests"])


def test_stored_answers_are_reused_until_the_set_up_changes(project, server):
    lay_out_trial(project, server, adder(old=0.3, new=0.9, third=1))
    project.run("bench", "-p", "old")
    [first] = project.json("trial", "new")
    assert first["reused"] > 0
    assert len(set(asked_of(server, "old"))) == len(asked_of(server, "old"))
    server.chats.clear()
    assert project.json("trial", "new") == [first]
    assert not server.chats
    assert len(project.stored("plan")) == 2
    assert project.json("trial", "third")[0]["verdict"] == "swap"
    assert not asked_of(server, "old")
    server.chats.clear()
    server.models["old"] = {"digest": "e" * 64}
    assert project.json("trial", "new")[0]["outcomes"] == first["outcomes"]
    assert len(asked_of(server, "old")) == first["tests"]
    assert not asked_of(server, "new")


def test_a_trial_changes_no_other_figure(project, server):
    lay_out_trial(project, server, adder(old=0.3, new=0.9))
    project.run("bench")
    commands = [("compare", "new", "old"), ("bench", "--history"), ("bench", "--stale", "--dry-run")]
    before, ranks = [project.json(*command) for command in commands], rank(History.open(project.root).pools())
    server.models["new"] = {"digest": "e" * 64}
    [trial] = project.json("trial", "new", "--max-tests", 30)
    server.models["new"] = {}
    assert [project.json(*command) for command in commands] == before
    assert rank(History.open(project.root).pools()) == ranks
    server.chats.clear()
    project.run("bench", "--resume")
    assert not server.chats
    assert "merlin trial new --resume" in project.run("bench", "--resume", trial["run"], status=2).stderr
    assert trial["run"] in {row["run"] for row in project.json("show", "new", "work")}
    project.run("check")


@pytest.mark.parametrize(
    ("limit", "model", "named", "asked"),
    [
        ('needs = ["tools"]', {"capabilities": ["completion"]}, "tool calling", 0),
        ("max_vram_gb = 4", {"size": 11 * 10**9, "size_vram": 3 * 10**9}, "11.0 GB", 0),
        ("max_latency_ms = 10", {}, "max_latency_ms", 9),
    ],
)
def test_a_broken_limit_ends_the_trial_before_the_incumbent_is_loaded(project, server, limit, model, named, asked):
    lay_out_trial(project, server, adder(old=0, new=1, slow={"new": 0.02}), role=limit)
    server.models["new"] = model
    [trial] = project.json("trial", "new")
    assert trial["verdict"] == "unfit"
    assert named in trial["reason"]
    assert len(server.chats) == asked
    assert "old" not in {model for _, model in server.events}
    assert not server.resident


@pytest.mark.parametrize(
    ("role", "size", "skill", "verdict"),
    [
        ("tolerate_points = 10", 5, 0.6, "no_worse"),
        ("tolerate_points = 10", 9, 0.6, "keep"),
        ("", 5, 0.6, "keep"),
        ("tolerate_points = 10", 5, 0.1, "keep"),
        ("tolerate_points = 10", 5, 1, "swap"),
    ],
)
def test_no_worse_needs_a_tolerance_and_a_clear_saving(project, server, role, size, skill, verdict):
    lay_out_trial(project, server, adder(old=0.6, new=skill), role=role)
    server.models["new"] = {"size": size * 10**8, "size_vram": size * 10**8}
    assert project.json("trial", "new")[0]["verdict"] == verdict


def test_a_clearly_faster_model_is_cheaper(project, server):
    lay_out_trial(project, server, adder(old=1, new=1, slow={"old": 0.1}), role="tolerate_points = 30")
    [trial] = project.json("trial", "new")
    assert (trial["verdict"], trial["price"]["saves"]) == ("no_worse", ["time"])
    assert "a test against" in trial["sentence"]
    assert "time is not compared" not in trial["sentence"]


def test_the_sentence_says_why_it_gives_no_time(project, server):
    lay_out_trial(project, server, adder(old=0, new=1))
    config = (project.root / "fledge.toml").read_text()
    project.write("fledge.toml", config.replace('model = "new"', 'model = "new"\nconcurrency = 2'))
    [trial] = project.json("trial", "new")
    assert trial["price"]["time_ms"] is None
    assert "; time is not compared, as the two differ in machine or concurrency;" in trial["sentence"]


def test_tests_that_run_out_leave_it_undecided_and_more_go_on_from_there(project, server):
    lay_out_trial(project, server, adder(old=0, new=1))
    [trial] = project.json("trial", "new", "--max-tests", 5)
    assert (trial["verdict"], trial["tests"]) == ("undecided", 5)
    [trial] = project.json(*trial["command"].split()[1:])
    assert (trial["verdict"], trial["tests"], trial["reused"]) == ("swap", 9, 10)


def test_tags_and_suites_need_no_roster_and_take_the_projects_price(project, server):
    lay_out_trial(project, server, adder(old=0, new=1))
    project.write("fledge.toml", "[merlin.bench]\nbuiltin_suites = false\ncost_per_hour = 3600\n")
    env = {"OLLAMA_HOST": server.url}
    assert "--against" in project.run("trial", "new", status=2, env=env).stderr
    del server.models["new"]
    command = ("trial", "new", "--against", "old", "--suite", "work")
    assert "--pull" in project.run(*command, status=1, env=env).stderr
    assert not project.stored("plan")
    [trial] = project.json(*command, "--pull", env=env)
    assert (trial["role"], trial["verdict"]) == (None, "swap")
    assert all(row["cost_usd"] == pytest.approx(row["latency_ms"] / 1000) for row in project.rows())


def test_several_roles_share_the_challengers_answers(project, server):
    second = '[merlin.roster.analyst]\nprovider = "third"\nsuites = ["work"]'
    lay_out_trial(project, server, adder(old=0, new=0.6, third=1), role=second)
    assert [(t["role"], t["verdict"]) for t in project.json("trial", "new")] == [("scout", "swap"), ("analyst", "keep")]
    assert len(set(asked_of(server, "new"))) == len(asked_of(server, "new"))
    assert [t["role"] for t in project.json("trial", "third")] == ["scout"]


def test_a_regrade_corrects_the_verdict(project, server):
    lay_out_trial(project, server, lambda asked: "Answer: -1" if asked.model == "old" else adder(new=1)(asked))
    assert project.json("trial", "new")[0]["verdict"] == "swap"
    suite = project.root / "suites/work.toml"
    suite.write_text(suite.read_text().replace('"{{ a + b }}"', '"-1"'))
    project.run("regrade")
    server.chats.clear()
    assert project.json("trial", "new", "--resume")[0]["verdict"] == "keep"
    assert not server.chats


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_trial_resumes_where_it_was(project, server, how):
    working = adder(old=0, new=1)
    lay_out_trial(project, server, lambda asked: Say(first_token_s=60) if len(server.chats) == 20 else working(asked))
    with project.start("trial", "new") as process:
        server.wait_for_chats(20)
        process.send_signal(how)
        stderr = process.communicate()[1]
    assert how == signal.SIGKILL or "merlin trial new --resume" in stderr
    [trial] = project.json("trial", "new", "--resume")
    assert (trial["verdict"], trial["tests"], len(server.chats)) == ("swap", 9, 26)


def test_time_that_runs_out_leaves_it_undecided_and_a_changed_test_is_not_resumed(project, server):
    lay_out_trial(project, server, adder(old=0, new=1, slow={"old": 60}))
    [trial] = project.json("trial", "new", "--max-minutes", 0.05)
    assert (trial["verdict"], trial["finished"]) == ("undecided", False)
    suite = project.root / "suites/work.toml"
    suite.write_text(suite.read_text().replace("Add", "Please add"))
    assert re.search("changed.*leave out --resume", project.run("trial", "--resume", status=2).stderr)
