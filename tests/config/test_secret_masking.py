"""No secret reaches the archive. Every secret here is made up."""

import json

import pytest

from tests.providers.test_command import agent
from tests.quizzes import lay_out, statuses
from tests.servers import complaint
from tests.workspaces import lay_out_task, run, scripted, tool_results

pytestmark = pytest.mark.slow

SECRETS = {
    "DATABASE_URL": "postgres://app:plum%2Ftree@db/app",
    "GH_PAT": "madeuppat0000",
    "DB_PASSWORD": "quincejm",
    "DOOR_PASS": "k9z",
    "SOME_API_KEY": "sk-0123456789abcdef",
}
UNNAMED = "ghp_" + "MadeUp00" * 5
PRINT = "env | grep -E 'DATABASE_URL|GH_PAT|DB_PASSWORD|DOOR_PASS'; echo $DB_PASSWORD $SOME_API_KEY $HOME/x plum/tree"


@pytest.fixture
def env(tmp_path):
    (tmp_path / "wren").mkdir()
    return SECRETS | {"HOME": str(tmp_path / "wren")}


def leaked(project):
    stored = "".join(path.read_text() for path in (project.root / "results").rglob("*.json"))
    assert stored
    words = ("plum", "madeuppat", "quincejm", "k9z", "0123456789abcdef", "wren", "MadeUp00", "damsonpie")
    return [word for word in words if word in stored]


@pytest.mark.usefixtures("bubblewrap")
@pytest.mark.parametrize("ending", ["true", "exit 3"])
def test_an_agents_reply_change_and_crash_hold_none(project, env, ending):
    script = f'({PRINT}; cat "$1/.env" "$1/token") | tee notes; touch $GH_PAT; {ending}'
    lay_out_task(project, agent(project, script))
    project.write(".env", 'export MAIL_PASSWORD="damsonpie"\n')
    project.write("token", UNNAMED)
    project.run("bench", env=env, status=None)
    assert leaked(project) == []
    if ending == "true":
        [row] = project.rows()
        assert "[key] [key] ~/x [key]" in row["reply"]
        assert "postgres://app:[key]@db/app" in json.dumps(row["transcript"][-1]["change"])


@pytest.mark.usefixtures("bubblewrap")
def test_a_right_answer_is_not_masked(project):
    right = "postgres at db://{user}:{password}@host with 100000000 tokens, test"
    suite = f'[[test]]\nname = "t"\nprompt = "Use postgres."\nchecks = [{{type = "contains", value = "{right}"}}]'
    lay_out(project, agent(project, f"echo '{right}'"), suite=suite)
    project.run("bench", env={"DB_PASSWORD": "postgres", "MAX_TOKENS": "100000000", "OTHER_PASSWORD": "test"})
    assert statuses(project) == [("t", "pass")]


@pytest.mark.parametrize(("status", "kind"), [(400, "result"), (402, "skip")])
def test_a_servers_complaint_holds_none(project, server, env, status, kind):
    said = f"quincejm at https://u:damsonpie@host/?api_key=damsonpie in /home/wren/models, {UNNAMED}"
    server.answer = lambda asked: complaint(status, said) if asked.prompt == "q2" else "ok"
    lay_out(project, server.provider(type="openai"), suite=2)
    project.run("bench", env=env, status=1)
    assert "[key] at https://u:[key]@host/?api_key=[key] in ~/models" in json.dumps(project.stored(kind))
    assert leaked(project) == []


def test_a_skip_does_not_name_the_home_folder(project, server, env):
    lay_out(project, server.provider(), agent(project, "", command=["~/no-such-agent"]))
    project.run("bench", env=env, status=1)
    assert '"~/no-such-agent"' in project.stored("skip")[0]["reason"]


def test_the_verify_command_holds_none_and_is_still_recognised(project):
    command = "true quincejm /home/wren/x"
    lay_out(project, f'[merlin.gate]\nverify_command = "{command}"\n')
    project.run("verify", "--runs", "1", env=SECRETS)
    assert project.stored("verify")[0]["command"] == "true [key] ~/x"
    assert "another command" not in project.run("gate", "--json", status=None, env=SECRETS).stdout


def test_the_output_of_unconfined_commands_holds_none(project, server, env, tmp_path):
    suite = '[[test]]\nname = "t"\nprompt = "Go."\nworkspace = "calc"\n'
    suite += 'checks = [{type = "command", run = "cat ~/notes; echo ~; false", pattern = "."}]'
    server.answer = scripted(run("cat ~/notes; echo ~"))
    lay_out_task(project, server.provider(), suite=suite)
    (tmp_path / "wren/notes").write_text("quincejm\n")
    project.write("bin/bwrap", "#!/bin/sh\nexit 1\n").chmod(0o755)
    project.run("bench", "--unsafe-exec", env=env | {"PATH": f"{project.root}/bin:/usr/bin:/bin"})
    [row] = project.rows()
    assert tool_results(row)[0].split()[:2] == row["checks"][0]["extracted"].split() == ["[key]", "~"]
    assert leaked(project) == []
