"""Finds the functions of a source file, and the ways in which each can be broken."""

import random
import re
from collections.abc import Iterator
from typing import NamedTuple

from ast_grep_py import SgNode, SgRoot

from merlin_site.checks import rust_tests
from merlin_site.suites.records import Edit

LEVELS = (1, 2, 3, 4)
MISSING_BODY = 4
_MOST_LINES = 80


class Language(NamedTuple):
    grammar: str
    runner: str
    """As `checks/proof.py` calls the runner of its tests."""
    functions: tuple[str, ...]
    empty_body: str


_SCRIPT = (
    "js",
    ("function_declaration", "method_definition", "function_expression", "arrow_function"),
    'throw new Error("not implemented");',
)
LANGUAGES = {
    ".py": Language("python", "py", ("function_definition",), "raise NotImplementedError"),
    ".rs": Language("rust", "rs", ("function_item",), "todo!()"),
    ".go": Language("go", "go", ("function_declaration", "method_declaration"), 'panic("not implemented")'),
    ".ts": Language("typescript", *_SCRIPT),
    **dict.fromkeys((".js", ".mjs", ".cjs"), Language("javascript", *_SCRIPT)),
}
_PAIRS = (
    *(("+", "-"), ("*", "/"), ("+=", "-="), ("<<", ">>"), ("&", "|"), ("&&", "||"), ("and", "or"), ("..", "..=")),
    *(("<", "<="), (">", ">="), ("==", "!="), ("===", "!=="), ("is", "is not"), ("in", "not in")),
)
_OPERATORS = dict(_PAIRS) | {second: first for first, second in _PAIRS} | {"//": "%", "%": "*", "*=": "+="}
_OPPOSITES = {"true": "false", "false": "true", "True": "False", "False": "True", "min": "max", "max": "min"}
_NUMBERS = ("integer", "float", "number", "integer_literal", "int_literal", "float_literal")
_OPERATIONS = re.compile(r"(?:binary|boolean|comparison|range)_(?:operator|expression)|.*assignment.*")
_BLOCKS = ("block", "statement_block", "statement_list")
_REMOVABLE = re.compile(r"(?:expression|if|for|for_in|while|raise|throw|break|continue|assignment|inc|dec)_statement")


class Splice(NamedTuple):
    start: int
    end: int
    text: str


class Function(NamedTuple):
    path: str
    name: str
    splices: dict[int, list[Splice]]
    """By level, in an order that is random but the same each time."""

    @property
    def body(self) -> Splice:
        return self.splices[MISSING_BODY][0]


def functions(path: str, source: str, language: Language) -> Iterator[Function]:
    """Those that have a name and are neither tests, nor inside another of them, nor very long."""
    taken = rust_tests.spans(source) if language.grammar == "rust" else []
    for node in SgRoot(source, language.grammar).root().find_all(any=[{"kind": kind} for kind in language.functions]):
        start, end, name, body = *_span(node), _name(node), node.field("body")
        is_free = not any(first <= start < last for first, last in taken)
        if not (is_free and name and body and body.kind() in _BLOCKS) or node.text().count("\n") > _MOST_LINES:
            continue
        if not (statements := _statements(body)):
            continue
        taken.append((start, end))
        splices: dict[int, list[Splice]] = {level: [] for level in LEVELS}
        found = (each for inner in _descendants(body) for each in _breaks(inner, language))
        # Two nodes can give the same text, as a block of Go and the list of statements inside it do.
        for level, splice in {as_edit(path, source, splice): (level, splice) for level, splice in found}.values():
            splices[level].append(splice)
        splices[MISSING_BODY] = [Splice(_span(statements[0])[0], _span(statements[-1])[1], language.empty_body)]
        for each in splices.values():
            random.Random(node.text()).shuffle(each)
        yield Function(path, name, splices)


def as_edit(path: str, source: str, *splices: Splice) -> Edit:
    """Of whole lines, so that a person can read it. `splices` are in order, and a line that they empty goes too."""
    start = done = source.rfind("\n", 0, splices[0].start) + 1
    end, new = source.find("\n", splices[-1].end) + 1 or len(source), ""
    for splice in splices:
        new, done = new + source[done : splice.start] + splice.text, splice.end
    new += source[done:end]
    return Edit(path=path, line=source.count("\n", 0, start) + 1, old=source[start:end], new=new if new.strip() else "")


def _breaks(node: SgNode, language: Language) -> Iterator[tuple[int, Splice]]:
    """Level 1 is a wrong operator, 2 a wrong value, condition or order of arguments, and 3 a missing statement."""
    kind, text, parts = node.kind(), node.text(), _parts(node)
    if _OPERATIONS.fullmatch(kind):
        signs = (child for child in node.children() if not child.is_named() and child.text() in _OPERATORS)
        yield from ((1, Splice(*_span(sign), _OPERATORS[sign.text()])) for sign in signs)
    elif kind in _NUMBERS and (number := re.fullmatch(r"(0|[1-9]\d{0,8})(\.\d+|)", text)):
        yield 2, Splice(*_span(node), f"{int(number[1]) + 1}{number[2]}")
    elif kind.endswith(("true", "false", "identifier")) and text in _OPPOSITES:
        yield 2, Splice(*_span(node), _OPPOSITES[text])
    elif kind in ("not_operator", "unary_expression") and text.startswith(("not", "!")) and parts:
        yield 2, Splice(*_span(node), parts[0].text())
    elif kind in ("arguments", "argument_list") and len(parts) > 1:
        first, second = parts[:2]
        if first.kind() == second.kind() == "identifier" and first.text() != second.text():
            yield 2, Splice(_span(first)[0], _span(second)[1], f"{second.text()}, {first.text()}")
    elif kind in _BLOCKS and len(statements := _statements(node)) > 1:
        # Without its last statement, a block of a compiled language seldom compiles.
        removable = statements[:-1] if language.runner in ("rs", "go") else statements
        yield from ((3, Splice(*_span(each), "")) for each in removable if _REMOVABLE.fullmatch(each.kind()))


def _statements(block: SgNode) -> list[SgNode]:
    """Without a docstring."""
    parts = _parts(block)
    if len(parts) == 1 and parts[0].kind() == "statement_list":
        return _parts(parts[0])
    return parts[1:] if parts and [inner.kind() for inner in _parts(parts[0])] == ["string"] else parts


def _name(function: SgNode) -> str | None:
    """In JavaScript, a function often has the name of what it is assigned to."""
    holder = function.parent() or function
    name = function.field("name") or holder.field("name") or holder.field("left") or holder.field("key")
    return name.text() if name else None


def _parts(node: SgNode) -> list[SgNode]:
    return [child for child in node.children() if child.is_named() and "comment" not in child.kind()]


def _descendants(node: SgNode) -> Iterator[SgNode]:
    waiting = [node]
    while waiting:
        yield (node := waiting.pop())
        waiting += node.children()


def _span(node: SgNode) -> tuple[int, int]:
    return node.range().start.index, node.range().end.index
