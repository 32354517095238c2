"""Parses Python, and refuses a `python` check whose own source would give every answer the same verdict."""

import ast
import functools
import re
import sys
import warnings
from collections.abc import Iterator

_IMPORTABLE = sys.stdlib_module_names | {"solution"}


@functools.lru_cache(maxsize=64)
def validate_tests(tests: str, name: str = "tests") -> None:
    if fault := next(_faults(_parsed(name, tests)), None):
        raise ValueError(f'"{name}", {fault}')


@functools.lru_cache(maxsize=64)
def expects(name: str, tests: str, preamble: str) -> bool:
    """Whether `tests` reads a variable before it or the preamble has set one of that name."""
    if name not in tests or re.search(rf"(?m)^{name}\b[^=\n]*=", preamble):
        return False
    for statement in _parsed("tests", tests).body:
        if uses := [node.ctx for node in ast.walk(statement) if isinstance(node, ast.Name) and node.id == name]:
            return any(isinstance(use, ast.Load) for use in uses)
    return False


def validate(tests: str, preamble: str) -> None:
    validate_tests(tests)
    try:
        _parsed("preamble", preamble)
    except ValueError:  # It may end in an open `def`, at any depth.
        _parsed("preamble", f"{preamble.rstrip()}\n{' ' * 80}pass")


def tree_of(source: str) -> ast.Module | None:
    """None if it is no Python, or is for a newer one than merlin's."""
    try:
        return _parsed("source", source)
    except ValueError:
        return None


def _parsed(key: str, source: str) -> ast.Module:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except SyntaxError as error:
        raise ValueError(f'"{key}" is not valid Python: line {error.lineno}: {error.msg}; mend it') from error
    except (RecursionError, MemoryError) as error:
        raise ValueError(f'"{key}" is nested too deeply; simplify it') from error


def _faults(tests: ast.Module) -> Iterator[str]:
    used = {node.id for node in ast.walk(tests) if isinstance(node, ast.Name)}
    for node in tests.body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef) and node.name not in used and _asserts(node):
            yield f"line {node.lineno}: nothing runs {node.name}; call it, or write its assertions at the top level"
        elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Compare):
            yield f"line {node.lineno}: this comparison cannot fail; put assert before it"
        elif missing := [name for name in _imported(node) if name not in _IMPORTABLE]:
            yield f"line {node.lineno}: the sandbox has no {missing[0]}; use the standard library"


def _asserts(definition: ast.stmt) -> bool:
    return any(
        isinstance(node, ast.Assert) or (isinstance(node, ast.Attribute) and node.attr.startswith("assert"))
        for node in ast.walk(definition)
    )


def _imported(node: ast.stmt) -> list[str]:
    if isinstance(node, ast.Import):
        return [alias.name.partition(".")[0] for alias in node.names]
    return [(node.module or ".").partition(".")[0]] if isinstance(node, ast.ImportFrom) else []
