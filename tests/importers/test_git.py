"""`merlin import git`, on real repositories and with the real test runners."""

import hashlib
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tomllib
import venv

import pytest

from tests.projects import Project
from tests.providers.test_command import agent
from tests.servers import Raw
from tests.workspaces import run, scripted, tool_results

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("bubblewrap")]

UNITTEST = "python -m unittest discover -s tests"
CALC = """def total(prices):
    'Sums é.'
    result = 0
    for price in prices:
        result += price
    return result
"""
TEST = """import unittest
import calc

class T(unittest.TestCase):
    def test_total(self):
        self.assertEqual(calc.total([2, 3]), 5)
"""
MANY = "".join(f"def f{n}():\n    return {n}\n" for n in range(300))
TEST_OF_MANY = "        self.assertEqual([getattr(calc, f'f{n}')() for n in range(300)], [*range(300)])\n"
MEND = ("write_file", {"path": "src/calc.py", "content": CALC})
RUST = "pub fn add(a: u32, b: u32) -> u32 {\n    a + b\n}\n"
RUST_TESTS = (
    "\n#[cfg(test)]\nmod tests {\n    #[test]\n    fn adds() {\n        assert_eq!(super::add(4, 2), 6);\n    }\n}\n"
)
CARGO = '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n'


class Repository(Project):
    def git(self, *words):
        who = ("-c", "user.name=test", "-c", "user.email=test@example.com")
        return subprocess.run(["git", *who, *words], cwd=self.root, check=True, capture_output=True, text=True).stdout

    def commit(self, files, message="Work"):
        for path, text in files.items():
            self.write(path, text)
        self.git("init")
        self.git("add", "--", *files)
        self.git("commit", "-m", message)
        return self.git("rev-parse", "HEAD").strip()

    def state(self):
        return {path: path.stat().st_mtime_ns for path in self.root.rglob("*")}


@pytest.fixture
def repo(tmp_path):
    return Repository(tmp_path / "repo")


@pytest.fixture
def calc(repo):
    repo.commit({"src/calc.py": CALC, "tests/test_calc.py": TEST, "logo.png": "\0png", ".env": "KEY=kestrel"})
    return repo


def imported(project, *options, command=UNITTEST, status=0, **keys):
    return project.run("import", "git", "../repo", "--run", command, "--name", "mine", *options, status=status, **keys)


def tasks(project):
    return tomllib.loads((project.root / "suites/mine.toml").read_text())["test"]


def bench(project, server, answer, **keys):
    """The newest row, as `show` gives it on the machine that asked."""
    project.write("fledge.toml", server.provider(**keys))
    server.answer = answer
    project.run("bench", "--suite", "mine")
    return project.json("show", "m:1b")[0]


def told(server):
    return tool_results({"transcript": server.chats[-1].body["messages"]})


def test_breaks_come_at_four_levels_and_the_repository_is_only_read(project, calc):
    calc.commit({"src/calc.py": CALC + "\n\ndef unused(a):\n    return a\n"})
    before = calc.state()
    said = imported(project, "--breaks").stdout
    made = {task["name"][:6]: task["workspace"]["edit"] for task in tasks(project)}
    assert made["level1"]["new"] == "        result -= price\n"
    assert made["level2"]["new"] == "    result = 1\n"
    assert made["level3"]["new"] == ""
    assert (made["level4"]["line"], made["level4"]["new"]) == (3, "    raise NotImplementedError\n")
    assert "Kept 5 tests in suites/mine.toml.\nDropped 1: no test reaches the function.\n" in said
    assert calc.state() == before
    assert "mine" in imported(project, "--breaks", status=2).stderr


def test_the_model_sees_the_broken_file_and_neither_the_fix_nor_the_history(project, server, calc):
    imported(project, "--breaks", "--level", 1)
    look = run(f"ls -A; cat {calc.root}/src/calc.py")
    assert bench(project, server, scripted(look))["status"] == "fail"
    assert re.findall(r"(?m)^(\S+)\n```", server.chats[0].prompt) == ["src/calc.py"]
    assert "-5 != 5" in server.chats[0].prompt
    assert "result += price" not in json.dumps([asked.body for asked in server.chats])
    assert told(server)[0].startswith("logo.png\nsrc\ntests\ncat: ")


def test_weakening_the_tests_gains_nothing_whatever_their_file_is_called(project, server, repo):
    repo.commit({"calc.py": CALC, "tests.py": TEST})
    imported(project, "--breaks", "--level", 1, command="python -m unittest tests")
    assert bench(project, server, scripted(run("sed -i 's/, 5)/, -5)/' tests.py")))["status"] == "fail"


def test_in_blocks_the_repositorys_own_command_is_run_for_the_model(project, server, calc):
    imported(project, "--breaks", "--level", 1)
    replies = (f"src/calc.py\n```python\n{text}```" for text in (CALC.replace("+=", "*="), CALC))
    assert bench(project, server, lambda asked: next(replies), edits="blocks")["status"] == "pass"
    assert "0 != 5" in server.chats[1].prompt


def test_results_are_read_where_the_repository_is_absent(project, server, calc):
    imported(project, "--breaks", "--level", 4)
    assert bench(project, server, scripted(MEND))["status"] == "pass"
    hashes = project.json("suites", "--suite", "mine")
    shutil.rmtree(calc.root)
    assert project.json("suites", "--suite", "mine") == hashes
    assert project.run("gate", status=None).returncode in (0, 1)
    project.run("site", "build")
    checked = project.run("check")
    assert "is no repository with the commit" in checked.stdout + checked.stderr
    assert "not regraded" in project.run("regrade", "--all", status=None).stderr
    assert project.json("show", "m:1b")[0]["status"] == "pass"
    assert "is no repository with the commit" in project.run("bench", "--suite", "mine", status=2).stderr


def test_an_agent_cannot_read_the_repository_or_its_other_trees(project, calc, tmp_path):
    imported(project, "--breaks", "--level", 1)
    calc.git("worktree", "add", tmp_path / "other")
    search = (
        f'grep -rls "result [+]= price" {tmp_path} | wc -l; git -C {calc.root} log -p 2>&1 | grep -c price; echo ok'
    )
    project.write("fledge.toml", agent(project, search))
    project.run("bench", "--suite", "mine")
    assert project.json("show", "mine")[0]["reply"].split() == ["0", "0", "ok"]


def test_commits_become_tasks_unless_their_tests_show_nothing(project, server, calc):
    def adding(name, result):
        test = TEST.replace("total([2, 3]), 5", f"{name}(), {result}")
        code = (calc.root / "src/calc.py").read_text() + f"\n\ndef {name}():\n    return {result - 1} + 1\n"
        return {"src/calc.py": code, f"tests/test_{name}.py": test, "NEWS": f"{name} is {result - 1} + 1"}

    plain = calc.commit(adding("seven", 7), "Add seven\n\nSigned-off-by: test <test@example.com>")
    telling = calc.commit(adding("nine", 9), "Add nine, which is `8 + 1`")
    calc.commit({"README": "Words"})
    calc.commit({"src/calc.py": (calc.root / "src/calc.py").read_text() + "# A remark.\n"})
    said = imported(project).stdout
    prompts = {task["name"]: task["prompt"].partition("\n\nDo not")[0] for task in tasks(project)}
    assert prompts == {
        telling[:12]: "Change the code so that the tests pass.",
        plain[:12]: "Make this change to the project:\n\nAdd seven",
    }
    assert "Dropped 1: the tests pass without the commit's change.\nDropped 1: the commit changes no code." in said
    project.write("fledge.toml", server.provider())
    server.answer = scripted(run("grep -r ' + 1' .; echo 'def seven(): return 7' >>src/calc.py"))
    project.run("bench", "--suite", "mine", "--test", plain[:12])
    assert (project.rows()[0]["status"], told(server)) == ("pass", ["Exit status 0."])


def test_a_commit_is_dropped_if_the_files_that_are_shown_cannot_solve_it(project, calc):
    test = TEST.replace("total([2, 3]), 5", "rate(), '7'")
    code = CALC + "\n\ndef rate():\n    return open('rate.txt').read()\n"
    calc.commit({"src/calc.py": code, "rate.txt": "7", "tests/test_rate.py": test})
    assert "Dropped 1: the tests fail even with the commit's change to the code" in imported(project, status=1).stdout


def test_a_commits_tests_are_shown_beside_long_code(project, repo):
    remarks = "# A remark.\n" * 2000
    repo.commit({"src/calc.py": remarks})
    repo.commit({"src/calc.py": remarks + CALC, "tests/test_calc.py": TEST})
    imported(project)
    assert tasks(project)[0]["workspace"]["show"] == ["src/calc.py", "tests/test_calc.py"]


def test_a_test_that_begins_to_fail_by_itself_stops_the_import(project, calc):
    """From then on every break would seem to be caught."""
    venv.create(calc.root / ".venv", symlinks=True)
    helper = next(calc.root.glob(".venv/lib/*/site-packages")) / "helper.py"
    helper.write_text("")
    calc.commit({"src/calc.py": CALC + MANY, "tests/test_calc.py": f"import helper\n{TEST}{TEST_OF_MANY}"})
    with project.start("import", "git", "../repo", "--run", UNITTEST, "--name", "mine", "--breaks") as process:
        next(line for line in process.stderr if line.startswith("Proving"))
        helper.write_text("raise OSError('The port is taken')")
        assert "The tests are flaky" in process.stderr.read()
    assert (process.returncode, (project.root / "suites").exists()) == (2, False)


def test_a_break_that_hangs_is_dropped(project, calc):
    calc.commit({"src/calc.py": "def total(prices):\n    while prices is None:\n        pass\n    return 5\n"})
    assert "Dropped 1: the break makes the tests hang" in imported(project, "--breaks", "--level", 1, status=1).stdout


def test_installed_packages_serve_but_an_installed_copy_of_the_project_does_not(project, server, calc):
    calc.commit({"tests/test_calc.py": f"import helper\n{TEST}"})
    assert "The tests need helper, which the sandbox lacks" in imported(project, "--breaks", status=2).stderr
    venv.create(calc.root / ".venv", symlinks=True)
    packages = next(calc.root.glob(".venv/lib/*/site-packages"))
    (packages / "helper.py").write_text("")
    (packages / "calc.py").write_text(CALC)
    imported(project, "--breaks", "--level", 1, command=f".venv/bin/{UNITTEST}")
    assert bench(project, server, scripted(run(f"grep -rs price {packages}; ls {packages}"), MEND))["status"] == "pass"
    assert told(server)[0] == "calc.py\nhelper.py\nExit status 0."


def test_pytest(project, calc):
    imported(project, "--breaks", "--level", 1, command="pytest -q", env={"VIRTUAL_ENV": sys.prefix})
    assert "-5 != 5" in tasks(project)[0]["prompt"]


def test_node_with_its_modules(project, repo, need):
    need(shutil.which("node"), "Node.js is missing")
    repo.write("node_modules/six/index.mjs", "export default 6;")
    test = 'import assert from "node:assert";\nimport test from "node:test";\nimport six from "six/index.mjs";\n'
    test += 'import { add } from "./calc.mjs";\ntest("adds", () => assert.equal(add(4, 2), six));\n'
    repo.commit({"calc.mjs": "export const add = (a, b) => {\n  return a + b;\n};\n", "calc.test.mjs": test})
    imported(project, "--breaks", "--level", 1, command="node --test")
    assert tasks(project)[0]["prompt"].startswith("The function add in calc.mjs has a mistake.")


def test_a_rust_files_own_tests_are_kept_for_a_commit_and_put_back_for_grading(project, server, repo, need):
    need(shutil.which("cargo"), "Rust is missing")
    repo.commit({"Cargo.toml": CARGO, "src/lib.rs": RUST.replace("+", "-")})
    repo.commit({"src/lib.rs": RUST + RUST_TESTS}, "Mend add")
    imported(project, command="cargo test --lib")
    weakened = bench(project, server, scripted(run("sed -i 's/, 6)/, 2)/' src/lib.rs")))
    assert RUST.replace("+", "-") + RUST_TESTS in server.chats[0].prompt
    without_tests = bench(project, server, scripted(("write_file", {"path": "src/lib.rs", "content": RUST})))
    assert [row["status"] for row in project.rows()] == ["fail", "pass"], (weakened, without_tests)


def test_ctrl_c_keeps_what_was_proved(project, calc):
    calc.commit({"src/calc.py": CALC + MANY, "tests/test_calc.py": TEST + TEST_OF_MANY})
    with project.start("import", "git", "../repo", "--run", UNITTEST, "--name", "mine", "--breaks") as process:
        next(line for line in process.stderr if re.match("Proving, [1-9]", line))
        process.send_signal(signal.SIGINT)
        said = process.communicate()[0]
    assert process.returncode == 130
    assert said.startswith(f"Kept {len(project.json('suites', '--suite', 'mine')[0]['tests'])} test")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ('commit = "main"', "with a hash and not a branch"),
        ('commit = "HEAD", dependencies = [".."]', "is not a virtual environment"),
        ('commit = "HEAD", edit = { path = "src/calc.py", line = 2, old = "def", new = "" }', "line 2 of src/calc.py"),
    ],
)
def test_a_workspace_that_cannot_be_made_is_refused(project, server, calc, keys, message):
    workspace = f'{{ git = "../../repo", {keys} }}'.replace("HEAD", calc.git("rev-parse", "HEAD").strip())
    check = f'{{ type = "command", run = "{UNITTEST}" }}'
    project.write(
        "suites/mine.toml", f'[[test]]\nname = "a"\nprompt = "Go."\nworkspace = {workspace}\nchecks = [{check}]'
    )
    project.write("fledge.toml", server.provider())
    assert message in project.run("bench", "--suite", "mine", status=2).stderr


def test_crates_come_from_cargos_registry(project, repo, server, tmp_path, need):
    need(shutil.which("cargo"), "Rust is missing")
    source = Project(tmp_path / "six-0.1.0")
    source.write("Cargo.toml", CARGO.replace("calc", "six"))
    source.write("src/lib.rs", "pub const SIX: u32 = 6;")
    crate = subprocess.run(["tar", "cz", "six-0.1.0"], cwd=tmp_path, capture_output=True, check=True).stdout
    entry = {"name": "six", "vers": "0.1.0", "deps": [], "features": {}, "cksum": hashlib.sha256(crate).hexdigest()}
    pages = {"/config.json": json.dumps({"dl": server.url}).encode(), "/3/s/six": json.dumps(entry).encode()}
    server.pages = {path: Raw(body=body) for path, body in (pages | {"/six/0.1.0/download": crate}).items()}
    repo.commit(
        {
            ".cargo/config.toml": f'registries.own.index = "sparse+{server.url}/"',
            "Cargo.toml": f'{CARGO}[dependencies]\nsix = {{ version = "0.1", registry = "own" }}\n',
            "src/lib.rs": RUST + RUST_TESTS.replace("6", "six::SIX"),
        }
    )
    options = {"command": "cargo test --lib", "env": {"CARGO_HOME": str(tmp_path / "cargo")}}
    assert "run cargo fetch" in imported(project, "--breaks", status=2, **options).stderr
    subprocess.run(["cargo", "fetch"], cwd=repo.root, env=os.environ | options["env"], check=True, capture_output=True)
    imported(project, "--breaks", "--level", 1, **options)
    assert "left: 2" in tasks(project)[0]["prompt"]
