"""The daily loop: experiments with `bench --scratch`, and reading replies with `show`."""

import re

import pytest
from rich.cells import cell_len

from tests.quizzes import lay_out, quiz
from tests.servers import complaint


@pytest.fixture
def pair(project, server):
    """a:1b passes t1 and t2, and b:1b passes t1 and t3."""
    right = {"a:1b": ("q1", "q2"), "b:1b": ("q1", "q3")}
    server.models = {name: {} for name in right}
    server.answer = lambda asked: f"{'ok' if asked.prompt in right[asked.model] else 'no'} from {asked.model}"
    lay_out(project, *map(server.provider, right), suite=3)
    return project


def shown(project, *args):
    return [(row["provider"], row["name"], row["status"]) for row in project.json("show", *args)]


def test_an_experiment_shows_its_replies_and_leaves_the_project_as_it_was(pair):
    run = pair.json("bench", "-p", "b:1b")["run"]
    config = pair.root / "fledge.toml"
    config.write_text(config.read_text() + f'baseline = "{run}"\n')
    before = {path: path.read_bytes() for path in pair.root.rglob("*") if path.is_file()}
    printed = pair.run("bench", "--scratch").stdout
    assert re.findall(r"(\w+) from a:1b", printed) == ["ok", "ok", "no"]
    assert re.findall(r"(\w+) from b:1b", printed) == ["ok", "no", "ok"]
    assert shown(pair, "a:1b", "--scratch", "--failed") == [("a:1b", "t3", "fail")]
    assert pair.json("compare", "a:1b", "b:1b", "--scratch")["ties"] == 1
    (reply,) = pair.json("bench", "--scratch", "-p", "a:1b", "--test", "t3")["replies"]
    assert reply["reply"] == "no from a:1b"
    pair.run("show", "a:1b", status=2)
    assert {path: path.read_bytes() for path in pair.root.rglob("*") if path.is_file()} == before


def test_an_unfinished_experiment_resumes_as_an_experiment(project, server):
    lay_out(project, server.provider(retries=0), suite=2)
    server.answer = lambda asked: complaint(500, "busy") if asked.prompt == "q2" else "ok"
    command = re.search(r"Continue with: merlin (.*)", project.run("bench", "--scratch", status=1).stderr)[1]
    server.answer = lambda asked: "ok"
    project.run(*command.split())
    assert [asked.prompt for asked in server.chats] == ["q1", "q2", "q2"]
    assert not (project.root / "results").exists()


@pytest.mark.parametrize("flag", ["--gate", "--stale", "--history"])
def test_an_experiment_is_no_evidence(pair, server, flag):
    assert "--scratch" in pair.run("bench", "--scratch", flag, status=2).stderr
    assert not server.chats


def test_show_chooses_failures_and_runs(pair, server):
    first = pair.json("bench")["run"]
    assert shown(pair, "a:1b,b:1b", "quiz", "--failed") == [
        ("a:1b", "t2", "pass"),
        ("b:1b", "t2", "fail"),
        ("a:1b", "t3", "fail"),
        ("b:1b", "t3", "pass"),
    ]
    assert "a:1b,b:1b" in pair.run("show", "a:1b", "b:1b", "quiz", status=2).stderr
    server.answer = lambda asked: "ok"
    second = pair.json("bench", "-p", "a:1b")["run"]
    assert pair.run("show", "a:1b", "quiz", "--failed").stdout == ""
    assert shown(pair, "a:1b", "--failed", "--run", f"results/{first}/") == [("a:1b", "t3", "fail")]
    assert first in pair.run("show", "b:1b", "--run", second, status=2).stderr


def test_two_providers_stand_side_by_side_and_a_folded_reply_stays_in_its_margin(pair, server):
    server.answer = lambda asked: "漢字" * 40 + "\n\x1b[2J\tpassed" if asked.model == "a:1b" else "ok " * 30
    pair.run("bench", "--test", "t1")
    pair.run("bench", "--test", "t2", "-p", "a:1b")
    text = pair.run("show", "a:1b,b:1b", "quiz", env={"COLUMNS": "80"}).stdout
    first, second = text.split("\n\n")
    assert re.search(r"(?m)^a:1b: FAIL.* b:1b: PASS", first)
    assert (first.count("q1"), first.count("漢"), first.count(" ok"), "\x1b" in text) == (1, 40, 30, False)
    assert all(line.startswith("  | ") for line in first.splitlines() if "漢" in line or "[2J" in line)
    assert max(map(cell_len, text.splitlines())) <= 80
    assert "b:1b: not asked" in second


def test_a_long_prompt_is_shortened_unless_asked_and_a_reply_never_is(project, server):
    prompt, reply = "Begin. " + "x" * 2000 + " MIDDLE " + "x" * 2000 + " End?", "y" * 5000
    server.answer = lambda asked: reply
    lay_out(project, server.provider(), suite=quiz(1).replace("q1", prompt))
    project.run("bench")
    short = project.run("show", "m:1b", "quiz").stdout
    assert [part in short for part in ("Begin.", "MIDDLE", "End?", reply)] == [True, False, True, True]
    assert f"{len(prompt) - 800:,} characters" in short
    assert prompt in project.run("show", "m:1b", "quiz", "--full").stdout
