"""What passes from a GPU machine into the checkout that is pushed."""

import os
import shutil
from datetime import UTC, datetime, timedelta

import pytest

from merlin_site.github.uploads import accept
from merlin_site.results.records import Regrade
from merlin_site.results.storing import store
from tests.archives import TOOL, Run, row
from tests.repositories import Clone, isolate_git
from tests.servers import ModelServer


@pytest.fixture
def run(project):
    """A run whose plan is in the hosted checkout, and which now writes into an upload."""
    run = Run(project.root / "results", day=-400)
    run.plan(["org/llama:8b"], {"basic": ["a"]})
    run.root = project.root.parent / "upload"
    return run


def answer(run, provider="org/llama:8b", suite="basic", **fields):
    return run.result(provider, suite, [row("a")], **fields)


def regrade(run, original):
    times = {"started_at": run.at, "regraded_at": run.at}
    record = Regrade(
        run=run.id, provider="org/llama:8b", suite="basic", original=original, tool=TOOL, tests=(), **times
    )
    return store(run.root, record)


def listing(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def linked(path, target):
    path.symlink_to(target)
    return path


def written(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def pipe(path):
    os.mkfifo(path)
    return path


REFUSED = {
    "a link to a record": (lambda run, good: linked(good.with_name("basic-00.json"), good), "a link"),
    "a link to a folder": (lambda run, good: linked(good.parent.with_name("other"), good.parent), "a link"),
    "a pipe": (lambda run, good: pipe(good.with_name("basic-00.json")), "special file"),
    "a script": (lambda run, good: written(run.root / ".git/hooks/pre-push", "echo"), "cannot be read"),
    "a README": (lambda run, good: written(run.root / run.id / "README.md", "# 100%"), "cannot be read"),
    "another name": (lambda run, good: answer(run).rename(good.with_name(".gitattributes")), "is not where"),
    "another folder": (lambda run, good: answer(run).rename(good.parents[1] / "basic-00.json"), "is not where"),
    "another run": (lambda run, good: answer(Run(run.root, day=-401)), "is not a record of"),
    "another run's verdicts": (lambda run, good: regrade(run, "other/a/basic.json"), "regrades another run"),
    "timings": (lambda run, good: run.verification([1]), "is not a record of"),
    "another provider": (lambda run, good: answer(run, provider="openai"), "not in the run's plan"),
    "another suite": (lambda run, good: answer(run, suite="reasoning"), "not in the run's plan"),
    "another plan": (lambda run, good: run.plan(["openai"], {"basic": ["a"]}), "would overwrite"),
    "tomorrow": (lambda run, good: answer(run, started_at=datetime.now(UTC) + timedelta(1)), "in the future"),
}


@pytest.mark.parametrize(("make", "reason"), REFUSED.values(), ids=REFUSED)
def test_only_new_valid_records_of_the_run_are_accepted(project, run, make, reason):
    archive = project.root / "results"
    good = answer(run)
    expected = listing(archive) | listing(run.root)
    bad = make(run, good)
    accepted, [fault] = accept(archive, [run.id], run.root)
    assert str(fault).startswith(f"{bad}: ")
    assert reason in str(fault)
    assert (accepted, listing(archive)) == (1, expected)


def test_without_a_run_only_timings_and_regrades_of_known_runs_are_accepted(project, run):
    regrade(run, answer(run).relative_to(run.root).as_posix())
    unknown = Run(run.root, day=-401)
    regrade(unknown, f"{unknown.id}/a/basic.json")
    Run(run.root, day=-400, name="verify").verification([900])
    refusals = project.run("actions", "accept", "--run", "", run.root, status=2).stderr
    assert "is not a new timing" in refusals
    assert "regrades a run that is not here" in refusals
    assert [len(project.stored(kind)) for kind in ("verify", "regrade", "result")] == [1, 1, 0]


def test_a_run_that_is_a_path_is_refused(project, run):
    done = project.run("actions", "accept", "--run", f"{run.id}/../..", run.root, status=2)
    assert "is not the name of a run" in done.stderr


def test_a_job_that_uploaded_nothing_or_runs_twice_is_no_fault(project, run):
    assert "Accepted 0 files" in project.run("actions", "accept", "--run", run.id, run.root).stderr
    regrade(run, answer(run).relative_to(run.root).as_posix())
    run.skip("org/llama:8b")
    assert "Accepted 3 files" in project.run("actions", "accept", "--run", run.id, run.root).stderr
    assert "Accepted 0 files" in project.run("actions", "accept", "--run", run.id, run.root).stderr


def test_packing_takes_just_the_uncommitted_records_of_the_run(project, run, tmp_path, monkeypatch):
    isolate_git(monkeypatch, tmp_path)
    upload, run.root = run.root, project.root / "results"
    Clone(project.root).git("init")
    Clone(project.root).commit()
    result = answer(run)
    answer(Run(run.root, day=-401))
    timings = Run(run.root, day=-400, name="verify").verification([900])
    for arguments, file in [(["--run", run.id], result), ([], timings)]:
        project.run("actions", "pack", *arguments, upload)
        assert listing(upload) == {file.relative_to(run.root): file.read_bytes()}
        shutil.rmtree(upload)


@pytest.mark.slow
def test_packing_rescues_what_a_killed_benchmark_had_measured(project, tmp_path, monkeypatch):
    isolate_git(monkeypatch, tmp_path)
    Clone(project.root).git("init")
    test = '[[test]]\nname = "{0}"\nprompt = "{0}"\nchecks = [{{ type = "equals", value = "ok" }}]\n'
    project.write("suites/own.toml", "".join(map(test.format, ["one", "two"])))
    with ModelServer(lambda asked: "ok" if asked.prompt == "one" else str(server.closing.wait())) as server:
        project.write("fledge.toml", server.provider())
        name = project.json("plan", "--suite", "own")["run"]
        with project.start("bench", "--resume", name) as bench:
            try:
                server.wait_for_chats(2)
            finally:
                bench.kill()
    project.run("actions", "pack", "--run", name, tmp_path / "upload/results")
    assert [row["name"] for row in Clone(tmp_path / "upload").rows()] == ["one"]
