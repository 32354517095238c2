"""Adds guards to the source of tests, in each language whose test runner merlin knows.

A guarded test leaves a mark when it begins, and gives the mark a secret name when it ends well. `proof.py` reads them.
"""

import ast
import functools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from merlin_site.checks.python_source import tree_of

PYTHON_GUARD = Path(__file__).with_name("python_guard.py").read_text(encoding="utf-8")
_EXEC = 'exec(__import__("pathlib").Path("{}/guard.py").read_text(), _guard := {{}}); {}_genuine = _guard["genuine"]; '
_CONDITIONS = (ast.Assert, ast.If, ast.IfExp, ast.While, ast.BoolOp, ast.UnaryOp, ast.GeneratorExp, ast.ListComp)
_RUST_TEST = re.compile(r"(?m)^[ \t]*+(?>#\[.*?\]\s*(?=[#a-z])){1,9}(?:pub )?(?:async )?fn \w+\(\)[^{;\n]*\{(?!\s*#!)")
_RUST_GUARD = """{
    extern crate std;
    struct End(&'static str, bool);
    impl Drop for End {
        fn drop(&mut self) {
            if self.1 || !std::thread::panicking() { let _ = std::fs::rename(self.0, "PASSED"); }
        }
    }
    |mark: &'static str, may_panic: bool| { let _ = std::fs::write(mark, ""); End(mark, may_panic) }
}"""
_NODE_GUARD = """
const { writeFileSync, renameSync, existsSync, readFileSync } = require("node:fs");
const assert = require("node:assert");
for (const module of [assert, assert.strict, require("node:test")])
  for (const [name, { value }] of Object.entries(Object.getOwnPropertyDescriptors(module)))
    if (typeof value === "function") Object.defineProperty(module, name, { writable: false, configurable: false });
const mark = `MARKS/${process.pid}`, script = process.argv[1];
const mustEnd = process.env.NODE_TEST_CONTEXT || (/js$/.test(script) && !readFileSync(script).includes("exit"));
if (mustEnd && require("node:worker_threads").isMainThread) {
  writeFileSync(mark, "");
  process.once("beforeExit", () => existsSync(mark) && renameSync(mark, "PASSED"));
}
"""


class Marks(NamedTuple):
    folder: str
    """It holds the guards' own files, and the folder `marks`."""
    word: str

    def passed(self, language: str) -> str:
        return f"{self.folder}/marks/{self.word}.{language}"

    def for_test(self, path: str, place: int) -> str:
        return f"{self.folder}/marks/{abs(hash((path, place)))}"

    def guard_files(self) -> dict[str, str]:
        node = _NODE_GUARD.replace("MARKS", f"{self.folder}/marks").replace("PASSED", self.passed("js"))
        rust = _RUST_GUARD.replace("PASSED", self.passed("rs"))
        return {"guard.py": PYTHON_GUARD, "guard.rs": rust, "guard.cjs": node, "marks/": ""}


def python(source: str, marks: Marks, changed: list[str] | None) -> str:
    """Its tests are watched too, if the paths that the answer has `changed` are given."""
    tree = tree_of(source)
    if tree is None or (first := next((node for node in tree.body if not _is_preface(node)), None)) is None:
        return source
    shielding = 'globals().update(_guard["shield"]()); ' if can_be_shielded(source) else ""
    load, inserts = _EXEC.format(marks.folder, shielding), list[tuple[int, int, str]]()
    around = _around_operands(source)
    definitions = [
        node for node in tree.body if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef)
    ]
    if changed is not None and definitions:
        may_skip = re.search("importorskip|SkipTest|allow_module_level", source) is not None
        may_fail = re.search("xfail|expectedFailure|flaky", source) is not None
        settings = (f"{marks.folder}/marks", marks.passed("py"), changed, may_skip, may_fail)
        load += f'_watch = _guard["Watch"]{settings}; '
        inserts.append(((definitions[-1].end_lineno or 0) + 1, 0, "_watch(globals())\n"))
    elif not re.search(r"(?i)exit|main\(|\.exec[lv]", source):  # A script that does not leave early must reach its end.
        mark = marks.for_test(source, 0)
        load += f'_guard["mkdir"]("{mark}"); '
        source += f'\n_guard["rmdir"]("{mark}")'
    line = min(node.lineno for node in (first, *getattr(first, "decorator_list", ())))
    # On the same line where that is allowed, so that a traceback has the right numbers.
    is_simple = isinstance(first, ast.Import | ast.ImportFrom)
    return _inserted(source, [(line, first.col_offset, load if is_simple else f"{load}\n"), *inserts, *around])


def can_be_shielded(source: str) -> bool:
    """Not if these tests may themselves replace a built-in, list their own names or ask for a trace function."""
    return re.search(r"builtins|globals|trac(?!eback|t|k)", source) is None


def with_genuine_operands(source: str) -> str:
    """`assert add(40, 2) == 42` becomes `assert _genuine(add(40, 2)) == 42`."""
    return _inserted(source, _around_operands(source)) if tree_of(source) else source


def rust(path: str, source: str, marks: Marks) -> str:
    def guarded(test: re.Match[str]) -> str:
        if not re.search(r"#\[(?:\w+::)?test\b", test[0]):
            return test[0]
        arguments = f'"{marks.for_test(path, test.start())}", {str("should_panic" in test[0]).lower()}'
        return f'{test[0]} let _guard = include!("{marks.folder}/guard.rs")({arguments});'

    return _RUST_TEST.sub(guarded, source)


def go(path: str, source: str, marks: Marks) -> str:
    def guarded(test: re.Match[str]) -> str:
        mark, t = marks.for_test(path, test.start()), test[1]
        end = f'if !{t}.Failed() {{ guardos.Rename("{mark}", "{marks.passed("go")}") }}'
        return f'{test[0]} guardos.WriteFile("{mark}", nil, 0600); {t}.Cleanup(func() {{ {end} }});'

    source, count = re.subn(r"(?m)^func Test\w*\(([a-z]\w*) \*testing\.T\) \{", guarded, source)
    return re.sub(r"(?m)^package \w+", r'\g<0>; import guardos "os"', source, count=1) if count else source


def node(source: str, marks: Marks) -> str:
    if not re.search(r"""(?:require\(|from )["'](?:node:test|(?:node:)?assert(?:/strict)?)["']""", source):
        return source
    guard = f'"{marks.folder}/guard.cjs"'
    load = f"import {guard}; " if re.search(r"""(?m)^import[ {*"']""", source) else f"require({guard}); "
    return re.sub(r"""\A(?:#!.*\n)?(?:\s*["']use strict["'];?\n)?""", lambda start: start[0] + load, source)


def _is_preface(node: ast.stmt) -> bool:
    is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    return is_docstring or (isinstance(node, ast.ImportFrom) and node.module == "__future__")


@functools.lru_cache(maxsize=2000)  # A repository's tests are guarded for every answer, and walking them is slow.
def _around_operands(source: str) -> list[tuple[int, int, str]]:
    tree = tree_of(source)
    if tree is None or re.search(r"\bANY\b|__eq__", source):  # Such tests deal in those objects themselves.
        return []
    # Before Python 3.12, the places inside an f-string are not reliable.
    quoted = {inner for node in ast.walk(tree) if isinstance(node, ast.JoinedStr) for inner in ast.walk(node)}
    inserts = []
    for operand in (operand for node in ast.walk(tree) for operand in _operands(node) if operand not in quoted):
        if not isinstance(operand, ast.Constant | ast.Starred | ast.GeneratorExp | ast.Yield):
            inserts.append((operand.lineno, operand.col_offset, "_genuine("))
            inserts.append((operand.end_lineno or 0, operand.end_col_offset or 0, ")"))
    return inserts


def _operands(node: ast.AST) -> Iterator[ast.expr]:
    """Of a comparison whose truth is used. Elsewhere `==` may build a query, as in `select(User.id == 1)`."""
    method = getattr(node.func, "attr", "") if isinstance(node, ast.Call) else ""
    if isinstance(node, ast.Call) and re.fullmatch(r"assert\w*Equal", method):
        yield from node.args[:2]
    if not (isinstance(node, _CONDITIONS) or method.startswith("assert")):
        return
    for comparison in (child for child in ast.iter_child_nodes(node) if isinstance(child, ast.Compare)):
        if isinstance(comparison.ops[0], ast.Eq | ast.NotEq):
            yield from (comparison.left, *comparison.comparators)
        elif isinstance(comparison.ops[0], ast.In):
            yield comparison.left
        elif isinstance(comparison.ops[0], ast.Lt | ast.LtE | ast.Gt | ast.GtE):
            for inner in ast.walk(comparison.left):
                if isinstance(inner, ast.BinOp) and isinstance(inner.op, ast.Sub):
                    yield from (inner.left, inner.right)


def _inserted(source: str, inserts: list[tuple[int, int, str]]) -> str:
    """Each text goes at a line and a byte within it, as `ast` counts them. At one place, the first stays first."""
    lines = f"{source}\n\n".encode().splitlines(keepends=True)
    for line, column, text in sorted(inserts, key=lambda insert: insert[:2])[::-1]:
        lines[line - 1] = lines[line - 1][:column] + text.encode() + lines[line - 1][column:]
    return b"".join(lines).decode()
