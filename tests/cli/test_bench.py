"""Choosing what to run, and reading what was run."""

import pytest

from tests.quizzes import lay_out, quiz
from tests.servers import Raw, Say

CAMPAIGN = '[merlin.campaigns.pair]\ntitle = "Two"\nproviders = ["c", "b"]\nsuites = ["other"]\n'
HOSTILE = "\x1b[2J\x1b]0;title\x07[bold red]ok[/]\r\x9b31m\u202e\n::error::fake\n##[error]fake"


@pytest.fixture
def three(project, server):
    server.models = {"a": {}, "b": {}, "c": {}}
    providers = [server.provider("a"), server.provider("b", suites=["quiz"]), server.provider("c", default=False)]
    lay_out(project, *providers, CAMPAIGN, suite=2)
    project.write("suites/other.toml", quiz(1))
    project.write("suites/extra.toml", "[suite]\ndefault = false\n" + quiz(1))
    return project


@pytest.mark.parametrize(
    ("selectors", "work"),
    [
        ("", [("a", ["other", "quiz"], 3), ("b", ["quiz"], 2)]),
        ("--suite extra", [("a", ["extra"], 1), ("b", ["extra"], 1)]),
        ("-p c,a --suite quiz --suite other,", [("c", ["quiz", "other"], 3), ("a", ["quiz", "other"], 3)]),
        ("--test t2 -p a", [("a", ["quiz"], 1)]),
        ("--test other/t1", [("a", ["other"], 1)]),
        ("--campaign pair", [("c", ["other"], 1), ("b", ["other"], 1)]),
        ("--model b --model new:1b --suite other", [("b", ["other"], 1), ("new:1b", ["other"], 1)]),
    ],
)
def test_selectors_choose_the_work(three, selectors, work):
    providers = three.json("bench", "--dry-run", *selectors.split())["providers"]
    assert [(p["name"], p["suites"], p["tests"]) for p in providers] == work


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--suite quizz", 'did you mean "quiz"?'),
        ("-p z", 'unknown provider "z"'),
        ("--test t22", 'did you mean "t2"?'),
        ("--campaign pear", 'did you mean "pair"?'),
        ("--resume nope", 'no run "nope"'),
        ("--resume --stale", "--resume follows the run's plan"),
        ("--since 2026-01-01", "--history"),
        ("--max-minutes nan", "--max-minutes"),
    ],
)
def test_a_wrong_selector_is_refused_before_any_model_is_asked(three, server, arguments, message):
    assert message in three.run("bench", *arguments.split(), status=2).stderr
    assert server.events == []


def test_gate_runs_exactly_the_gates_evidence(project, server):
    server.models["spare"] = {}
    gate = '[merlin.gate]\nrequired_providers = ["m:1b"]\n'
    project.write("fledge.toml", server.provider() + server.provider("spare") + gate)
    (provider,) = project.json("bench", "--gate", "--dry-run")["providers"]
    assert (provider["name"], provider["tests"]) == ("m:1b", 3 + 5 + 16)


@pytest.mark.slow
def test_history_averages_each_test_and_then_the_tests(project, server):
    lay_out(project, server.provider(stall_timeout_s=1), suite=2)
    server.answer = lambda asked: "ok" if asked.prompt != "q2" else server.closing.wait() and "late"
    project.run("bench")
    server.answer = lambda asked: "no"
    project.run("bench", "--test", "t1", "--repeat", 3)
    (figure,) = project.json("bench", "--history")["providers"]
    assert (figure["runs"], figure["pass_rate"], figure["timeouts"]) == (2, (1 / 4 + 0) / 2, 1)
    table = project.run("bench", "--history").stdout
    assert "13%*" in table
    assert "* Timeouts" in table


def test_history_is_narrowed_by_suite_provider_and_date(three):
    assert "No results yet" in three.run("bench", "--history").stdout
    three.run("bench")
    narrowed = three.json("bench", "--history", "--suite", "other", "--since", "2020-01-01")["providers"]
    assert [(figure["provider"], figure["tests"]) for figure in narrowed] == [("a", 1)]
    assert [figure["provider"] for figure in three.json("bench", "--history", "-p", "b")["providers"]] == ["b"]
    assert three.json("bench", "--history", "--since", "2999-01-01")["providers"] == []


def test_show_gives_the_newest_reply_and_its_verdict(project, server):
    lay_out(project, server.provider(), suite=2)
    project.run("bench")
    server.answer = lambda asked: Say("second try", thinking="hm")
    project.run("bench", "--test", "t2")
    assert [row["reply"] for row in project.json("show", "m:1b", "quiz")] == ["ok", "second try"]
    shown = project.run("show", "m:1b", "quiz", "t2").stdout
    assert all(part in shown for part in ("t2: FAIL", "| q2", "| hm", "| second try", "FAILED contains"))
    assert 'did you mean "m:1b"?' in project.run("show", "m:1", "quiz", status=2).stderr


def test_text_from_a_model_or_server_stays_text_in_the_terminal(project, server):
    server.answer = lambda asked: HOSTILE if asked.prompt == "q1" else Raw(HOSTILE.encode(), 400)
    lay_out(project, server.provider("[red]x", model="m:1b"), suite=2)
    runs = [project.run("bench", status=1), project.run("bench", "--history"), project.run("show", "[red]x", "quiz")]
    printed = "".join(done.stdout + done.stderr for done in runs)
    assert not any(part in printed for part in ("\x1b", "\x07", "\x9b", "\u202e", "\n::", "##["))
    assert "[bold red]ok[/]" in runs[2].stdout
    assert "[red]x" in runs[1].stdout
    assert project.rows()[0]["reply"] == HOSTILE


def test_doctor_names_each_fix_and_asks_no_model(project, server):
    optional = server.provider("cloud", "openai", api_key_env="NO_SUCH_KEY", default=False)
    lay_out(project, server.provider(), server.provider("absent:7b"), optional)
    found = {finding["subject"]: finding for finding in project.json("doctor", status=1)}
    assert [found[name]["state"] for name in ("m:1b", "absent:7b", "cloud")] == ["ready", "not ready", "optional"]
    assert "ollama pull absent:7b" in found["absent:7b"]["detail"]
    assert {"sandbox", "GPU", "suites"} <= set(found)
    assert server.events == []
