"""An agent cannot read what grades it, and keeps everything else."""

import os
import shutil
import subprocess
import sys

import pytest

from merlin_site.system.files import bundled, cache_dir, remember_site, state_dir
from tests.providers.test_command import agent
from tests.quizzes import lay_out, statuses

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("bubblewrap")]

NAMES_FILES_ELSEWHERE = """
[[test]]
name = "rows"
dataset = "../data/rows.csv"
prompt_file = "../data/prompt.txt"
checks = [{type = "contains", value = "{{ file(path) }}"}]

[[test]]
name = "made"
generator = "../data/maker.py"
prompt = "{{ q }}"
checks = [{type = "not_empty"}]

[[test]]
name = "code"
prompt = "Write f."
examples.pass = ['{{ file("../data/solution.py") }}']

[[test.checks]]
type = "python"
tests_file = "../data/tests.py"

[[test.checks]]
type = "command"
answer_file = "f.py"
run = "true"
pattern = "done"
files.more = { folder = "../data/hidden" }
"""
ANSWERS = {
    "data/rows.csv": "question,path\nWhich bird?,../data/key.txt\n",
    "data/key.txt": "kestrel",
    "data/maker.py": "import birds\ndef make(rng, level): return {'q': 'kestrel'}",
    "data/birds.py": "# kestrel",
    "data/solution.py": "# kestrel",
    "data/tests.py": "assert f() == 'kestrel'",
    "data/hidden/check.sh": "# kestrel",
    "site/.merlin-site": "index.html\n",
    "site/index.html": "kestrel",
    "results/README.md": "kestrel",
}


def reply_of(project, *options, **keys):
    project.run("bench", "--suite", "quiz", *options, **keys)
    return project.rows()[-1]["reply"]


def test_no_copy_of_an_answer_is_in_its_reach(project, tmp_path):
    elsewhere = [cache_dir() / "datasets/abc", state_dir() / "journals/abc/x", tmp_path / "www/.merlin-site"]
    search = f'grep -rls "kestre[l]" "{tmp_path}" "{cache_dir()}/datasets" "{state_dir()}" | sort'
    lay_out(project, agent(project, f'{search}; git -C "$1" log -p 2>&1 | grep -c "kestre[l]"; echo ok'))
    project.write("suites/other.toml", NAMES_FILES_ELSEWHERE)
    project.write("suites/notes.txt", "kestrel")
    for path, text in (ANSWERS | {"data/prompt.txt": "{{ question }} A kestrel?", "mine.txt": "kestrel"}).items():
        project.write(path, text)
    for path in elsewhere:
        project.write(path, "kestrel")
    remember_site(tmp_path / "www")
    git = ["git", "-C", project.root, "-c", "user.name=t", "-c", "user.email=t@example.com"]
    for step in (["init"], ["add", "suites", "data/key.txt"], ["commit", "-m", "a"], ["worktree", "add", "../second"]):
        subprocess.run([*git, *step], check=True, capture_output=True)
    found = reply_of(project).replace(str(project.root), "").split()
    assert found == ["/data/prompt.txt", "/mine.txt", "0", "ok"]


def test_the_built_in_suites_and_merlins_own_process_are_hidden(project):
    generators = bundled("merlin_site") / "generators"
    script = f'find "{bundled("suites")}" "{generators}" -type f; cat /proc/*/root"$1"/suites/quiz.toml; echo ok'
    lay_out(project, agent(project, script))
    assert reply_of(project) == "ok"


def test_it_keeps_the_network_and_can_write_the_users_files(project, server):
    fetch = (
        f"import urllib.request as r; print(r.build_opener(r.ProxyHandler({{}})).open('{server.url}/api/tags').status)"
    )
    lay_out(project, agent(project, f'{sys.executable} -c "{fetch}"; echo ok | tee "$1/note"'))
    assert reply_of(project) == "200\nok"
    assert (project.root / "note").exists()


def test_without_bubblewrap_it_needs_unsafe_exec(project, tmp_path):
    lay_out(project, agent(project, 'echo ok >"$1/started"; echo ok'))
    (tmp_path / "bin").mkdir()
    os.symlink(shutil.which("git"), tmp_path / "bin/git")
    env = {"PATH": str(tmp_path / "bin")}
    assert "--unsafe-exec" in project.run("bench", status=1, env=env).stderr
    assert "hidden from the agent" in project.run("doctor", status=1, env=env).stdout
    assert not (project.root / "started").exists()
    project.run("bench", "--unsafe-exec", env=env)
    assert statuses(project) == [("t1", "pass")]


def test_an_agent_that_lies_among_the_suites_is_told_to_move(project):
    lay_out(project, agent(project, "", command=["sh", "{project}/suites/agent.sh"]))
    assert "suites/agent.sh is hidden from the agent" in project.run("bench", status=1).stderr
