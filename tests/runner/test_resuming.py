"""Nothing that was finished is lost, and nothing is asked twice."""

import os
import resource
import shutil
import signal
import subprocess

import pytest
from click.testing import CliRunner

from merlin_site.cli import main
from merlin_site.grading.grader import Grader
from tests.projects import MERLIN, Project
from tests.quizzes import lay_out, prompts, quiz, statuses
from tests.repositories import git, isolate_git
from tests.servers import Raw

pytestmark = pytest.mark.slow

ALL_PASS = [(f"t{number}", "pass") for number in range(1, 5)]


def hang_once_on(server, prompt):
    def answer(asked):
        if asked.prompt == prompt and prompts(server).count(prompt) == 1:
            server.closing.wait()
        return "ok"

    server.answer = answer


def stop_at_third_test(project, server, number):
    hang_once_on(server, "q3")
    lay_out(project, server.provider(), suite=4)
    with project.start("bench") as process:
        server.wait_for_chats(3)
        process.send_signal(number)
        _, stderr = process.communicate()
    assert "Traceback" not in stderr
    return process.returncode


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_stopped_run_keeps_its_rows_unloads_and_resumes(project, server, number):
    assert stop_at_third_test(project, server, number) == 130
    assert (statuses(project), server.resident) == (ALL_PASS[:2], set())
    project.run("bench", "--resume")
    assert prompts(server) == ["q1", "q2", "q3", "q3", "q4"]
    assert (statuses(project), len(project.stored("plan"))) == (ALL_PASS, 1)


@pytest.mark.parametrize("cleaned", [False, True])
def test_a_killed_run_is_recovered_even_after_the_checkout_was_cleaned(project, server, cleaned):
    stop_at_third_test(project, server, signal.SIGKILL)
    if cleaned:
        shutil.rmtree(project.root / "results")
    assert "Recovered 2 finished tests" in project.run("bench", "--resume").stderr
    assert (prompts(server), statuses(project)) == (["q1", "q2", "q3", "q3", "q4"], ALL_PASS)


def test_after_a_kill_history_says_that_the_journal_waits_and_publish_stores_it(project, server, monkeypatch):
    isolate_git(monkeypatch, project.root.parent)
    git(project.root, "init")
    stop_at_third_test(project, server, signal.SIGKILL)
    [plan] = project.stored("plan")
    waiting = project.run("bench", "--history").stderr
    assert "journal" in waiting
    assert plan["run"] in waiting
    project.run("publish")
    assert statuses(project) == ALL_PASS[:2]
    assert git(project.root, "status", "--porcelain", "results") == ""
    assert "journal" not in project.run("bench", "--history").stderr


def test_a_killed_runs_journal_follows_a_moved_project_but_not_a_copy(project, server):
    stop_at_third_test(project, server, signal.SIGKILL)
    copy = Project(shutil.copytree(project.root, project.root.with_name("copy")))
    copy.run("bench", "--resume", "--dry-run")
    assert copy.rows() == []
    moved = Project(project.root.rename(project.root.with_name("moved")))
    moved.run("bench", "--resume")
    assert (prompts(server), statuses(moved)) == (["q1", "q2", "q3", "q3", "q4"], ALL_PASS)


def test_max_minutes_stops_in_mid_request(project, server):
    hang_once_on(server, "q1")
    lay_out(project, server.provider(), suite=4)
    run = project.json("plan")["run"]
    assert "time is up" in project.run("bench", "--resume", run, "--max-minutes", 0.02, status=1).stderr
    server.answer = lambda asked: "ok"
    project.run("bench", "--resume", run)
    assert statuses(project) == ALL_PASS


def test_a_disk_that_fills_up_loses_no_finished_test(project, server, need):
    need(hasattr(resource, "prlimit"), "limiting another process's files needs Linux")

    def answer(asked):
        if prompts(server) == ["q1", "q2", "q3"]:
            resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (100, 100))
        return "ok"

    server.answer = answer
    lay_out(project, server.provider(), suite=4)
    with project.start("bench") as process:
        _, stderr = process.communicate()
    assert (process.returncode, "free space" in stderr, "Traceback" in stderr) == (1, True, False)
    assert [path.name for path in (project.root / "results").rglob("*") if path.is_file()] == ["plan.json"]
    project.run("bench", "--resume")
    assert (prompts(server), statuses(project)) == (["q1", "q2", "q3", "q3", "q4"], ALL_PASS)


def test_resuming_asks_again_for_errors_and_skips_but_not_for_wrong_answers(project, server):
    server.answer = lambda asked: {"q1": "no", "q2": Raw(status=400)}[asked.prompt]
    lay_out(project, server.provider(), server.provider("later"), suite=2)
    project.run("bench", status=1)
    server.answer, server.models["later"], server.chats = (lambda asked: "ok"), {}, []
    report = project.json("bench", "--resume")
    figures = report["providers"]
    assert report["skipped"] == {}
    assert [(asked.model, asked.prompt) for asked in server.chats] == [("m:1b", "q2"), ("later", "q1"), ("later", "q2")]
    assert [(figure["pass_rate"], figure["errors"]) for figure in figures] == [(0.5, 0), (1, 0)]
    assert "Nothing to run" in project.run("bench", "--resume").stdout


def test_several_machines_fill_one_plan(project, server, tmp_path):
    server.models = {"a": {}, "b": {}}
    lay_out(project, server.provider("a"), server.provider("b"))
    run = project.json("plan")["run"]
    assert server.chats == []
    machines = {name: Project(shutil.copytree(project.root, tmp_path / name)) for name in "ab"}
    for name, machine in machines.items():
        machine.run("bench", "--resume", run, "--provider", name, env={"MERLIN_MACHINE": f"box-{name}"})
        shutil.copytree(machine.root / "results", project.root / "results", dirs_exist_ok=True)
    assert [(r["run"], r["machine"]["name"]) for r in project.stored("result")] == [(run, "box-a"), (run, "box-b")]
    assert project.json("plan", "--resume", run)["providers"] == []


def test_a_test_that_changed_since_the_plan_is_skipped(project, server):
    lay_out(project, server.provider(), suite=2)
    project.run("plan")
    project.write("suites/quiz.toml", quiz(2).replace("q2", "other"))
    assert "quiz/t2 changed" in project.run("bench", "--resume", status=1).stderr
    assert prompts(server) == ["q1"]


def test_a_model_that_changed_since_the_plan_is_skipped(project, server):
    lay_out(project, server.provider())
    project.run("plan")
    server.models["m:1b"] = {"digest": "e" * 64}
    assert "digest changed from dddddddddddd to eeeeeeeeeeee" in project.run("bench", "--resume", status=1).stderr
    assert server.chats == []


def test_stale_asks_only_new_wording_and_regrades_new_checks(project, server):
    lay_out(project, server.provider(), suite=2)
    project.run("bench")
    assert "Nothing to run" in project.run("bench", "--stale").stdout
    project.write("suites/quiz.toml", quiz(3, wanted="other").replace("q2", "reworded"))
    project.run("bench", "--stale")
    assert prompts(server) == ["q1", "q2", "reworded", "q3"]
    assert [(row["name"], row["status"]) for row in project.stored("regrade")[0]["tests"]] == [("t1", "fail")]


@pytest.mark.parametrize(
    ("listing", "keys", "asked"),
    [({"digest": "e" * 64}, {}, 2), ({}, {"options": {"top_k": 1}}, 2), ({}, {"cost_per_hour": 1, "retries": 5}, 1)],
)
def test_stale_goes_by_the_model_and_its_generation_settings(project, server, listing, keys, asked):
    lay_out(project, server.provider())
    project.run("bench")
    server.models["m:1b"] = listing
    lay_out(project, server.provider(**keys))
    project.run("bench", "--stale")
    assert len(server.chats) == asked


def test_a_dry_run_asks_and_writes_nothing_and_knows_the_last_time(project, server):
    lay_out(project, server.provider(), suite=2)
    assert "never run" in project.run("bench", "--dry-run").stdout
    assert (server.events, (project.root / "results").exists()) == ([], False)
    project.run("bench")
    (provider,) = project.json("bench", "--dry-run", "--repeat", 2)["providers"]
    assert provider["tests"] == 4
    assert provider["last_time_ms"] == pytest.approx(2 * sum(row["latency_ms"] for row in project.rows()))


@pytest.mark.parametrize("keys", [{}, {"type": "openai", "api_key_env": "K"}], ids=["local", "hosted"])
def test_a_second_merlin_on_the_same_run_asks_nothing_twice_even_if_the_first_is_killed(project, server, keys):
    hang_once_on(server, "q3")
    lay_out(project, server.provider(**keys), suite=4)
    with project.start("bench", env={"K": "k"}) as first:
        server.wait_for_chats(3)
        with project.start("bench", "--resume", env={"K": "k"}) as second:
            waited = any("Waiting for another merlin" in line for line in second.stderr)
            first.kill()
            second.communicate()
    assert (waited, prompts(server), statuses(project)) == (True, ["q1", "q2", "q3", "q3", "q4"], ALL_PASS)


def test_a_checkout_cleaned_in_mid_run_gets_its_plan_back(project, server):
    server.answer = lambda asked: shutil.rmtree(project.root / "results", ignore_errors=True) or "ok"
    lay_out(project, server.provider(), suite=4)
    project.run("bench")
    assert (statuses(project), len(project.stored("plan"))) == (ALL_PASS, 1)


def test_a_run_outlives_the_reader_of_its_log(project, server):
    lay_out(project, server.provider(), suite=4)
    with project.start("bench") as process:
        process.stderr.close()
        process.stdout.read()
    assert statuses(project) == ALL_PASS


def test_a_model_that_is_replaced_while_it_waits_its_turn_is_skipped(project, server):
    server.models = {"a": {}, "b": {}}
    server.answer = lambda asked: server.models["b"].update(digest="e" * 64) or "ok"
    lay_out(project, server.provider("a"), server.provider("b"))
    assert "replaced" in project.json("bench", status=1)["skipped"]["b"]
    assert [asked.model for asked in server.chats] == ["a"]


def test_stale_asks_again_for_a_wording_that_an_error_displaced(project, server):
    server.answer = lambda asked: "ok" if asked.prompt == "q1" else Raw(status=400)
    for suite in (quiz(1), quiz(1).replace("q1", "other"), quiz(1)):
        lay_out(project, server.provider(), suite=suite)
        project.run("bench", "--stale", status=None)
    assert prompts(server) == ["q1", "other", "q1"]
    assert project.json("bench", "--history")["providers"][0]["pass_rate"] == 1


def test_stale_asks_again_after_a_return_to_earlier_settings(project, server):
    for keys in ({}, {"options": {"top_k": 1}}, {}, {}):
        lay_out(project, server.provider(**keys))
        project.run("bench", "--stale")
    assert len(server.chats) == 3


def test_a_terminal_that_closes_is_an_interruption(project, server):
    hang_once_on(server, "q3")
    lay_out(project, server.provider(), suite=4)
    screen, terminal = os.openpty()
    environment = os.environ | {"TERM": "xterm"}
    with subprocess.Popen([*MERLIN, "bench"], cwd=project.root, stderr=terminal, env=environment) as process:
        os.close(terminal)
        server.wait_for_chats(3)
        os.close(screen)
        process.send_signal(signal.SIGHUP)
    assert (process.returncode, statuses(project)) == (130, ALL_PASS[:2])


def test_a_check_that_crashes_leaves_its_reply_ungraded_and_the_run_goes_on(project, server, monkeypatch):
    grade = Grader.grade

    def crashing(grader, test, transcript):
        return 1 / 0 if test.name == "t1" else grade(grader, test, transcript)

    monkeypatch.setattr(Grader, "grade", crashing)
    lay_out(project, server.provider(), suite=2)
    assert CliRunner().invoke(main, ["bench", "--project", str(project.root)]).exit_code == 1
    assert [(row["status"], row["reply"]) for row in project.rows()] == [("ungraded", "ok"), ("pass", "ok")]
