"""The package declares what it imports, and each command starts on its own."""

import ast
import re
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest

from merlin_site.cli import COMMANDS
from tests.projects import MERLIN

ROOT = Path(__file__).parent.parent
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]


def imported_in(folder):
    for path in (ROOT / folder).rglob("*.py"):
        if path.is_relative_to(ROOT / "tests/release/team"):  # These are the files of a recorded task.
            continue
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield node.module.partition(".")[0]


def library_names(requirements):
    return {re.match(r"[\w.-]+", requirement)[0].lower().replace("_", "-") for requirement in requirements}


@pytest.mark.parametrize(("folder", "extra"), [("merlin_site", "parquet"), ("tests", "dev")], ids=["code", "tests"])
@pytest.mark.slow
def test_every_imported_library_is_declared(folder, extra):
    more = PROJECT["optional-dependencies"][extra]
    ours = {"merlin_site", "tests", "scripts", *(path.stem for path in ROOT.glob("scripts/*.py"))}
    declared, installed = library_names(PROJECT["dependencies"] + more), packages_distributions()
    modules = set(imported_in(folder)) - ours - sys.stdlib_module_names
    assert modules
    assert {name for name in modules if not library_names(installed.get(name, [name])) & declared} == set()


@pytest.mark.slow
@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_starts_in_a_new_interpreter(command):
    """`Project.run` has every command imported already, which could hide a circular import."""
    done = subprocess.run([*MERLIN, command, "--help"], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
