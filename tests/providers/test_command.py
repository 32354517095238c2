"""A whole agent as a provider. Here it is a shell script."""

import json
import signal
from contextlib import suppress
from pathlib import Path

import pytest

from tests.projects import wait_until
from tests.quizzes import WEATHER, lay_out, quiz, statuses
from tests.workspaces import CALC, lay_out_task

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("bubblewrap")]

# One child stays in the agent's group, and one leaves it. Each would end by itself.
WITH_CHILDREN = 'CHILD_OF="$1" sleep 60 & CHILD_OF="$1" setsid sleep 60 & sleep 0.2; touch "$1/started"; '


def agent(project, script, **keys):
    project.write("bin/agent", f"#!/bin/sh\n{script}\n").chmod(0o755)
    keys = {"type": "command", "model": "mine 1.0", "command": ["bin/agent", "{project}"]} | keys
    return "[merlin.providers.mine]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items())


def living_children(project):
    """The agent has process ids of its own, so its children are found by a variable."""
    found = []
    for path in Path("/proc").glob("[0-9]*/environ"):
        with suppress(OSError):
            if f"CHILD_OF={project.root}\0".encode() in path.read_bytes():
                found.append(path)
    return found


def test_an_agent_works_in_a_copy_and_is_graded_on_what_it_left(project):
    script = 'cat; echo; ls -A; echo noise >&2; sed -i s/-/+/ calc.py; ln -s "$1/fledge.toml" link; ln -s "$1" hidden'
    lay_out_task(project, agent(project, f"{script}; sleep 0.2"))
    project.run("bench")
    [row] = project.rows()
    assert (row["status"], row["reply"]) == ("pass", "Mend add.\ncalc.py\ntest_calc.py")
    assert [file["path"] for file in row["transcript"][-1]["change"]["files"]] == ["calc.py"]
    assert row["latency_ms"] >= 200
    assert [row[key] for key in ("ttft_ms", "input_tokens", "temperature")] == [None] * 3
    assert (project.root / "suites/calc/calc.py").read_text() == CALC
    assert not (project.root / "check.py").exists()


def test_it_is_told_the_whole_conversation_and_cannot_take_canned_tools(project):
    turns = '[[test]]\nname = "talk"\nsystem = "Be brief."\nchecks = [{type = "not_empty"}]\n'
    turns += 'turns = [{prompt = "One", reply = "1"}, {prompt = "Two"}]\n'
    lay_out(project, agent(project, "cat"), suite=turns + WEATHER)
    project.run("bench")
    assert statuses(project) == [("talk", "pass"), ("weather", "unsupported")]
    assert project.rows()[0]["reply"] == "System: Be brief.\n\nUser: One\n\nAssistant: 1\n\nUser: Two"


def test_canned_tools_outside_a_role_do_not_make_it_unfit_for_the_role(project):
    role = '[merlin.roster.scout]\nprovider = "mine"\nsuites = ["own"]\nneeds = ["tools"]\n'
    lay_out(project, agent(project, "cat") + role, suite=WEATHER)
    project.write("suites/own.toml", '[[test]]\nname = "echo"\nprompt = "One"\nchecks = [{type = "not_empty"}]')
    project.run("bench")
    assert sorted(statuses(project)) == [("echo", "pass"), ("weather", "unsupported")]
    assert project.json("roster")[0]["incumbent_breaks"] is None


@pytest.mark.parametrize(("ending", "said"), [("exit 3", "status 3"), ("kill -TERM $$", "Terminated")])
def test_a_crash_stores_its_status_and_logs_its_output(project, ending, said):
    lay_out(project, agent(project, f"echo ok; seq 5000 >&2; {ending}"))
    project.run("bench", status=1)
    [row] = project.rows()
    stored, log = row["error"].split("; its output is in ")
    assert row["status"] == "error"
    assert said in stored
    assert "5000" not in stored
    assert Path(log).expanduser().read_text().endswith("4999\n5000\n")


@pytest.mark.parametrize(("ending", "timeout_s", "status"), [("echo ok", 60, "pass"), ("sleep 60", 3, "timeout")])
def test_its_children_end_with_it(project, ending, timeout_s, status):
    lay_out(project, agent(project, WITH_CHILDREN + ending, timeout_s=timeout_s))
    project.run("bench")
    assert statuses(project) == [("t1", status)]
    assert project.rows()[0]["latency_ms"] < 30_000
    assert (project.root / "started").exists()
    assert living_children(project) == []


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGKILL])
def test_its_children_end_with_merlin(project, tmp_path, sent):
    lay_out(project, agent(project, WITH_CHILDREN + "sleep 60"))
    with project.start("bench", env={"TMPDIR": str(tmp_path)}) as merlin:
        wait_until(lambda: len(living_children(project)) == 2)
        merlin.send_signal(sent)
        merlin.communicate()
    wait_until(lambda: not living_children(project))


def test_too_much_output_is_an_error(project):
    lay_out(project, agent(project, "head -c 33M /dev/zero >&2; sleep 20"))
    project.run("bench", status=1)
    assert "32 MiB" in project.rows()[0]["error"]


def test_other_arguments_are_another_set_up(project):
    lay_out(project, agent(project, "echo ok"))
    project.run("bench")
    project.run("bench", "--stale")
    assert len(project.rows()) == 1
    lay_out(project, agent(project, "echo ok", command=["bin/agent", "--careful"]))
    project.run("bench", "--stale")
    assert len(project.rows()) == 2


def test_a_missing_program_is_named_and_doctor_does_not_start_one(project):
    lay_out(project, agent(project, 'touch "$1/started"'))
    assert project.json("doctor", status=None)[-1]["state"] == "ready"
    assert not (project.root / "started").exists()
    lay_out(project, agent(project, "", command=["no-such-agent"]), suite=quiz(1))
    assert "no-such-agent" in project.run("bench", status=None).stderr
    assert project.rows() == []


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"command": []}, '"command" is missing'),
        ({"command": "my-agent --yes"}, "must be a list"),
        ({"type": "ollama"}, 'type = "command"'),
        ({"base_url": "http://127.0.0.1:1"}, '"base_url"'),
    ],
)
def test_a_faulty_table_is_refused(project, keys, said):
    lay_out(project, agent(project, "", **keys))
    assert said in project.run("check", status=2).stderr
