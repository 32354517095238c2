"""merlin on a kernel that really refuses the calls of confinement."""

import subprocess
import sys

import pytest

from tests.servers import ModelServer

WITHOUT = """
import errno, runpy, sys, pyseccomp
rules = pyseccomp.SyscallFilter(pyseccomp.ALLOW)
rules.add_rule(pyseccomp.ERRNO(errno.ENOSYS), sys.argv.pop(1))
rules.load()
runpy.run_module("merlin_site", run_name="__main__")
"""
SUITE = """
    [[test]]
    name = "double"
    prompt = "Write double(n)."
    checks = [{ type = "python", tests = "assert double(2) == 4" }]
"""


@pytest.fixture
def marker(project):
    """The file that the model's code makes if it runs unconfined."""
    marker = project.root / "ran"
    code = f"try: open({str(marker)!r}, 'w')\nexcept OSError: pass\ndef double(n): return n * 2"
    with ModelServer(lambda asked: code) as server:
        project.write("fledge.toml", server.provider())
        project.write("suites/mine.toml", SUITE)
        yield marker


def bench_without(call, project, *options):
    command = [sys.executable, "-c", WITHOUT, call, "bench", "--suite", "mine", *options]
    return subprocess.run(command, cwd=project.root, capture_output=True, text=True)


@pytest.mark.parametrize("call", ["landlock_create_ruleset", "landlock_restrict_self"])
@pytest.mark.slow
def test_without_confinement_code_is_not_run_and_the_test_is_ungraded(project, marker, call):
    ended = bench_without(call, project)
    assert ended.returncode == 1, ended.stderr
    [row] = project.rows()
    assert row["status"] == "ungraded"
    assert "--unsafe-exec" in row["checks"][0]["reason"]
    assert not marker.exists()


@pytest.mark.slow
def test_unsafe_exec_runs_it_anyway_and_says_so(project, marker):
    ended = bench_without("landlock_create_ruleset", project, "--unsafe-exec")
    assert [row["status"] for row in project.rows()] == ["pass"]
    assert marker.exists()
    assert "unconfined" in ended.stderr


def test_unsafe_exec_does_not_turn_off_a_sandbox_that_works(project, marker):
    project.run("bench", "--suite", "mine", "--unsafe-exec")
    assert [row["status"] for row in project.rows()] == ["pass"]
    assert not marker.exists()
