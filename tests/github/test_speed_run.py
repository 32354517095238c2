"""A speed run, through the steps of the workflows."""

import json
import shutil
import subprocess

import pytest

from tests.metered_server import MeteredServer
from tests.projects import Project
from tests.quizzes import lay_out

AUTHOR = {f"GIT_{who}_{what}": "test@example.invalid" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}


def git(project, *args):
    return subprocess.run(["git", *args], cwd=project.root, check=True, capture_output=True, text=True).stdout


@pytest.mark.slow
def test_it_is_planned_filled_by_each_providers_job_and_published(project, tmp_path):
    with MeteredServer() as server:
        server.models["other"], server.longest = {}, 3000
        lay_out(project, server.provider(), server.provider("other"))
        git(project, "init")
        recorder = Project(shutil.copytree(project.root, tmp_path / "recorder"))
        planned = project.run("actions", "plan", tmp_path / "upload", "--inputs", json.dumps({"speed": "2k, 4k"}))
        run = planned.stdout.strip().removeprefix("run=")
        assert not server.chats
        project.run("bench", f"--resume={run}", "--provider=m:1b", "--pull", "--max-minutes=330")
    project.run("actions", "pack", "--run", run, tmp_path / "upload")
    recorder.run("actions", "accept", "--run", run, tmp_path / "upload")
    assert [sample["status"] for sample in recorder.stored("speed")] == ["measured"] * 3 + ["too_large"]
    jobs = json.loads(recorder.run("actions", "matrix", "--run", run).stdout.removeprefix("providers="))
    assert [job["name"] for job in jobs] == ["other"]
    again = recorder.run("actions", "plan", tmp_path / "again", "--inputs", json.dumps({"resume": run}))
    assert again.stdout == planned.stdout
    recorder.run("publish", "--no-push", env=AUTHOR)
    readme = (recorder.root / "results" / run / "README.md").read_text()
    assert all(fact in readme for fact in ("| 9/9 | 4.5 GB |", "too large", "6 samples outstanding")), readme
    assert git(recorder, "log", "--format=%s") == "speed: results of m:1b\n"


def test_speed_goes_with_no_other_kind_of_work(project, tmp_path):
    inputs = json.dumps({"speed": "2k", "suites": "basic"})
    assert "speed: " in project.run("actions", "plan", tmp_path, "--inputs", inputs, status=2).stderr
