"""`merlin publish`, against real repositories."""

import json
import shutil
from datetime import UTC, datetime, timedelta

import pytest

from tests.archives import Run, row
from tests.publishing.conftest import PAST, answer, planned, tracked
from tests.repositories import Clone, Origin

pytestmark = pytest.mark.slow

PROTECT_MAIN = '[ "$1" != refs/heads/main ]'


def readme(origin, run, branch="main"):
    return origin.git("show", f"{branch}:results/{run.id}/README.md")


def is_silent(clone):
    done = clone.run("publish")
    return done.stdout + done.stderr == ""


def test_the_log_reads_as_a_history_of_the_benchmark(origin, clone):
    run = planned(clone)
    clone.run("publish")
    answer(run)
    clone.run("publish")
    assert "llama: 3/4 points, 67% passed\n  tool_use: 3/4 points, 67% passed" in origin.git("log", "-1", "--format=%b")
    run.skip("qwen", "no server")
    Run(run.root, at=PAST + timedelta(hours=1), name="verify").verification([1200, 1300])
    clone.run("publish")
    assert origin.subjects() == [
        "hercules: plan for 2 providers",
        "hercules: results of llama",
        "hercules: qwen skipped",
        "verify: timings",
    ]
    page = readme(origin, run)
    assert page.startswith("# Which model?")
    assert "| llama | llama | testbed | 3/4 | 67% | 21–94% | 1.0 s | — |" in page
    assert "3 tests outstanding; skipped: no server |" in page
    assert "## tool_use" in page
    assert clone.git("rev-parse", "HEAD") == origin.git("rev-parse", "main")
    assert clone.git("status", "--porcelain") == ""


def test_runs_that_began_in_one_second_are_committed_in_their_order(origin, clone):
    for tenth, name in enumerate(["zulu", "mike", "alpha"]):
        Run(clone.root / "results", at=PAST + timedelta(seconds=tenth / 10), name=name).skip(name)
    clone.run("publish")
    assert origin.subjects() == ["bench: zulu skipped", "bench: mike skipped", "bench: alpha skipped"]


def test_with_nothing_new_it_is_silent_and_needs_no_network(origin, clone):
    assert is_silent(clone)
    answer(planned(clone))
    clone.run("publish")
    shutil.rmtree(origin.root)
    assert is_silent(clone)


@pytest.mark.parametrize("unpushed", [False, True])
def test_the_users_other_changes_stay_as_they_are(origin, clone, unpushed):
    run = planned(clone)
    clone.run("publish")
    other = origin.clone("other")
    other.write("theirs.txt", "theirs")
    other.push()
    if unpushed:
        clone.write("private.txt", "not ready")
        clone.commit("Private work")
    clone.write("staged.txt", "staged")
    clone.git("add", "staged.txt")
    clone.write("staged.txt", "staged, then edited")
    clone.write("edited.txt", "edited")
    clone.write(f"results/{run.id}/notes.txt", "mine")
    plan = run.root / run.id / "plan.json"
    plan.write_text(plan.read_text() + "\n")
    state = [("status", "--porcelain"), ("diff",), ("diff", "--cached")]
    before = [clone.git(*args) for args in state]
    result = answer(run)
    clone.run("publish")
    assert [clone.git(*args) for args in state] == before
    changed = origin.git("diff", "--name-only", "main~", "main").splitlines()
    assert changed == [f"results/{run.id}/README.md", tracked(clone, result)]
    assert "Private work" not in origin.git("log", "main")
    assert ("Private work" in clone.git("log")) == unpushed
    assert is_silent(clone)


def test_a_change_that_clashes_with_the_remote_is_kept_and_the_branch_catches_up_later(origin, clone):
    other = origin.clone("other")
    other.write("edited.txt", "theirs")
    other.push()
    clone.write("edited.txt", "mine")
    run = planned(clone)
    assert "git pull" in clone.run("publish").stderr
    assert (clone.root / "edited.txt").read_text() == "mine"
    assert clone.git("status", "--porcelain") == " M edited.txt"
    clone.git("restore", "edited.txt")
    answer(run)
    clone.run("publish")
    assert clone.git("rev-parse", "HEAD") == origin.git("rev-parse", "main")


def test_eight_clones_publishing_one_run_at_once_lose_nothing(origin, clone):
    providers = [f"model{number}" for number in range(8)]
    run = planned(clone, providers)
    clone.run("publish")
    clones, results = [origin.clone(name, "--depth=1") for name in providers], []
    for provider, each in zip(providers, clones, strict=True):
        run.root = each.root / "results"
        results.append(tracked(each, answer(run, provider)))
    for process in [each.start("publish") for each in clones]:
        _, errors = process.communicate(timeout=600)
        assert (process.returncode, errors) == (0, "")
    assert set(results) < set(origin.files())
    assert sorted(origin.subjects()[1:]) == [f"hercules: results of {provider}" for provider in providers]
    assert readme(origin, run).count("| testbed | 3/4 |") == 8


def test_a_push_that_is_overtaken_is_built_again(origin, clone):
    other = origin.clone("other")
    other.write("theirs.txt", "theirs")
    other.commit("Theirs")
    hook = clone.write(".git/hooks/pre-push", f'#!/bin/sh\nrm "$0"\nunset GIT_DIR\ngit -C "{other.root}" push\n')
    hook.chmod(0o755)
    planned(clone)
    clone.run("publish")
    assert origin.git("log", "--format=%s").splitlines() == ["hercules: plan for 2 providers", "Theirs", "Start"]


def test_refused_results_gather_on_a_branch_that_merges_cleanly(origin, clone):
    hook = origin.hook("update", PROTECT_MAIN)
    run = planned(clone)
    branch = f"merlin-results/{run.id}"
    assert f"on the branch {branch}" in clone.run("publish", status=1).stderr
    assert is_silent(clone)
    answer(run)
    clone.run("publish", status=1)
    assert origin.subjects() == []
    assert origin.subjects(branch) == ["hercules: plan for 2 providers", "hercules: results of llama"]
    hook.unlink()
    other = origin.clone("other")
    other.git("merge", "--squash", f"origin/{branch}")
    other.push("Merge the results")
    answer(run, "qwen")
    clone.run("publish")
    assert origin.subjects() == ["Merge the results", "hercules: results of qwen"]
    assert clone.git("rev-parse", "HEAD") == origin.git("rev-parse", "main")


@pytest.mark.parametrize("fault", ["unreachable", "refuses all"])
def test_results_that_could_not_be_pushed_go_with_the_next_publish(origin, clone, fault):
    result = answer(planned(clone))
    hook = origin.hook("update", "false")
    if fault == "unreachable":
        clone.git("remote", "set-url", "origin", origin.root.with_name("gone"))
    assert "the results are kept" in clone.run("publish", status=1).stderr
    hook.unlink()
    clone.git("remote", "set-url", "origin", origin.root)
    clone.run("publish")
    assert tracked(clone, result) in origin.files()


def test_results_committed_without_pushing_go_with_the_next_publish(origin, clone):
    answer(planned(clone))
    clone.run("publish", "--no-push")
    assert (clone.git("status", "--porcelain"), origin.files()) == ("", [])
    clone.run("publish")
    assert origin.subjects() == ["hercules: results of llama"]
    assert clone.git("rev-parse", "HEAD") == origin.git("rev-parse", "main")


def test_a_run_that_the_remote_dropped_does_not_come_back(origin, clone):
    dropped = planned(clone)
    clone.run("publish")
    other = origin.clone("other")
    other.git("rm", "-r", "results")
    other.push()
    clone.git("fetch")
    planned(clone)
    clone.run("publish")
    assert len(origin.files()) == 2
    assert dropped.id not in "".join(origin.files())


def test_invalid_files_are_named_and_left_out_and_cost_no_other(origin, clone):
    run = planned(clone)
    good = answer(run)
    tomorrow = datetime.now(UTC) + timedelta(days=1)
    bad = {
        run.result("qwen", "tool_use", [row("a")], started_at=tomorrow): '"started_at" is in the future',
        run.result("qwen", "tool_use", [row("a", finished_at=tomorrow)]): '"finished_at" is in the future',
        run.result("qwen", "tool_use", [row("a", score=5.0)]): 'test "a" has the status pass, but 5 of 1 points',
        clone.write(f"results/{run.id}/cut.json", good.read_text()[:200]): "cannot be read",
        clone.write(f"results/{run.id}/new.json", '{"format": 2}'): "format 2 is newer",
        clone.write(
            f"results/{run.id}/moved.json", json.dumps(json.loads(good.read_text()) | {"run": f"{run.id}0"})
        ): "it belongs to run",
        good.with_name("link.json"): "a link",
        good.with_name("huge.json"): "larger than the limit of 50 MiB",
    }
    good.with_name("link.json").symlink_to(good)
    with good.with_name("huge.json").open("wb") as file:
        file.truncate(51 * 2**20)
    errors = clone.run("publish", status=2).stderr
    for path, problem in bad.items():
        assert f"{tracked(clone, path)}: {problem}" in errors
    assert origin.files() == [f"results/{run.id}/README.md", tracked(clone, good), f"results/{run.id}/plan.json"]


def test_names_and_reasons_stay_text(origin, clone):
    name = "a|b [x](y) <img>"
    run = planned(clone, [name])
    run.skip(name, "down\n\n# Heading\x1b[2J\0")
    clone.run("publish")
    page = readme(origin, run)
    assert not any(markup in page for markup in ("a|b", "[x]", "<img>", "\n# Heading", "\x1b"))
    assert "  skipped: down  # Heading\\x1b[2J\\x00\n" in origin.git("log", "-1", "--format=%b")


def test_a_project_in_a_subfolder_publishes_its_own_results_folder(origin, clone):
    inner = Clone(clone.root / "my bench")
    inner.write("fledge.toml", '[merlin.bench]\nresults_dir = ".fledge/benchmarks"')
    run = planned(inner, folder=".fledge/benchmarks")
    inner.run("publish")
    folder = f"my bench/.fledge/benchmarks/{run.id}"
    assert origin.files(folder="my bench") == [f"{folder}/README.md", f"{folder}/plan.json"]


def test_a_new_repository_needs_no_commit_remote_or_identity(origin, tmp_path):
    (tmp_path / "gitconfig").write_text("[user]\nuseConfigOnly = true\n")
    fresh = Clone(tmp_path / "fresh")
    planned(fresh)
    assert "git init" in fresh.run("publish", status=2).stderr
    fresh.git("init", "--initial-branch=main")
    assert "without pushing" in fresh.run("publish").stdout
    assert fresh.git("log", "--format=%an %s") == "merlin hercules: plan for 2 providers"
    assert is_silent(fresh)
    empty = Origin(Clone(tmp_path / "elsewhere").root)
    fresh.git("remote", "add", "origin", empty.root)
    fresh.run("publish")
    assert empty.subjects() == ["hercules: plan for 2 providers"]


def test_a_private_branch_is_not_pushed(origin, clone):
    clone.git("switch", "--create", "private")
    planned(clone)
    assert "push it yourself" in clone.run("publish").stdout
    assert origin.git("branch") == "* main"
    assert is_silent(clone)


def test_a_detached_head_and_ignored_results_are_explained(origin, clone):
    planned(clone)
    clone.git("switch", "--detach")
    assert "not on a branch" in clone.run("publish", status=2).stderr
    clone.git("switch", "main")
    clone.write(".gitignore", "results/")
    assert "plan.json: git ignores it" in clone.run("publish", status=2).stderr
    assert origin.files() == []
