"""Rows that a generator makes: finding its source, hashing that, and running it."""

import ast
import hashlib
import json
import os
import re
import subprocess
import sys
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from pathlib import Path
from typing import Any

from merlin_site.config.decoding import RecordError, read_text
from merlin_site.errors import UserError, suggest
from merlin_site.generators import VERSIONS
from merlin_site.suites.records import MAX_SUITE_BYTES, MAX_TESTS, Levels, TestCount, TestKeys, TestRow, Text
from merlin_site.system.files import shown

DEFAULT_COUNT = 20
LOAD_LIMIT_S = 60  # Importing a large library can be slow.
ROW_LIMIT_S = 10
_REPEATED_ROWS = 20
_BUILT_IN = Path(__file__).parent.parent / "generators"
_HOST = Path(__file__).with_name("generator_host.py")


class Generator(TestKeys, frozen=True, kw_only=True):
    """The keys of a test that describe its generator."""

    generator: Text
    level: Levels = 1
    count: TestCount = DEFAULT_COUNT
    seed: int = 0

    @property
    def levels(self) -> tuple[int, ...]:
        return (self.level,) if isinstance(self.level, int) else self.level

    def level_of(self, number: int) -> int:
        """Rows take the levels in turn."""
        return self.levels[(number - 1) % len(self.levels)]


def row_name(family: str, number: int) -> str:
    return f"{family}_{number}"


def generated_rows(
    table: dict[str, Any], folder: Path, *, run: bool, further: Collection[str] = ()
) -> tuple[list[TestRow], str]:
    """The first `count` rows, and those of the tests named in `further`. Unless `run`, they are only listed.

    With them comes a hash of what makes them.
    """
    source = Generator.of(table)
    path = _find(source.generator, folder)
    named = (re.fullmatch(rf"{re.escape(str(table.get('name')))}_([1-9][0-9]*)", name) for name in further)
    numbers = sorted({*range(1, source.count + 1), *(int(match[1]) for match in named if match)})[:MAX_TESTS]
    values: Sequence[dict[str, Any] | None] = _make(source, path, numbers) if run else [None] * len(numbers)
    rows = [
        TestRow(number, row, f"{source.generator}, row {number}", source.level_of(number))
        for number, row in zip(numbers, values, strict=True)
    ]
    version = VERSIONS.get(source.generator)
    edition = [source.generator, str(version)] if version else _source_digests(path)
    identity = json.dumps([edition, source.levels, source.seed])
    return rows, hashlib.sha256(identity.encode()).hexdigest()


def _find(name: str, folder: Path) -> Path:
    if name.isidentifier():
        if name not in VERSIONS:
            fix = suggest(name, VERSIONS)
            raise RecordError((), f'no built-in generator is named "{name}"; {fix} (a file of your own ends in .py)')
        return _BUILT_IN / f"{name}.py"
    if not name.isprintable() or not (folder / name).is_file():
        raise RecordError(
            (), f'there is no file {shown(folder / name)}; "generator" is a path from the suite\'s folder'
        )
    return (folder / name).resolve()


def generator_files(table: dict[str, Any], folder: Path) -> list[Path]:
    """Those of a generator of the user's own."""
    name = Generator.of(table).generator
    return [] if name in VERSIONS else _source_files(_find(name, folder))


def _source_files(path: Path) -> list[Path]:
    """The generator, the modules beside it that it imports, and the files beside it that those name."""
    files = [path]
    for file in files:
        if file.suffix == ".py":
            named = (path.parent / name for name in _file_names(file, read_text(file, MAX_SUITE_BYTES)))
            files += [other for other in named if other not in files and os.path.isfile(other)]
    return files


def _source_digests(path: Path) -> list[str]:
    contents = (file.read_bytes().removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n") for file in _source_files(path))
    return [hashlib.sha256(content).hexdigest() for content in contents]


@lru_cache(maxsize=64)
def _file_names(file: Path, source: str) -> list[str]:
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError, RecursionError) as error:
        problem = f"line {error.lineno}: {error.msg}" if isinstance(error, SyntaxError) else error
        raise UserError(f"{shown(file)}: {problem}; mend this Python file") from error
    names = {name for node in ast.walk(tree) for name in _named_by(node)}
    return sorted(name for name in names if not os.path.isabs(name))


def _named_by(node: ast.AST) -> Iterator[str]:
    """The files that an import or a text could mean, as paths from the generator's folder."""
    modules = []
    if isinstance(node, ast.Import):
        modules = [alias.name for alias in node.names]
    elif isinstance(node, ast.ImportFrom) and node.module:
        modules = [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
    elif isinstance(node, ast.Constant) and isinstance(node.value, str) and re.fullmatch(r"[\w ./-]+\.\w+", node.value):
        yield node.value
    for module in modules:
        stem = module.removeprefix("merlin_site.generators.").replace(".", "/")
        yield from (f"{stem}.py", f"{stem}/__init__.py")


def _make(source: Generator, path: Path, numbers: list[int]) -> list[dict[str, Any]]:
    """A second process makes some rows again, backwards and with sets in another order, to show that they repeat."""
    again = numbers[:_REPEATED_ROWS][::-1]
    with ThreadPoolExecutor(1) as pool:
        repeats = pool.submit(_run, source, path, again, hash_seed="2")
        rows = _run(source, path, numbers, hash_seed="1")
    for number, row, repeat in zip(numbers, rows, reversed(repeats.result()), strict=False):
        if json.dumps(row) != json.dumps(repeat):
            raise UserError(
                f"{source.generator} made row {number} twice, and the two differ; take all chance from its rng"
                " argument, keep nothing from one call to the next, and sort a set before looping over it"
            )
    return rows


def _run(source: Generator, path: Path, numbers: list[int], hash_seed: str) -> list[dict[str, Any]]:
    seeds = [(f"{source.seed}/{source.level_of(number)}/{number}", source.level_of(number)) for number in numbers]
    done = subprocess.run(
        [sys.executable, "-B", "-P", _HOST],
        input=json.dumps([str(path), LOAD_LIMIT_S, ROW_LIMIT_S, seeds]).encode(),
        capture_output=True,
        cwd=path.parent,
        env=os.environ | {"PYTHONHASHSEED": hash_seed},
    )
    loaded = done.stdout.startswith(b"\n")
    lines = [json.loads(line) for line in done.stdout.splitlines() if line]
    rows = [line for line in lines if isinstance(line, dict)]
    if len(rows) == len(numbers):
        return rows
    timed_out = b"Timeout (" in done.stderr  # These are the words of Python's faulthandler.
    if len(lines) > len(rows):
        problem = lines[-1]
    elif timed_out and not loaded:
        problem = f"took longer than the limit of {LOAD_LIMIT_S} s to load; look at the lines outside make"
    elif timed_out:
        problem = f"took longer than the limit of {ROW_LIMIT_S} s for a row; look for a loop that never ends"
    else:
        problem = f"ended its process with status {done.returncode}; make it return a dict"
    number = numbers[len(rows)]
    raise UserError(f"{source.generator}, row {number} at level {source.level_of(number)}: the generator {problem}")
