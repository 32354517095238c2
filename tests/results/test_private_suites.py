"""`private = true`, proved by planting a word in every kind of text and searching all that leaves the machine."""

import json
import os
import shutil
from pathlib import Path

import pytest

from tests.quizzes import ONLY_OURS
from tests.repositories import Origin, isolate_git
from tests.servers import Say, complaint

pytestmark = pytest.mark.slow
WORD = "zebra"
IN_ACTIONS = {"GITHUB_ACTIONS": "true"}
SUITE = """
[suite]
private = PRIVATE
description = "zebra-suite"

[[test]]
name = "{{ customer }}"
description = "zebra-about {{ customer }}"
dataset = "rows.csv"
system = "zebra-system"
prompt = "{{ question }}"
checks = [{type = "final_answer", value = "WANTED", description = "zebra-check"}]

[[test]]
name = "call"
prompt = "zebra-call"
expected_tool_calls = 1
tools = [{name = "zebra_tool", description = "zebra-tool", result = "zebra-result"}]
checks = [{type = "tool_called", name = "zebra_tool", arguments = {city = "zebra-city"}}]

[[test]]
name = "edit"
prompt = "zebra-edit"
workspace = "tree"
checks = [{type = "contains", value = "zebra-done"}]

[[test]]
name = "judged"
prompt = "zebra-judged"
checks = [{type = "judge", provider = "j", rubric = "zebra-rubric"}]
examples = {pass = ["zebra-right"], fail = ["zebra-wrong"]}

[[test]]
name = "refused"
prompt = "zebra-refused"
checks = [{type = "not_empty"}]
"""
SETTINGS = """
[merlin.gate]
required_providers = ["a", "b", "down"]
latency_suites = ["work"]
cost_suites = ["work"]
[merlin.campaigns.ours]
providers = ["a", "b", "down"]
suites = ["work"]
[merlin.roster.scout]
provider = "b"
suites = ["work"]
"""


def answer(asked):
    """The model "a" is right and "b" wrong. The server quotes the prompt when it refuses one."""
    if asked.model == "down":
        return complaint(404, f"no model for {asked.prompt}")
    if asked.model == "j":
        verdict = "pass" if "zebra-right" in json.loads(asked.prompt.partition("\n")[0])["answer"] else "fail"
        return json.dumps({"reason": "zebra-ruling", "verdict": verdict})
    if "zebra-refused" in asked.prompt:
        return complaint(400, f"cannot read {asked.prompt}")
    if asked.body["messages"][-1]["role"] == "user":
        if "zebra-call" in asked.prompt:
            return Say(calls=[("zebra_tool", {"city": "zebra-city" if asked.model == "a" else "zebra-town"})])
        if "zebra-edit" in asked.prompt:
            return Say(calls=[("write_file", {"path": "zebra-new.txt", "content": "zebra-change"})])
    return Say(f"zebra-done. Answer: zebra-{'right' if asked.model == 'a' else 'wrong'}", thinking="zebra-thought")


def write_suite(project, private=True, wanted="zebra-right"):
    project.write("suites/work.toml", SUITE.replace("PRIVATE", str(private).lower()).replace("WANTED", wanted))


@pytest.fixture
def clone(tmp_path, monkeypatch, server):
    isolate_git(monkeypatch, tmp_path)
    clone = Origin(tmp_path).clone("project")
    server.models, server.answer = {name: {"digest": name[0] * 64} for name in ("a", "b", "down", "j")}, answer
    providers = "".join(server.provider(name, retries=0) for name in server.models)
    clone.write("fledge.toml", ONLY_OURS + SETTINGS + providers)
    clone.write(".gitignore", "suites/\nsite/\n")
    clone.write("suites/rows.csv", "customer,question\n" + "".join(f"zebra-{n},zebra-ask-{n}\n" for n in range(30)))
    clone.write("suites/tree/zebra.txt", "zebra-file")
    write_suite(clone)
    clone.push()
    return clone


def leaks(*places):
    files = [path for place in places for path in (place, *place.rglob("*")) if path.is_file()]
    assert files
    return [str(path) for path in files if WORD.encode() in path.name.encode() + path.read_bytes().lower()]


def statuses(project, provider):
    return {row["name"]: row["status"] for row in project.json("show", provider, "work")}


def test_no_planted_word_leaves_the_machine(clone, tmp_path):
    log, summary, report = (tmp_path / name for name in ("log", "summary", "report.md"))

    def run(*args):
        done = clone.run(*args, status=None, env=IN_ACTIONS | {"GITHUB_STEP_SUMMARY": str(summary)})
        assert done.returncode in (0, 1), done.stderr
        with log.open("a") as file:
            file.write(done.stdout + done.stderr)
        return done.stdout

    run("check", "--judge")
    run("bench", "--campaign", "ours")
    run("bench", "-p", "b", "--suite", "work", "--scratch")
    assert json.loads(run("trial", "a", "--json"))[0]["verdict"] == "swap"
    assert clone.stored("plan")[-1]["reused"]
    run("trial", "down")
    write_suite(clone, wanted="zebra-wrong")
    assert len(json.loads(run("regrade", "--json"))["changes"]) == 60
    run("regrade", "--all", "--judge")
    run("show", "a,b", "work")
    run("show", "b", "--json")
    run("gate", "--report", report)
    run("actions", "pack", "--run", clone.stored("plan")[0]["run"], tmp_path / "upload")
    run("publish")
    run("site", "build")
    (tmp_path / "history").write_text(clone.git("log", "--patch", "origin/main"))

    places = [tmp_path / name for name in ("upload", "history")]
    assert leaks(clone.root / "results", clone.root / "site", log, summary, report, *places) == []
    assert "had an error on" in report.read_text()
    assert "skipped" in (tmp_path / "history").read_text()
    assert list((clone.root / "site/raw").rglob("*.json"))
    assert list((clone.root / "site/trials").glob("*.html"))
    shown = clone.run("show", "a", "work").stdout
    for kind in ("system", "ask-7", "thought", "right", "check", "city", "result", "change", "ruling", "refused"):
        assert f"zebra-{kind}" in shown
    assert "zebra-wrong" in clone.run("show", "b", "work", "--scratch").stdout
    assert len({row["question"] for row in clone.rows()}) == 34


def test_another_machine_says_that_the_text_is_missing_and_keeps_the_verdicts(clone):
    clone.run("bench", "-p", "a", "--suite", "work", status=1)
    before = statuses(clone, "a")
    shutil.rmtree(Path(os.environ["XDG_STATE_HOME"], "merlin"))
    assert 'not on this machine. To read it, run "merlin show" on testbed' in clone.run("show", "a").stderr
    write_suite(clone, wanted="zebra-wrong")
    done = clone.run("regrade", "--all", "--judge", status=1)
    assert "33 tests not regraded: Its text is private, and not on this machine" in done.stderr
    assert statuses(clone, "a") == before
    assert list(before.values()).count("pass") == 33


def test_a_killed_runs_journal_is_stored_without_its_text(clone, server):
    server.answer = lambda asked: answer(asked) if len(server.chats) < 3 else str(server.closing.wait())
    with clone.start("bench", "-p", "a", "--suite", "work") as process:
        server.wait_for_chats(3)
        process.kill()
    clone.run("publish")
    assert len(clone.rows()) == 2
    assert leaks(clone.root / "results") == []
    assert "zebra-right" in clone.run("show", "a").stdout


@pytest.mark.parametrize("is_committed", [True, False])
def test_answers_from_before_the_suite_was_private_are_withheld(clone, tmp_path, is_committed):
    write_suite(clone, private=False)
    clone.run("bench", "--campaign", "ours", status=1)
    clone.run("trial", "a", status=None)
    assert leaks(clone.root / "results")
    if is_committed:
        clone.run("publish")
    write_suite(clone)
    clone.run("publish")
    assert bool(leaks(clone.root / "results")) == is_committed
    assert clone.git("status", "--porcelain") == ""
    assert "zebra-wrong" in clone.run("show", "b").stdout
    if is_committed:
        clone.run("gate", "--report", tmp_path / "report.md", status=1)
        clone.run("site", "build")
        assert leaks(clone.root / "site", tmp_path / "report.md") == []


def test_a_fault_in_the_suite_is_quoted_only_for_its_owner(clone):
    clone.write(
        "suites/work.toml",
        '[suite]\nprivate = true\n[[test]]\nname = "a"\nprompt = "{{ zebra }}"\ndataset = "rows.csv"',
    )
    assert WORD in clone.run("bench", "--suite", "work", status=2).stderr
    assert WORD not in clone.run("bench", "--suite", "work", status=2, env=IN_ACTIONS).stderr
