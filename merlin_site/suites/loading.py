"""Reads one suite file, and refuses what could not be run or graded."""

import hashlib
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import closing
from itertools import pairwise
from pathlib import Path
from typing import Any

from msgspec import field
from msgspec.structs import asdict, replace

from merlin_site.checks import schemas
from merlin_site.checks.calls import NoOtherCalls, ToolCheck
from merlin_site.config.decoding import Place, RecordError, convert, read_toml
from merlin_site.errors import UserError, suggest
from merlin_site.suites.datasets import Source, dataset_rows
from merlin_site.suites.defaults import ROW_SOURCES, place_in_defaults, validate_defaults, with_defaults
from merlin_site.suites.expansion import filled_tables, only_these, reads_column, usable_rows, with_quoted_files
from merlin_site.suites.fixtures import refuse_unusable_commands, tree_of
from merlin_site.suites.generation import generated_rows, generator_files, row_name
from merlin_site.suites.hashing import hashes, template_hashes
from merlin_site.suites.named_files import (
    FILE_KEYS,
    PROMPT_KEYS,
    NamedFiles,
    awaits_a_row,
    is_template,
    quotes_a_file,
    texts_in,
)
from merlin_site.suites.records import (
    MAX_SUITE_BYTES,
    MAX_TESTS,
    Fetch,
    Suite,
    SuiteTable,
    Table,
    Test,
    TestRow,
    TestTable,
    Tool,
    name_fault,
)
from merlin_site.system.files import shown
from merlin_site.text.terminal import printable

# What a list's items are called in a message.
_ITEMS = {"checks": "check", "turns": "turn", "tools": "tool", "results": "result", "messages": "message"} | {
    kind: f"{kind} example" for kind in ("pass", "half", "fail")
}
_LISTS = ("checks", "turns", "tools")
UNPROVEN_JUDGE = (
    "no example proves its judge; add two lines, with replies that every other check passes: "
    'examples.pass = ["A reply that meets the rubric."] and examples.fail = ["A reply that breaks it."]'
)
_LOST_BACKSLASH = re.compile(r"\x08|\f(?=[a-z])")


class _File(Table, frozen=True, kw_only=True):
    suite: SuiteTable = SuiteTable()
    defaults: dict[str, Any] = field(default_factory=dict)
    test: tuple[dict[str, Any], ...] = ()


def load_suite(
    path: Path,
    fetch: Fetch | None = None,
    *,
    generate: bool = False,
    further: Collection[str] = (),
    root: Path | None = None,
) -> Suite:
    """Without `fetch`, rows at a URL are only listed. So are a generator's, unless `generate` asks to run it.

    `further` may name generated tests beyond their family's `count`, which the suite then holds too.
    The files that it names must lie inside `root`, which by default is the suite's own folder.
    """
    file, generate = _read(path), generate or fetch is not None
    files, tables = NamedFiles(path.parent, root), [with_defaults(own, file.defaults) for own in file.test]
    tests: dict[str, Test] = {}
    remarks: list[str] = []
    private = file.suite.private
    for number, (own, table) in enumerate(zip(file.test, tables, strict=True), 1):
        try:
            _refuse_lost_backslashes(table)
            made, said = _tests(_numbered(table) if private else table, files, fetch, generate, further)
            for test in made:
                _add(replace(test, private=True) if private else test, tests)
        except RecordError as error:
            where = _where(own, number, error.place, file.defaults)
            raise UserError(f"{shown(path)}: {where}: {printable(_problem(error), private=private)}") from error
        except UserError as error:
            problem = printable(str(error), private=private)
            raise type(error)(f"{shown(path)}: {_where(own, number, (), {})}: {problem}") from error
        remarks += [f"{shown(path)}: {_where(own, number, (), {})}: {remark}" for remark in said]
    downloads = any(Source.of(table).is_remote for table in tables if "dataset" in table)
    only_listed = (downloads and fetch is None) or any(not test.all_checks for test in tests.values())
    return Suite(
        name=path.stem,
        path=path,
        tests=tuple(tests.values()),
        fetched=not only_listed,
        downloads=downloads,
        root=root,
        graded_by=frozenset(files.graded_by),
        remarks=tuple(remarks),
        **asdict(file.suite),
    )


def _read(path: Path) -> _File:
    if fault := name_fault(path.stem):
        raise UserError(f"{shown(path)}: {fault}")
    document = read_toml(path, MAX_SUITE_BYTES)
    if slip := next(_layout_slips(document), None):
        raise UserError(f"{shown(path)}: {slip}")
    try:
        file = convert(document, _File)
        validate_defaults(file.defaults)
    except RecordError as error:
        table = f"[{error.place[0]}]: " if error.place[:1] in (("suite",), ("defaults",)) else ""
        raise UserError(f"{shown(path)}: {table}{error.problem}") from error
    if not file.test:
        raise UserError(f"{shown(path)}: no tests; add a [[test]] with a name, a prompt and a check")
    if len(file.test) > MAX_TESTS:
        raise UserError(f"{shown(path)}: more than the limit of {MAX_TESTS:,} tests; split the suite")
    return file


def _layout_slips(document: dict[str, Any]) -> Iterator[str]:
    if isinstance(document.get("test"), dict):
        yield "begin each test with [[test]], in double brackets"
    if isinstance(document.get("suite"), dict) and "name" in document["suite"]:
        yield '[suite]: a suite has the name of its file; remove "name"'
    for key in document:
        if key in _LISTS:
            yield f"begin each {_ITEMS[key]} with [[test.{key}]]"
        elif key in SuiteTable.__struct_fields__ or key in TestTable.__struct_fields__:
            header = "[suite]" if key in SuiteTable.__struct_fields__ else "[[test]]"
            yield f'"{key}" stands outside any table; move it below a {header} line'


def _refuse_lost_backslashes(table: dict[str, Any]) -> None:
    r"""In double quotes, TOML turns the \b of a pattern or of \boxed, and the \f of \frac, into control codes."""
    for place, text in texts_in(table):
        if found := _LOST_BACKSLASH.search(text):
            escape = "\\b" if found[0] == "\b" else "\\f"
            raise RecordError(place, f"{escape} in double quotes is a control code; put the text in 'single quotes'")


def _numbered(table: dict[str, Any]) -> dict[str, Any]:
    """Names are published, so a private suite's rows take none from their values."""
    if not is_template(name := table.get("name")):
        return table
    return table | {"name": f"row_{hashlib.sha256(str(name).encode()).hexdigest()[:6]}"}


def _add(test: Test, tests: dict[str, Test]) -> None:
    if test.name in tests:
        raise RecordError((), f'two tests are named "{test.name}"; rename one')
    if len(tests) == MAX_TESTS:
        raise RecordError((), f'more than the limit of {MAX_TESTS:,} tests; split the suite, or lower "limit"')
    tests[test.name] = test


def imported_test(table: dict[str, Any]) -> TestTable:
    """A test that an import made, once its files are read. Raises RecordError if it would not load as it is meant."""
    _refuse_lost_backslashes(table)
    if quotes_a_file(table):
        raise RecordError((), "its text would be taken for a template that reads a file")
    return _runnable(table)


def _runnable(table: dict[str, Any]) -> TestTable:
    for key in _LISTS:
        if isinstance(table.get(key), dict):
            raise RecordError((), f"begin each {_ITEMS[key]} with [[test.{key}]], in double brackets")
    test = convert(table, TestTable)
    if test.prompt_file or test.system_file or any(turn.prompt_file for turn in test.turns):
        raise RecordError((), "the path of a file holds braces that no row fills in; write it out")
    if is_template(test.workspace):
        raise RecordError((), '"workspace" holds braces that no row fills in; write the path of its folder out')
    if test.prompt and test.turns:
        raise RecordError((), 'it has both "prompt" and turns; make the prompt the first of the [[test.turns]]')
    goes_on = test.messages_file and not (test.prompt or test.turns or test.images)
    if not goes_on and not all(turn.prompt.strip() for turn in test.conversation):
        raise RecordError((), '"prompt" is missing or blank; add it')
    if not test.all_checks:
        raise RecordError((), 'no checks; add a [[test.checks]] table, such as one with type = "contains" and a value')
    refuse_unusable_commands(test)
    _refuse_clashing_keys(test)
    offered = [tool.name for tool in test.tools]
    for check in (check for check in test.all_checks if isinstance(check, ToolCheck | NoOtherCalls)):
        if not offered:
            raise RecordError((), f"a {check.type} check needs tools; add a [[test.tools]] table")
        for name in check.allow if isinstance(check, NoOtherCalls) else [check.name]:
            if name is not None and name not in offered:
                raise RecordError((), f'a check names the unknown tool "{name}"; {suggest(name, offered)}')
    for tool in test.tools:
        named = [c.arguments for c in test.all_checks if isinstance(c, ToolCheck) and c.name == tool.name]
        for arguments in (*named, *(canned.arguments for canned in tool.results)):
            _refuse_unmatchable(arguments, tool)
    if not test.partial and any(check.weight != 1 for check in test.all_checks):
        raise RecordError((), 'a check\'s "weight" counts only with partial credit; add partial = true to the test')
    if all(check.minor for check in test.all_checks):
        raise RecordError((), 'every check is minor, so any reply would earn points; remove "minor" from one')
    if test.judges and not (test.examples.passes and (test.examples.fails or test.examples.half)):
        raise RecordError((), UNPROVEN_JUDGE)
    return test


def _refuse_clashing_keys(test: TestTable) -> None:
    if test.images and test.turns:
        raise RecordError((), 'it has both "images" and turns; move "images" to the turn that sends them')
    if test.workspace and (test.next_call or test.messages_file):
        raise RecordError((), 'a test with a workspace can have neither "messages" nor "next_call"; remove one')
    if test.next_call and len(test.asked_turns) > 1:
        raise RecordError((), '"next_call" ends the test at the first reply; give each earlier turn a written "reply"')
    for index, tool in enumerate(test.tools):
        if tool.result is None and not tool.results and not test.next_call:
            raise RecordError(("tools", index), 'the tool returns nothing; give it a "result"')


def _refuse_unmatchable(arguments: dict[str, Any], tool: Tool) -> None:
    """Arguments that no valid call has would make a check always pass or always fail."""
    declared = tool.parameters.get("properties", {})
    for key, value in arguments.items() if declared else ():
        if key not in declared:
            raise RecordError((), f'the tool "{tool.name}" has no argument "{key}"; {suggest(key, list(declared))}')
        kind = declared[key].get("type") if isinstance(declared[key], dict) else None
        if kind and (fault := schemas.violation({"type": kind}, value)):
            problem = fault.removeprefix("at $, ")
            raise RecordError((), f'the argument "{key}" of the tool "{tool.name}": {problem}; write it as one')


def _loaded(test: TestTable, both: tuple[str, str], files: NamedFiles, row: dict[str, Any], family: str = "") -> Test:
    # The readers mark some cells with a subclass of str, which could not be sent to a grader in the sandbox.
    row = {column: str(cell) if isinstance(cell, str) else cell for column, cell in row.items()}
    fixture = files.workspaces.get(test.workspace, {})
    given: dict[str, Any] = {"history": files.given.history(test.messages_file), "pictures": files.given.pictures}
    return Test(**asdict(test), **given, ask_hash=both[0], hash=both[1], row=row, family=family, fixture=fixture)


def _tests(
    table: dict[str, Any], files: NamedFiles, fetch: Fetch | None, generate: bool, further: Collection[str]
) -> tuple[Iterable[Test], list[str]]:
    """With remarks for the suite's author."""
    _refuse_keys_of_other_sources(table)
    table = files.inlined(table, PROMPT_KEYS)  # A prompt's file is a template, and a grader's file is not.
    if "generator" in table:
        files.graded_by.update(generator_files(table, files.folder))
        rows, source_hash = generated_rows(table, files.folder, run=generate, further=further)
        return _pinned_tests(table, rows, source_hash, files), []
    if "dataset" not in table:
        test = _runnable(files.complete(with_quoted_files(table, files)))
        return [_loaded(test, hashes(test), files, {})], []
    source = Source.of(table)
    if not source.is_remote:
        files.graded_by.add(files.folder / source.dataset)
    source.refuse_if_private(files.folder, files.root)
    rows = list(dataset_rows(source, files.folder, fetch, reads_column(table)))
    kept, remarks = usable_rows(table, rows, is_remote=source.is_remote)
    if source.is_remote:
        return _pinned_tests(table, kept, source.digest, files), remarks
    filled = _filled(table, kept, files, files.text)
    tests = (_loaded(test, hashes(test, row.values), files, row.values or {}, table["name"]) for row, test in filled)
    return tests, remarks


def _refuse_keys_of_other_sources(table: dict[str, Any]) -> None:
    if ROW_SOURCES.keys() <= table.keys():
        raise RecordError((), 'it has both "dataset" and "generator"; remove one')
    for key in table:
        sources = [source for source, keys in ROW_SOURCES.items() if key in keys]
        if sources and not any(source in table for source in sources):
            wanted = " or a ".join(f'"{source}"' for source in sources)
            raise RecordError((), f'"{key}" is only for a test with a {wanted}; remove it')


def _pinned_tests(table: dict[str, Any], rows: list[TestRow], source_hash: str, files: NamedFiles) -> Iterator[Test]:
    """The tests of a generator or of a dataset at a URL, whose hashes are known without the rows.

    In those, `source_hash` and a row's number stand for its values.
    """
    listing, named = _listing(table), set[str]()
    hashed = files.pinned(files.complete(table), named)
    made: Iterable[tuple[TestRow, TestTable]]
    if all(row.values is None for row in rows):
        made = ((row, replace(listing, name=row_name(listing.name, row.number))) for row in rows)
    else:
        made = _filled(table, rows, files, only_these(named, files), pinned=True)
    for row, test in made:
        both = template_hashes(hashed, source_hash, row.number)
        yield _loaded(replace(test, level=row.level), both, files, row.values or {}, table["name"])


def _filled(
    table: dict[str, Any],
    rows: Sequence[TestRow],
    files: NamedFiles,
    read_file: Callable[[str], str],
    *,
    pinned: bool = False,
) -> Iterator[tuple[TestRow, TestTable]]:
    with closing(filled_tables(table, rows, read_file)) as tables:
        for row in rows:
            try:
                filled = next(tables)
                given = filled["workspace"] if is_template(table.get("workspace")) else None
                if pinned and isinstance(given, str):
                    fix = "write its path out, or have the row give each file's text by its path"
                    raise RecordError((), f"with a generator or a URL, a row cannot choose the folder; {fix}")
                yield row, _runnable(files.complete(filled, tree_of(given) if isinstance(given, dict) else None))
            except RecordError as error:
                raise RecordError(error.place, f"{row.place}: {error.problem}") from error


def _listing(table: dict[str, Any]) -> TestTable:
    """What is known of the tests without their rows."""
    turns = table.get("turns", [])
    if not isinstance(turns, list) or not all(isinstance(turn, dict) for turn in turns):
        raise RecordError((), "begin each turn with [[test.turns]], in double brackets")
    checks = [check for part in (table, *turns) if isinstance(part.get("checks"), list) for check in part["checks"]]
    for part in (table, *turns, *(check for check in checks if isinstance(check, dict))):
        for key in ("name", "description", "points", *FILE_KEYS) if part is table else FILE_KEYS:
            if is_template(part.get(key)):
                raise RecordError((), f'"{key}" must be known before the rows are; write it without a template')
        if isinstance(part.get("files"), dict) and any(map(awaits_a_row, part["files"].values())):
            raise RecordError((), 'a path in "files" must be known before the rows are; write it without a template')
    from_rows = ("system", "prompt", "turns", "checks", "tools", "examples", "format")
    known = {key: value for key, value in table.items() if key not in from_rows and not is_template(value)}
    return convert(known | {"workspace": table.get("workspace")}, TestTable)


def _problem(error: RecordError) -> str:
    """In TOML a key belongs to the header above it, so a test's key that is added at the end lands in a check."""
    key = error.place[-1] if len(error.place) > 1 else None
    if key in TestTable.__struct_fields__ and f'unknown key "{key}"' in error.problem:
        return f'"{key}" is a key of the test; move it up, to just below the [[test]] line'
    return error.problem


def _where(table: dict[str, Any], number: int, place: Place, defaults: dict[str, Any]) -> str:
    """Such as: test "fib", turn 1, check 2."""
    name = table.get("name")
    steps = [f'test "{name}"' if isinstance(name, str) and not name_fault(name) else f"test {number}"]
    if inherited := place_in_defaults(place, table, defaults):
        steps, place = [*steps, "[defaults]"], inherited
    for key, index in pairwise(place):
        if isinstance(index, int):
            steps.append(f"{_ITEMS.get(str(key), 'item')} {index + 1}")
    return ", ".join(steps)
