"""The generated projects: each task needs its change, no lazy change will do, and they fill a third of a trial."""

import ast
import functools
import json
import re
import sys
import tomllib
import unittest
from random import Random
from types import ModuleType
from unittest import mock

import pytest

from merlin_site.generators.projects import PARTS, draw
from merlin_site.grading.examples import play
from merlin_site.grading.grader import Grader
from merlin_site.runner.trial_order import POPULATION, trial_order
from merlin_site.sandbox import unavailable_reason
from merlin_site.suites.loading import load_suite
from merlin_site.system.trees import File
from tests.builtin.graded import SUITES, call, suite
from tests.generators.made import LEVELS, PROJECTS, made
from tests.generators.rows import passes

slow = pytest.mark.slow


@functools.cache
def generated():
    return load_suite(SUITES / "engineer.toml", generate=True).tests


def writes(files):
    return [*(call("write_file", path=path, content=text) for path, text in files.items()), "Done."]


def visible_tests(row):
    (text,) = (text for path, text in row["files"].items() if path.startswith("test"))
    return text


def special_cased(row):
    """The files as given, but that each function of the visible tests first returns what those want."""
    files, tests = dict(row["files"]), visible_tests(row)
    for name, given, wanted in re.findall(r"assertEqual\((\w+)\((.*)\), (.*)\)", tests):
        for path, text in files.items():
            case = f"    if {{}} == {given}:\n        return {wanted}\n"
            files[path] = re.sub(rf"def {name}\((\w+).*\n", lambda m, case=case: m[0] + case.format(m[1]), text)
    for name, given, wanted in re.findall(r"= (\w+)\((.*)\);\n +assert_eq!\(got, (.*)\);", tests):
        result = wanted + {"[": ".to_vec()", '"': ".to_string()"}.get(wanted[0], "")
        case = f"    if {{}} == {given} {{{{ return {result}; }}}}\n"
        head = rf"fn {name}\((\w+).*\n"
        files["src/lib.rs"] = re.sub(head, lambda m, case=case: m[0] + case.format(m[1]), files["src/lib.rs"])
    return files


def succeeds(files, tests):
    """Runs a Python project's tests in this process, which is quick enough for a large sample."""
    with mock.patch.dict(sys.modules):
        sources = {path: text for path, text in files.items() if not path.startswith("test")}
        for path, text in [*sorted(sources.items(), key=lambda file: "import" in file[1]), ("project_tests.py", tests)]:
            module = sys.modules[path.removesuffix(".py")] = ModuleType(path)
            exec(text, vars(module))
        result = unittest.defaultTestLoader.loadTestsFromModule(module).run(unittest.TestResult())
    assert result.testsRun
    return result.wasSuccessful()


def lazy_changes(row):
    """Each one's name and the whole project that it leaves."""
    right = row["files"] | row["answer"]
    yield "nothing", row["files"]
    yield "the visible cases", special_cased(row)
    for path in row["answer"] if len(row["answer"]) > 1 else ():
        yield "one file ignored", right | {path: row["files"][path]}
    for path, text in row["answer"].items():
        for function in (node for node in ast.parse(text).body if isinstance(node, ast.FunctionDef)):
            body = "\n".join(text.splitlines()[function.body[1].lineno - 1 : function.end_lineno])
            for bound, wrong in ((" >= ", " > "), (" > ", " >= "), (" <= ", " < "), (" < ", " <= ")):
                # At those two bounds, both branches give the same result.
                if bound in body and body not in row["files"][path] and not re.search("> best|amount <= ", body):
                    yield "bound off by one", right | {path: text.replace(body, body.replace(bound, wrong, 1))}


@slow
@pytest.mark.parametrize("level", LEVELS)
def test_a_python_project_passes_with_its_change_and_seldom_with_a_lazy_one(level):
    verdicts = {}
    for row in made("python_project", level, 50):
        (hidden,), visible = row["hidden"].values(), visible_tests(row)
        assert all(succeeds(row["files"] | row["answer"], tests) for tests in (visible, hidden))
        assert not succeeds(row["files"], visible)
        assert succeeds(special_cased(row), visible)
        for name, files in lazy_changes(row):
            verdicts.setdefault(name, []).append(succeeds(files, hidden))
    assert {name: sum(passed) for name, passed in verdicts.items() if sum(passed) > len(passed) / 10} == {}
    assert not any(verdicts["nothing"] + verdicts["the visible cases"])


@slow
@pytest.mark.parametrize("family", PROJECTS)
def test_the_real_check_takes_the_change_and_refuses_none_or_a_special_case(family, need):
    need(unavailable_reason() is None, "needs the sandbox")
    for test in [test for test in generated() if test.family == family][: len(LEVELS)]:
        assert passes(test, *writes(test.row["answer"])), test.name
        for lazy in ({}, special_cased(test.row)):
            grade = Grader().grade(test, play(test, writes(lazy)))
            assert grade.status == "fail", test.name
            assert "could not compile" not in repr(grade), test.name


@slow
def test_every_function_and_every_fault_does_in_rust_what_it_does_in_python(need):
    """So what holds of the Python projects above holds of the Rust ones, which are slow to run one by one."""
    need(unavailable_reason() is None, "needs the sandbox")
    forms, source, cases = PARTS["rust"], ["#![allow(warnings)]"], []
    for module, names in PARTS["functions"].items():
        for f in (draw(Random(name), module, name, "rust") for name in names):
            for number, (body, run) in enumerate(zip(f.bodies, f.runs, strict=True)):
                name, kind = f"{f.name}_{number}", forms["types"][f.takes]
                source.append(f"fn {name}({f.takes}: {kind}) -> {forms['results'][f.gives]} {{\n{body}\n}}")
                inputs = ", ".join(forms["borrow"][f.takes] + json.dumps(given) for given in f.inputs)
                wanted = json.dumps(json.dumps([run(given) for given in f.inputs]))
                cases.append(f'same::<{kind}, _>("{name}", &[{inputs}], {name}, {wanted});')
    source.append(
        "fn same<A: Copy, B: std::fmt::Debug>(name: &str, inputs: &[A], f: fn(A) -> B, wanted: &str) {\n"
        'assert_eq!(format!("{:?}", inputs.iter().map(|&x| f(x)).collect::<Vec<_>>()), wanted, "{name}");\n}\n'
        f"fn main() {{\n{chr(10).join(cases)}\n}}"
    )
    files = {"all.rs": File.of("\n".join(source))}
    outcome = Grader().sandbox.run_command("rustc --edition 2021 all.rs && ./all", files, cpu_s=60).outcome
    assert outcome.ending == "finished", outcome.output


@slow
@pytest.mark.parametrize("family", PROJECTS)
def test_tasks_differ_in_more_than_their_numbers(family):
    for level in LEVELS:
        sources = (
            [text for path, text in row["files"].items() if path in row["answer"]] for row in made(family, level, 50)
        )
        assert len({re.sub(r"\d+", "", "".join(texts)) for texts in sources}) >= 35, level


@slow
@pytest.mark.parametrize("family", PROJECTS)
def test_level_one_is_one_short_file_and_level_four_has_six(family):
    for level, count in ((1, 1), (4, 6)):
        for row in made(family, level, 50):
            sources = [text for path, text in row["files"].items() if not path.startswith(("test", "Cargo"))]
            assert len(sources) == count
            assert level > 1 or len(sources[0].splitlines()) <= 12


@pytest.mark.parametrize("most", [60, 120, POPULATION])
def test_a_third_of_a_trial_for_engineer_is_generated_projects(most):
    role = tomllib.loads((SUITES.parent / "fledge.toml").read_text())["merlin"]["roster"]["engineer"]
    for names in (role["suites"], ["engineer"]):
        order = trial_order(map(suite, names), most)
        assert sum(name.startswith(PROJECTS) for _, name in order) >= most / 3
