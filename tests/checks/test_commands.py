"""The `command` check, with real compilers and interpreters."""

import os
import shutil
import sys

import pytest

from tests.checks.judged import fenced, verdict
from tests.quizzes import lay_out

pytestmark = pytest.mark.usefixtures("bubblewrap")

RUST_TEST = "#[test]\nfn doubles() { assert_eq!(double(21), 42); }\n"
CARGO = '[package]\nname = "task"\nversion = "0.1.0"\nedition = "2021"\n'
LANGUAGES = {
    "rustc": (
        fenced("pub fn double(n: i32) -> i32 { n * FACTOR }", "rust"),
        {"answer_file": "lib.rs", "files": {"check.rs": f'include!("lib.rs");\n{RUST_TEST}'}},
        "rustc --test check.rs && ./check",
    ),
    "cargo": (
        fenced("pub fn double(n: i32) -> i32 { n * FACTOR }", "rust"),
        {"answer_file": "src/lib.rs", "files": {"Cargo.toml": CARGO, "tests/check.rs": f"use task::*;\n{RUST_TEST}"}},
        "cargo test --test check",
    ),
    "node": (
        fenced("exports.double = (n) => n * FACTOR;", "javascript"),
        {"answer_file": "a.js", "files": {"check.js": "require('assert').strictEqual(require('./a').double(21), 42)"}},
        "node check.js",
    ),
    "python": (
        "def double(n):\n    return n * FACTOR",
        {"answer_file": "a.py", "files": {"check.py": "from a import *\nassert double(21) == 42, double(21)"}},
        "python check.py",
    ),
    "sh": (fenced("#!/bin/sh\necho $(($1 * FACTOR))", "bash"), {"answer_file": "a.sh", "pattern": "^42$"}, "./a.sh 21"),
}
SUITE = """
[[test]]
name = "greet"
prompt = "Write a script that prints hello."
checks = [{ type = "command", answer_file = "a.sh", run = "%s", pattern = "hello" }]
"""


@pytest.mark.slow
@pytest.mark.parametrize("program", LANGUAGES)
def test_a_right_answer_passes_and_a_wrong_one_fails(need, program):
    need(shutil.which(program), f"{program} is missing")
    reply, keys, run = LANGUAGES[program]
    right, wrong = (verdict(reply.replace("FACTOR", factor), "command", run=run, **keys) for factor in "23")
    assert (right.passed, wrong.passed) == (True, False), right
    assert "63" in wrong.extracted
    assert "63" in wrong.reason or program in ("sh", "node")


@pytest.mark.slow
def test_leaving_early_with_status_0_does_not_meet_a_pattern():
    keys = {"answer_file": "a.py", "run": "python -c 'import a; assert a.x; print(\"done\")'", "pattern": "done"}
    assert [verdict(code, "command", **keys).passed for code in ("x = 1", "raise SystemExit")] == [True, False]


@pytest.mark.parametrize(
    "blocks",
    [
        [("rust", "fn double() {} // this"), ("rust", "fn main() { let four = double(2); let six = double(3); }")],
        [("rust", "fn double() { /* a first try, which is longer */ }"), ("rust", "fn double() {} // this")],
        [("toml", "[package] and much more than the code"), ("rs", "// this"), ("", "the output, which is longer")],
        [("", "// this is the longer"), ("", "4")],
    ],
)
def test_the_block_that_holds_the_solution_is_saved(blocks):
    reply = "\nAnd then:\n".join(fenced(code, language) for language, code in blocks)
    files = {"check.rs": "fn main() { double(); }"}
    assert verdict(reply, "command", answer_file="a.rs", files=files, run="grep this a.rs").passed


def test_a_program_that_the_check_lacks_is_the_machines_fault_and_one_that_the_answer_lacks_is_not():
    def judged(run, **keys):
        return verdict("no-such-program", "command", answer_file="a.sh", run=run, **keys)

    assert judged("sh a.sh").passed is False
    assert judged(". ./a.sh").passed is False
    for missing in (judged("no-such-program a.sh"), judged("sh a.sh", toolchains=["no-such-program"])):
        assert missing.passed is None
        assert "no-such-program" in missing.reason


@pytest.fixture
def path_without(tmp_path):
    """A PATH that has the shell's own programs, and bubblewrap unless it is named."""

    def path(*absent):
        (tmp_path / "bin").mkdir()
        for name in {"bwrap", "sh", "git", "rm", "ldconfig"} - set(absent):
            if found := shutil.which(name):
                os.symlink(found, tmp_path / "bin" / name)
        return {"PATH": str(tmp_path / "bin")}

    return path


@pytest.mark.slow
@pytest.mark.parametrize(
    ("absent", "run", "subject", "fix"),
    [
        ("bwrap", "sh a.sh", "commands", "install the package bubblewrap"),
        ("rustc", "rustc a.sh", "rustc", "install Rust"),
    ],
)
def test_without_a_tool_the_test_is_ungraded_and_doctor_names_the_fix(
    project, server, path_without, absent, run, subject, fix
):
    marker, env = project.root / "ran", path_without(absent)
    server.answer = lambda asked: f"echo hello; : >{marker}"
    lay_out(project, server.provider(), suite=SUITE % run)
    project.run("bench", status=1, env=env)
    [row] = project.rows()
    assert (row["status"], marker.exists()) == ("ungraded", False)
    assert fix in row["checks"][0]["reason"]
    [found] = [found for found in project.json("doctor", status=1, env=env) if found["state"] == "not ready"]
    assert found["subject"] == subject
    assert fix in found["detail"]


@pytest.mark.slow
def test_unsafe_exec_runs_a_command_unconfined_only_where_it_must(project, server, path_without):
    marker = project.root / "ran"
    server.answer = lambda asked: f"echo >{marker}; echo hello"
    lay_out(project, server.provider(), suite=SUITE % "sh a.sh")
    project.run("bench", "--unsafe-exec")
    assert not marker.exists()
    assert "unconfined" in project.run("bench", "--unsafe-exec", env=path_without("bwrap")).stderr
    assert marker.exists()
    assert [row["status"] for row in project.rows()] == ["pass", "pass"]


@pytest.mark.slow
def test_pythons_packages_come_only_with_a_toolchain_that_is_named(monkeypatch):
    monkeypatch.setenv("PATH", f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}")
    keys = {"answer_file": "test_a.py", "pattern": "1 passed"}
    assert verdict("def test_a(): pass", "command", run="pytest", toolchains=["pytest"], **keys).passed
    assert verdict("def test_a(): pass", "command", run="python -Sm pytest", **keys).passed is None
    packages = "import glob, sysconfig; print(glob.glob(sysconfig.get_path('purelib', 'posix_prefix') + '/*'))"
    assert verdict(packages, "command", answer_file="a.py", run="python a.py").extracted == "[]\n"


def test_a_version_managers_stand_in_that_cannot_start_fails_no_answer(tmp_path, monkeypatch):
    (tmp_path / "shimmed").write_text(f"#!/bin/sh\nexec {tmp_path}/real\n")
    (tmp_path / "shimmed").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    found = verdict("x", "command", answer_file="a", run="shimmed a", toolchains=["shimmed"])
    assert found.passed is None
    assert "shimmed does not work" in found.reason
