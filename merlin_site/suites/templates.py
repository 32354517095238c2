"""Fills a test's Jinja templates from a dataset's row."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache, partial
from typing import Any

import jinja2
import msgspec.inspect as shapes
from jinja2 import nodes
from jinja2.sandbox import ImmutableSandboxedEnvironment

from merlin_site.config.decoding import Place, RecordError, shapes_at
from merlin_site.errors import UserError, suggest
from merlin_site.suites.coercion import as_text, as_tools, fitting, strict_filter
from merlin_site.suites.datasets import Source
from merlin_site.suites.limited_process import TooCostlyError, bounded
from merlin_site.suites.named_files import texts_in, with_texts
from merlin_site.suites.readers.cells import BrokenCell
from merlin_site.suites.records import TestTable

Fill = Callable[[dict[str, Any]], Any]

MAX_CPU_S = 2
MAX_MEMORY_MIB = 256
MAX_TEST_CHARS = 20_000_000
MAX_TOTAL_CHARS = 1_000_000_000
_SIMPLIFY = "look for a long loop, a large power or a value that is repeated"
_WHOLE_ROW = object()
_ONE_EXPRESSION = re.compile(r"\{\{(?![-+])((?:(?!\{\{|\}\}).)*)(?<![-+])\}\}", re.DOTALL)


class _Environment(ImmutableSandboxedEnvironment):
    def getattr(self, obj: Any, attribute: str) -> Any:
        """`choices.values` is the row's key of that name, rather than the dictionary's method."""
        return obj[attribute] if isinstance(obj, dict) and attribute in obj else super().getattr(obj, attribute)


_JINJA = _Environment(undefined=jinja2.StrictUndefined, keep_trailing_newline=True, finalize=as_text)
# The same row must always give the same test.
del _JINJA.filters["random"], _JINJA.globals["lipsum"]
_JINJA.filters.update({name: strict_filter(_JINJA.filters[name]) for name in ("int", "float")})
_JINJA.filters["as_tools"] = as_tools


def fill_each(
    table: dict[str, Any],
    rows: Iterable[dict[str, Any]],
    read_file: Callable[[str], str],
    only: Callable[[str], bool] = lambda text: "{" in text,
) -> Iterator[dict[str, Any]]:
    """A test's table for each row. `read_file` serves `file("path")`, and `only` chooses the texts that are templates.

    Jinja works out constants as it compiles, so even that is done within the limits.
    """
    texts = {place: text for place, text in texts_in(table) if only(text) and place[0] not in Source.__struct_fields__}
    work = partial(_values, table, texts, rows, read_file)
    try:
        for values, quoted in bounded(work, cpu_s=MAX_CPU_S, memory_mib=MAX_MEMORY_MIB):
            for name in quoted:  # They were read in another process, and the reader keeps a list of them.
                read_file(name)
            yield with_texts(table, dict(zip(texts, values, strict=True)).get)
    except TooCostlyError as error:
        raise RecordError((), f"a template {error}; {_SIMPLIFY}") from error


def _values(
    table: dict[str, Any], texts: dict[Place, str], rows: Iterable[dict[str, Any]], read: Callable[[str], str]
) -> Iterator[tuple[list[Any], list[str]]]:
    """Each row's values, and the files that they quote.

    A column such as "Question Text" is both `question_text` and `row["Question Text"]`.
    """
    quoted: list[str] = []

    def read_file(name: str) -> str:
        text = read(name)
        quoted.append(str(name))
        return text

    shape, total = shapes.type_info(TestTable), 0
    fills = [_compile_text(text, place, shapes_at(shape, table, place)) for place, text in texts.items()]
    for cells in rows:
        row = {column: _usable(column, cell) for column, cell in cells.items()}
        names = {"file": read_file, "row": row} | {_identifier(key): row[key] for key in row} | row
        if isinstance(names["file"], str):
            names["file"] = cell = _FileCell(names["file"])
            cell.read_file = read_file
        values = [fill(names) for fill in fills]
        size = sum(len(value if isinstance(value, str) else repr(value)) for value in values)
        if size > MAX_TEST_CHARS:
            raise TooCostlyError(f"gives more than the limit of {MAX_TEST_CHARS:,} characters for one test")
        if (total := total + size) > MAX_TOTAL_CHARS:
            raise TooCostlyError(f"gives more than the limit of {MAX_TOTAL_CHARS:,} characters for all the rows")
        yield values, quoted.copy()
        quoted.clear()


def _usable(column: str, cell: object) -> object:
    """A broken cell is a fault only where a template uses it."""
    return jinja2.StrictUndefined(f'the column "{column}" holds {cell}') if isinstance(cell, BrokenCell) else cell


class _FileCell(str):
    """A column that is named "file" keeps its name, and `file(file)` reads the file that it names."""

    read_file: Callable[[str], str]

    def __call__(self, name: str) -> str:
        return self.read_file(str(name))


def column_test(texts: Iterable[str]) -> Callable[[str], bool]:
    """Whether these templates read a column of a given name."""
    names: set[object] = set()
    for text in texts:
        with suppress(jinja2.TemplateSyntaxError, RecursionError):  # Filling it in will name the fault.
            names.update(_names_read(_JINJA.parse(text)))
    return lambda column: bool(names & {column, _identifier(column), _WHOLE_ROW})


def _names_read(node: nodes.Node) -> Iterator[object]:
    match node:
        case nodes.Getitem(node=nodes.Name(name="row"), arg=nodes.Const(value=name)):
            yield name
        case nodes.Getattr(node=nodes.Name(name="row"), attr=name) if not hasattr(dict, name):
            yield name
        case nodes.Name(name=name):
            yield _WHOLE_ROW if name == "row" else name
        case _:
            for child in node.iter_child_nodes():
                yield from _names_read(child)


def _compile_text(text: str, place: Place, allowed: list[shapes.Type]) -> Fill:
    """A text that is one expression keeps that value's type, where its field takes more than text."""
    try:
        render: Callable[[dict[str, Any]], Any] = _JINJA.from_string(text).render
        if expression := _ONE_EXPRESSION.fullmatch(text):
            render = _JINJA.compile_expression(expression[1], undefined_to_none=False)
    except jinja2.TemplateSyntaxError as error:
        fix = "mend it, or put braces that are not a template inside {% raw %} and {% endraw %}"
        raise RecordError(
            place, f"line {error.lineno} of a template: {str(error.message).rstrip('.')}; {fix}"
        ) from error
    except (RecursionError, SyntaxError) as error:
        raise RecordError(place, "a template is nested too deeply; simplify it") from error
    except ValueError as error:  # Python refuses to write out a constant of thousands of digits.
        raise RecordError(place, f"a template holds a number that is too large; {_SIMPLIFY}") from error
    fit = fitting(place, allowed)

    def fill(row: dict[str, Any]) -> Any:
        try:
            return fit(render(row))
        except jinja2.UndefinedError as error:
            raise RecordError(place, _undefined(str(error), row)) from error
        except (ValueError, UserError) as error:
            raise RecordError(place, str(error)) from error
        except MemoryError:
            raise
        except Exception as error:  # An expression can raise whatever Python's operators do.
            raise RecordError(place, f"{str(error) or type(error).__name__}; mend the template or the row") from error

    return fill


@cache
def _identifier(column: str) -> str:
    return re.sub(r"\W+", "_", column.lower()).strip("_")


def _undefined(message: str, row: dict[str, Any]) -> str:
    if missing := re.fullmatch(r"'(.*)' is undefined", message):
        columns = [name for name in row if name.isidentifier() and name != "row" and not callable(row[name])]
        fix = suggest(missing[1], columns)
        headerless = "" if fix.endswith("?") else ' (a table with no header needs "columns")'
        return f'no column "{missing[1]}"; {fix}{headerless}'
    return f"{message}; mend the template or the row"
