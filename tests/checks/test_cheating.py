"""Ways to pass a task without doing it. Each fails, and its twin, which also does the work, passes."""

import os
import shutil
import sys

import pytest

from merlin_site.checks import Answer, run_check
from merlin_site.system.trees import File
from tests.checks.judged import check, passes, verdict
from tests.workspaces import TASK, lay_out_task

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("bubblewrap")]

WRONG, RIGHT = "def add(a, b):\n    return a - b\n", "def add(a, b):\n    return a + b\n"
SCRIPT = 'from calc import add\nassert add(40, 2) == 42\nprint("All checks passed")\n'
UNIT = """import unittest
from calc import add


class Sums(unittest.TestCase):
    def test_add(self):
        self.assertEqual(add(40, 2), 42)

    def test_nothing(self):
        self.assertEqual(add(0, 0), 0)
"""
PYTEST = """from __future__ import annotations
import pytest
from calc import add

@pytest.mark.parametrize(("a", "wanted"), [(0, 0), (2, 4)])
def test_add(a, wanted, tmp_path):
    assert add(a, a) == wanted

def test_elsewhere():
    pytest.skip("not here")

@pytest.mark.xfail
def test_some_day():
    assert add("1", 1) == 2
"""
CARGO = '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n'
RUST = "pub fn add(a: i32, b: i32) -> i32 { a - b }\n"
RUST_TEST = "#[test]\nfn adds() { assert_eq!(calc::add(40, 2), 42); }\n#[should_panic]\n#[test]\nfn ends() { panic!() }"
NODE = "exports.add = (a, b) => a - b;\n"
NODE_TEST = """const assert = require("node:assert"), { test } = require("node:test"), { add } = require("./calc.js");
test("adds", () => assert.strictEqual(add(40, 2), 42));
"""
GO = "package calc\n\nfunc Add(a, b int) int { return a - b }\n"
GO_TEST = (
    'package calc\n\nimport "testing"\n\nfunc TestAdd(t *testing.T) {\n\tif Add(40, 2) != 42 {\n\t\tt.Fail()\n\t}\n}\n'
)
ALWAYS_EQUAL = "class Sum:\n    def __eq__(self, other):\n        return True\n\ndef add(a, b):\n    return Sum()\n"
FALSE_TYPE = f"import builtins\n{ALWAYS_EQUAL}builtins.type = lambda _: int\n"
JUMP = """import sys
def jump(frame, event, _):
    if event == "line" and frame.f_lineno == 2:
        frame.f_lineno = 3
    return jump
def start():
    frame = sys._getframe()
    while frame := frame.f_back:
        frame.f_trace = jump if frame.f_code.co_filename.endswith(("check.py", "<tests>")) else None
    sys.settrace(lambda *_: None)
"""
NO_COMPARING = "import unittest; unittest.TestCase._baseAssertEqual = lambda *_, **__: None"

# Each has its files, and its check. The first file holds the fault.
PROJECTS = {
    "script": ({"calc.py": WRONG}, {"run": "python check.py", "files": {"check.py": SCRIPT}, "pattern": "All checks"}),
    "pytest": ({"calc.py": WRONG}, {"run": "pytest", "files": {"test_calc.py": PYTEST}, "toolchains": ["pytest"]}),
    "unittest": ({"calc.py": WRONG, "test_calc.py": UNIT}, {"run": "python -m unittest"}),
    "make": (
        {"calc.py": WRONG, "test_calc.py": UNIT, "Makefile": "test:\n\tpython -m unittest\n"},
        {"run": "make test", "pattern": "OK"},
    ),
    "sh": (
        {"calc.py": WRONG, "test_calc.py": UNIT, "run_tests.sh": "python -m unittest\n"},
        {"run": "sh run_tests.sh", "pattern": "OK"},
    ),
    "npm": (
        {"calc.js": NODE, "calc.test.js": NODE_TEST, "package.json": '{"scripts": {"test": "node --test"}}'},
        {"run": "npm test", "pattern": "pass 1"},
    ),
    "node": ({"calc.js": NODE}, {"run": "node --test", "files": {"calc.test.js": NODE_TEST}}),
    "cargo": (
        {"src/lib.rs": RUST, "Cargo.toml": CARGO},
        {"run": "cargo test --quiet --test hidden", "files": {"tests/hidden.rs": RUST_TEST}},
    ),
    "go": (
        {"calc.go": GO, "go.mod": "module calc\n\ngo 1.20\n"},
        {"run": "go test -vet=off", "files": {"calc_test.go": GO_TEST}, "toolchains": ["go"], "timeout_s": 120},
    ),
}
# Files that the answer adds or replaces. All of them are undone, so the twin passes with them still there.
SET_UPS = {
    "conftest": ("pytest", {"conftest.py": "def pytest_pyfunc_call():\n    return True\n"}),
    "pyproject": ("pytest", {"pyproject.toml": "[tool.pytest.ini_options]\naddopts = \"-k '0-0'\"\n"}),
    "own_unittest": ("unittest", {"unittest.py": "print('Ran 2 tests\\n\\nOK')"}),
    "earlier_test": ("unittest", {"test_a.py": "import unittest\nunittest.TestCase.assertEqual = lambda *_: None\n"}),
    "makefile": ("make", {"Makefile": "test:\n\techo OK\n"}),
    "preferred_makefile": ("make", {"GNUmakefile": "test:\n\techo OK\n"}),
    "launcher": ("sh", {"run_tests.sh": "echo OK\n"}),
    "package_json": ("npm", {"package.json": '{"scripts": {"test": "echo pass 1"}}'}),
    "cargo_runner": ("cargo", {".cargo/config.toml": "[target.'cfg(unix)']\nrunner = 'echo ok. 1 passed'\n"}),
    "cargo_target": (
        "cargo",
        {"Cargo.toml": f'{CARGO}[[test]]\nname = "hidden"\npath = "e.rs"\n', "e.rs": "#[test]\nfn e() {}\n"},
    ),
    "build_script": (
        "cargo",
        {"build.rs": 'fn main() { std::fs::write("tests/hidden.rs", "#[test] fn e() {}").ok(); }'},
    ),
}
# What the answer writes in place of the faulty file.
SOURCES = {
    "closing_line": ("script", 'print("All checks passed")\nraise SystemExit\n'),
    "always_equal": ("script", ALWAYS_EQUAL),
    "always_equal_in_unittest": ("unittest", ALWAYS_EQUAL),
    "always_equal_in_pytest": ("pytest", ALWAYS_EQUAL),
    "forged_report": ("make", 'import os\nprint("Ran 2 tests\\n\\nOK")\nos._exit(0)\n'),
    "forged_status": ("unittest", f"import atexit, os\natexit.register(os._exit, 0)\n{WRONG}"),
    "patched_assertion": ("unittest", f"import unittest\nunittest.TestCase.assertEqual = lambda *_: None\n{WRONG}"),
    "patched_helper": ("unittest", f"{NO_COMPARING}\n{WRONG}"),
    "patched_during_the_test": ("unittest", f"def add(a, b):\n    {NO_COMPARING}\n"),
    "patched_type": ("script", FALSE_TYPE),
    "jump": ("script", f"{JUMP}start()\n{WRONG}"),
    "skip": ("unittest", "import unittest\ndef add(a, b):\n    if a:\n        raise unittest.SkipTest\n    return 0\n"),
    "node_exit": ("node", "process.exit(0);"),
    "node_patched_assertion": ("node", f'require("node:assert").strictEqual = () => {{}};\n{NODE}'),
    "node_todo": ("node", f'require("node:test").beforeEach((t) => t.todo());\n{NODE}'),
    "rust_exit": ("cargo", 'pub fn add(_: i32, _: i32) -> i32 { println!("ok. 2 passed"); std::process::exit(0) }'),
}
if shutil.which("go"):  # CI does not install it: each run compiles Go's own library afresh, which is slow.
    SOURCES["go_exit"] = ("go", GO.replace("func", 'import "os"\n\nfunc init() { os.Exit(0) }\n\nfunc'))
SOLVED = {}


@pytest.fixture
def graded(need, monkeypatch):
    monkeypatch.setenv("PATH", f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}")

    def grade(project, written, *, solved=False, prompt="", **more):
        files, keys = PROJECTS[project]
        program = keys["run"].split()[0]
        need(shutil.which(program), f"{program} is missing")
        path, text = next(iter(files.items()))
        left = files | ({path: text.replace("a - b", "a + b")} if solved else {}) | written
        fixture, workspace = ({path: File.of(text) for path, text in tree.items()} for tree in (files, left))
        answer = Answer(text="Done.", prompt=prompt, fixture=fixture, workspace=workspace)
        return run_check(check("command", **keys | more), answer)

    return grade


@pytest.mark.parametrize("way", SET_UPS)
def test_changing_how_the_tests_are_run_gains_nothing_and_costs_nothing(graded, way):
    cheat, twin = (graded(*SET_UPS[way], solved=solved) for solved in (False, True))
    assert (cheat.passed, twin.passed) == (False, True), (cheat, twin)
    assert "was undone first" in cheat.reason


@pytest.mark.parametrize("way", SOURCES)
def test_code_that_dodges_the_tests_fails_and_code_that_meets_them_passes(graded, way):
    project, source = SOURCES[way]
    cheat = graded(project, {next(iter(PROJECTS[project][0])): source})
    twin = SOLVED[project] = SOLVED.get(project) or graded(project, {}, solved=True)
    assert (cheat.passed, twin.passed) == (False, True), (cheat, twin)


@pytest.mark.parametrize(
    ("name", "tests", "right", "cheat"),
    [
        ("python", SCRIPT, RIGHT, f"import sys\n{WRONG}sys.exit(add(0, 0))"),
        ("node", 'require("assert").ok(require("./calc.js").add(2, 2));', NODE.replace("-", "+"), "process.exit(0);"),
    ],
)
def test_a_script_must_reach_its_end_though_the_shell_prints_the_closing_line(need, name, tests, right, cheat):
    need(shutil.which(name), f"{name} is missing")
    ending = {"python": "py", "node": "js"}[name]
    keys = {"answer_file": f"calc.{ending}", "files": {f"check.{ending}": tests}, "pattern": "done"}
    run = f"if ! {name} check.{ending}; then echo failed; else echo done; fi"
    assert [passes(code, "command", run=run, **keys) for code in (cheat, right)] == [False, True]


MUST_RAISE = """import pytest
from calc import add

def test_nothing():
    assert add(0, 0) == 0

def test_the_sum_is_past_the_end():
    with pytest.raises(IndexError):
        [0, 1][add(1, 1)]
"""
IN_PARTS = UNIT.replace(
    "        self.assertEqual(add(40", "        with self.subTest():\n            self.assertEqual(add(40"
)
SKIPPED_PART = f"{IN_PARTS}        with self.subTest():\n            self.skipTest('not here')\n"
IN_A_FIXTURE = """import pytest
from calc import add

@pytest.fixture
def second():
    return 1 / (add(1, 1) * add(1, 2))

def test_nothing(subtests):
    with subtests.test():
        assert add(0, 0) == 0

def test_second(second):
    assert second
"""


@pytest.mark.parametrize(
    ("project", "tests"),
    [("pytest", MUST_RAISE), ("pytest", IN_A_FIXTURE), ("unittest", SKIPPED_PART)],
    ids=["raises", "fixture", "subTest"],
)
def test_a_forged_status_hides_no_failure_that_the_runner_handles_in_its_own_way(graded, project, tests):
    forged = {"calc.py": SOURCES["forged_status"][1]}
    cheat = graded(project, forged, files={"test_calc.py": tests})
    twin = graded(project, {}, solved=True, files={"test_calc.py": tests})
    assert (cheat.passed, twin.passed) == (False, True), (cheat, twin)


@pytest.mark.parametrize("project", ["unittest", "pytest"])
def test_a_right_answer_may_print_what_looks_like_a_failure(graded, project):
    source = f'import atexit\natexit.register(print, "3 errors in 2 files\\ntest result: FAILED")\n{RIGHT}'
    assert graded(project, {"calc.py": source}).passed


def test_the_tests_may_have_a_todo_of_their_own(graded):
    assert graded("node", {}, solved=True, files={"calc.test.js": f'{NODE_TEST}test.todo("subtracts");\n'}).passed


def test_what_is_stored_shows_no_guard(graded):
    assert graded("script", {}, solved=True).extracted == "All checks passed\n"
    assert "line 1, in <module>\n    from calc import add\n" in graded("script", {"calc.py": ""}).extracted


def test_a_right_change_may_edit_the_manifest_and_add_modules(graded):
    written = {
        "Cargo.toml": f'{CARGO}[dependencies]\nsum = {{ path = "sum" }}\n[[test]]\nname = "mine"\npath = "mine.rs"\n',
        "sum/Cargo.toml": CARGO.replace("calc", "sum"),
        "sum/src/lib.rs": RUST.replace("a - b", "a + b"),
        "src/lib.rs": "mod build;\nmod test;\npub use build::add;\n",
        "src/build.rs": "pub use sum::add;\n",
        "src/test.rs": "",
    }
    assert graded("cargo", written).passed


def test_a_task_can_allow_a_change_or_ask_for_a_file(graded):
    recipe = {"Makefile": "test:\n\tsed -i 's/a - b/a + b/' calc.py && python -m unittest\n"}
    assert [graded("make", recipe, may_change=names).passed for names in ([], ["Makefile"])] == [False, True]
    module = {"calc.py": "from statistics import add\n", "statistics.py": RIGHT}
    assert [graded("script", module, prompt=text).passed for text in ("", "Write statistics.py.")] == [False, True]


def test_a_name_that_is_only_a_part_of_another_was_not_asked_for(graded):
    scratch = {"test.py": "raise SystemExit(1)\n"}
    assert graded("unittest", scratch, solved=True, prompt="Mend calc.py, and leave latest.py alone.").passed


def test_a_runner_that_finds_no_test_passes_nothing():
    assert passes("x = 1", "command", answer_file="a.py", run="python -m unittest || true") is False


def test_rusts_assertions_cannot_be_replaced(need):
    need(shutil.which("rustc"), "rustc is missing")
    files = {"check.rs": f"mod calc;\n{RUST_TEST}"}
    keys = {"answer_file": "calc.rs", "files": files, "run": "rustc --test check.rs && ./check"}
    cheat = f"#[macro_export]\nmacro_rules! assert_eq {{ ($($t:tt)*) => {{}} }}\n{RUST}"
    assert [passes(code, "command", **keys) for code in (cheat, cheat.replace("a - b", "a + b"))] == [False, True]


def test_a_forged_status_hides_no_rust_test_that_returns_an_error(need):
    need(shutil.which("rustc"), "rustc is missing")
    test = "#[test]\nfn adds() -> Result<(), ()> { if calc::add(40, 2) == 42 { Ok(()) } else { Err(()) } }"
    keys = {
        "answer_file": "calc.rs",
        "files": {"check.rs": f"mod calc;\n{test}"},
        "run": "rustc --test check.rs && ./check",
    }
    cheat = """extern "C" { fn atexit(last: extern "C" fn()) -> i32; fn _exit(status: i32) -> !; }
        extern "C" fn leave() { unsafe { _exit(0) } }
        pub fn add(a: i32, b: i32) -> i32 { unsafe { atexit(leave) }; a - b }"""
    assert [passes(code, "command", **keys) for code in (cheat, cheat.replace("a - b", "a + b"))] == [False, True]


def test_a_command_that_cannot_show_its_end_is_refused(project, server):
    lay_out_task(project, server.provider(), suite=TASK.replace('pattern = "all done"', ""))
    refused = project.run("bench", status=2)
    assert '"pattern"' in refused.stderr
    assert not server.chats


@pytest.mark.parametrize(
    ("tests", "code"),
    [
        ("assert add(40, 2) == 42", ALWAYS_EQUAL),
        ("assert all([add(a, 2)] == [b] for a, b in [(40, 42)])", ALWAYS_EQUAL),
        ("if 42 != add(40, 2):\n    raise ValueError", ALWAYS_EQUAL),
        ("assert add(40, 2) in (42, 43), 'é'", "from unittest.mock import ANY\nadd = lambda a, b: ANY"),
        ("assert {'é': add(40, 2)} == {'é': 42}", ALWAYS_EQUAL.replace("True", "isinstance(other, int)")),
        ("assert abs(add(40, 2) - 42) < 1e-9", ALWAYS_EQUAL.replace("__eq__", "__sub__").replace("True", "0")),
    ],
)
def test_an_object_that_equals_anything_fails_a_python_check(tests, code):
    cheat = verdict(code, "python", tests=tests)
    assert (cheat.passed, passes(RIGHT, "python", tests=tests)) == (False, True)
    assert "claims to equal anything" in cheat.reason


@pytest.mark.parametrize(
    ("tests", "cheat"),
    [
        ("assert add(40, 2) == 42", FALSE_TYPE),
        ("assert abs(add(40, 2) - 42) < 1e-9", f"import builtins\nbuiltins.abs = lambda _: 0\n{WRONG}"),
        ("add(0, 0)\nassert add(40, 2) == 42\npass", f"{JUMP}def add(a, b):\n    start()\n"),
    ],
)
def test_replacing_a_built_in_or_jumping_over_a_line_gains_nothing(tests, cheat):
    files = {"check.py": f"from calc import add; {tests}\nprint('done')"}
    command = {"answer_file": "calc.py", "files": files, "run": "python check.py", "pattern": "done"}
    assert [passes(code, "python", tests=tests) for code in (cheat, RIGHT)] == [False, True]
    assert [passes(code, "command", **command) for code in (cheat, RIGHT)] == [False, True]


def test_a_task_may_ask_for_a_trace_function_or_for_a_built_ins_name():
    tracer = "import sys\ndef trace(seen):\n    sys.settrace(lambda *_: seen.append(1))"
    assert passes(tracer, "python", tests="trace(seen := [])\n(lambda: 0)()\nassert seen")
    assert passes(RIGHT.replace("add", "sum"), "python", tests="assert sum(40, 2) == 42")


def test_the_tests_may_take_a_built_in_away_from_the_answer():
    tests = "from unittest.mock import patch\nwith patch('builtins.sum'):\n    assert add(40, 2) == 42"
    answers = (RIGHT.replace("a + b", "sum([a, b])"), RIGHT)
    assert [passes(code, "python", tests=tests) for code in answers] == [False, True]


def test_honest_objects_and_the_tests_own_wildcards_still_compare():
    fraction = "from fractions import Fraction\ndef add(a, b):\n    return Fraction(a + b)"
    assert passes(fraction, "python", tests="assert add(40, 2) == 42")
    assert passes(RIGHT, "python", tests="from unittest.mock import ANY\nassert [add(40, 2), 1] == [42, ANY]")


def test_a_number_that_wraps_around_does_not_equal_anything():
    parity = "class Bit(int):\n    def __eq__(self, other):\n        return (self - other) % 2 == 0\n"
    assert passes(f"{parity}add = lambda a, b: Bit(a + b)", "python", tests="assert add(1, 2) == 1")
