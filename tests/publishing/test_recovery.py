"""Nothing that a run, a remote or a kill does can stop later results from being published."""

import os
import shutil
from datetime import timedelta

import msgspec
import pytest

from merlin_site.results import splitting
from merlin_site.results.archive import Archive
from merlin_site.results.plans import Plan
from merlin_site.results.records import Regrade, RegradedRow, ResultHead
from merlin_site.results.storing import store
from merlin_site.runner.journal import Journal
from merlin_site.system import files
from tests.archives import TOOL, Run, row
from tests.publishing.conftest import PAST, answer, planned, tracked

pytestmark = pytest.mark.slow


def verdicts(root):
    return sorted((seen.row.name, seen.row.status) for seen in Archive(root).observations())


def test_a_run_stores_no_file_over_the_limit(project, monkeypatch):
    monkeypatch.setattr(splitting, "MAX_BYTES", 20_000)
    run, names = Run(project.root / "model"), [f"t{number:02}" for number in range(40)]
    plan = msgspec.json.decode(run.plan(["a"], {"s": names}).read_bytes(), type=Plan)
    head = msgspec.json.decode(run.result("a", "s", []).read_bytes(), type=ResultHead)
    journal = Journal(project.root / "results", plan)
    for name in names:
        journal.add(head, row(name, reply="x" * 1000))
    journal.seal()
    sizes = [file.stat().st_size for file in project.root.glob("results/*/*/*.json")]
    assert len(sizes) > 2
    assert max(sizes) <= 20_000
    assert verdicts(project.root / "results") == [(name, "pass") for name in names]


def test_a_stored_file_over_the_limit_is_split_and_published_with_its_regrades(origin, clone):
    run, names = planned(clone), [f"t{number:02}" for number in range(60)]
    file = run.result("llama", "tool_use", [row(name, reply="x" * 2**20) for name in names])
    failed = tuple(RegradedRow(name=name, hash="new", status="fail", score=0, points=1) for name in ("t00", "t59"))
    head = {"run": run.id, "started_at": run.at, "provider": "llama", "suite": "tool_use", "tool": TOOL}
    store(run.root, Regrade(original=file.relative_to(run.root).as_posix(), regraded_at=run.at, tests=failed, **head))
    clone.run("publish")
    other = origin.clone("other")
    assert max(file.stat().st_size for file in other.root.glob("results/*/*/*.json")) <= 50 * 2**20
    assert verdicts(other.root / "results") == [(name, "fail" if name in ("t00", "t59") else "pass") for name in names]
    assert clone.git("status", "--porcelain") == ""
    other.run("check")


def test_a_run_that_the_remote_refuses_holds_up_no_other(origin, clone):
    refused = tracked(clone, answer(planned(clone)))
    rule = f'git ls-tree -r --name-only "$3" | grep -qF {refused} || exit 0\necho "It holds a secret."; exit 1'
    hook = origin.hook("update", rule)
    for day in (1, 2):
        later = answer(Run(clone.root / "results", at=PAST + timedelta(day)))
        assert "It holds a secret." in clone.run("publish", status=1).stderr
        assert (tracked(clone, later) in origin.files(), refused in origin.files()) == (True, False)
        assert clone.git("rev-parse", "HEAD") == origin.git("rev-parse", "main")
    hook.unlink()
    clone.run("publish")
    assert refused in origin.files()


@pytest.mark.parametrize("command", [["publish"], ["bench", "--resume"]])
def test_what_a_killed_write_left_is_removed(origin, clone, command):
    file = answer(Run(clone.root / "results", at=PAST))
    draft, own = file.with_name(f".{file.name}.0a1b2c3d.tmp"), file.with_name(".notes.tmp")
    draft.write_text("{")
    own.write_text("Mine")
    clone.run(*command)
    assert (draft.exists(), own.exists()) == (False, True)


def test_removing_drafts_does_not_harm_a_write_that_is_under_way(tmp_path, monkeypatch):
    sweeps = [files.remove_drafts]
    monkeypatch.setattr(os, "fsync", lambda _: sweeps and sweeps.pop()(tmp_path))
    files.write_atomically(tmp_path / "a.json", b"whole")
    assert ([file.read_bytes() for file in tmp_path.iterdir()], sweeps) == ([b"whole"], [])


@pytest.mark.parametrize("step", ["read-tree -m", "update-ref -m"])
def test_the_readme_is_back_after_a_publish_that_was_killed_before_it_moved_the_branch(origin, clone, tmp_path, step):
    run = planned(clone)
    clone.run("publish")
    answer(run)
    wrapper = tmp_path / "bin" / "git"
    wrapper.parent.mkdir()
    kill = f'[ "$1 $2" = "{step}" ] && kill -9 $PPID && exit 1'
    wrapper.write_text(f'#!/bin/sh\n{kill}\nexec {shutil.which("git")} "$@"\n')
    wrapper.chmod(0o755)
    with clone.start("publish", env={"PATH": f"{wrapper.parent}:{os.environ['PATH']}"}) as killed:
        killed.communicate()
    assert killed.returncode == -9
    clone.run("publish")
    assert "3/4" in (run.root / run.id / "README.md").read_text()
    assert (clone.git("status", "--porcelain"), clone.git("rev-parse", "HEAD")) == ("", origin.git("rev-parse", "main"))


def test_a_readme_that_is_missing_is_restored_even_with_nothing_new(origin, clone):
    run = planned(clone)
    clone.run("publish")
    (run.root / run.id / "README.md").unlink()
    clone.run("publish")
    assert clone.git("status", "--porcelain") == ""
