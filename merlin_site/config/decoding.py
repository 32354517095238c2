"""Reads TOML into typed records, and says in the user's words what is wrong with it."""

import json
import re
import unicodedata
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import msgspec.inspect as shapes
import tomli

from merlin_site.errors import UserError, suggest
from merlin_site.system.files import shown

T = TypeVar("T")
Place = tuple[str | int, ...]

_TOML_WORDS = {
    "str": "text in quotes",
    "int": "a whole number",
    "float": "a number",
    "bool": "true or false",
    "array": "a list",
    "object": "a table",
}
_TOML_FIXES = {
    "Unescaped '\\'": "put text that holds backslashes in 'single quotes'",
    "Illegal character '\\n'": 'close the quotes, or put text of several lines in """triple quotes"""',
    "Cannot overwrite": "remove the repeated key",
    "Cannot declare": "remove the repeated table, or write [[double brackets]] for a list of them",
    "Invalid value": 'put text in straight "quotes", and write true and false in lower case',
    "Expected ']'": 'put a name that holds a colon or a space in "quotes"',
}
_CURLY_QUOTES = ("\u2018", "\u2019", "\u201c", "\u201d", "\u201e")
_INTRUDERS = {
    "\r": "a line ends in a bare carriage return (CR); save the file with LF or CRLF line ends",
    "```": "a Markdown code fence; remove the lines that begin with ```",
    "<<<<<<<": "a merge conflict's marker; resolve the conflict",
    "{\\rtf": "this is rich text (RTF); save the file as plain text",
} | {quote: f"a curly quote ({quote}); type a straight one, \" or '" for quote in _CURLY_QUOTES}


class RecordError(Exception):
    """A value does not fit its record. `place` leads to it; an unknown or mistyped key is its last step."""

    def __init__(self, place: Place, problem: str) -> None:
        super().__init__(problem)
        self.place = place
        self.problem = problem

    def __reduce__(self) -> tuple[type["RecordError"], tuple[Place, str]]:
        return RecordError, (self.place, self.problem)


def read_bytes(path: Path, max_bytes: int, fix: str = "check the path and its permissions") -> bytes:
    """`fix` is the advice for a file that cannot be opened."""
    try:
        with path.open("rb") as file:
            data = file.read(max_bytes + 1)
    except OSError as error:
        raise UserError(f"{shown(path)}: {error.strerror}; {fix}") from error
    if len(data) > max_bytes:
        raise UserError(f"{shown(path)}: larger than the limit of {max_bytes / 2**20:g} MiB; make it smaller")
    return data


def decode(data: bytes, name: str) -> str:
    """`name` is the file's, for the message. UTF-16 can pass as UTF-8, and shows only by its NUL bytes."""
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UserError(f"{name}: line {line}: not UTF-8 text; save the file as UTF-8") from error
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise UserError(f"{name}: line {line}: a NUL byte, so this is not UTF-8 text; save the file as UTF-8")
    return text


def read_text(path: Path, max_bytes: int) -> str:
    return decode(read_bytes(path, max_bytes), shown(path))


def read_toml(path: Path, max_bytes: int) -> dict[str, Any]:
    try:
        return tomli.loads(read_text(path, max_bytes))
    except tomli.TOMLDecodeError as error:
        raise UserError(f"{shown(path)}: line {error.lineno}, column {error.colno}: {_cause(error)}") from error
    except (RecursionError, ValueError) as error:
        raise UserError(f"{shown(path)}: a value is too long or nested too deeply; simplify it") from error


def _cause(error: tomli.TOMLDecodeError) -> str:
    """The parser says what it expected. What stands there instead is often invisible, or looks right."""
    rest = error.doc[error.pos : error.pos + 7]
    if rest.startswith("\n") and error.msg.startswith(("Illegal", "Found invalid")):
        # Text that is never closed: perhaps by a curly quote.
        last = error.doc[: error.pos].rstrip(" ,]}")[-1:]
        rest = last if last in _CURLY_QUOTES else rest
    if cause := next((cause for start, cause in _INTRUDERS.items() if rest.startswith(start)), None):
        return cause
    if rest and (name := unicodedata.name(rest[0], "").lower()) and not rest[0].isascii() and not rest[0].isalnum():
        fix = "type a plain space" if rest[0].isspace() else "remove it, or type its plain ASCII form"
        return f"{name} (U+{ord(rest[0]):04X}) is not allowed here; {fix}"
    fix = next((fix for start, fix in _TOML_FIXES.items() if error.msg.startswith(start)), "mend the TOML there")
    return f"{error.msg}; {fix}"


def convert(data: object, record: type[T]) -> T:
    """`data` as a `record`. A ValueError from a record's `__post_init__` becomes the problem, word for word."""
    try:
        return msgspec.convert(data, record)
    except msgspec.ValidationError as error:
        message, _, path = str(error).partition(" - at `$")
        place = tuple(int(index) if index else key for key, index in re.findall(r"\.(\w+)|\[(\d+)\]", path))
        raise _explain(message, place, data, shapes.type_info(record)) from error


def require_json(value: object, subject: str) -> None:
    """For a record's `__post_init__`. TOML has values that no request could hold."""
    try:
        json.dumps(value, allow_nan=False)
    except (TypeError, ValueError):
        raise ValueError(f"{subject} holds a date, inf or nan, which JSON cannot carry; put it in quotes") from None


def _explain(message: str, place: Place, data: object, shape: shapes.Type) -> RecordError:
    key = place[-1] if place else ""
    if match := re.match(r"Object contains unknown field `(.*)`", message, re.DOTALL):
        structs = [s for s in shapes_at(shape, data, place) if isinstance(s, shapes.StructType)]
        known = [field.encode_name for struct in structs for field in struct.fields]
        return RecordError((*place, match[1]), f'unknown key "{match[1]}"; {suggest(match[1], known)}')
    if match := re.match(r"Object missing required field `(.*)`", message):
        return RecordError(place, f'"{match[1]}" is missing; add it')
    if match := re.match(r"Invalid (enum )?value '(.*)'", message, re.DOTALL):
        choices = _choices(shapes_at(shape, data, place if match[1] else place[:-1]))
        return RecordError(place, f'unknown {key} "{match[2]}"; {suggest(match[2], choices)}')
    subject = f'"{key}"' if isinstance(key, str) and key else "this"
    if message.endswith("of length >= 1"):
        return RecordError(place, f"{subject} is empty; fill it in")
    if message.startswith("Expected"):
        wanted = re.sub(r"`([^`]*)`", _in_toml_words, message.replace(", got", ", not"))
        return RecordError(place, wanted.replace("Expected", f"{subject} must be", 1))
    return RecordError(place, message)


def _in_toml_words(types: re.Match[str]) -> str:
    return " or ".join(_TOML_WORDS.get(name, name) for name in types[1].split(" | ") if name != "null")


def _choices(options: list[shapes.Type]) -> list[str]:
    tags = [str(option.tag) for option in options if isinstance(option, shapes.StructType)]
    return tags + [str(v) for option in options if isinstance(option, shapes.LiteralType) for v in option.values]


def shapes_at(shape: shapes.Type, data: Any, place: Place) -> list[shapes.Type]:
    """The types allowed at `place`, with tagged unions narrowed by the tag that `data` gives."""
    if isinstance(shape, shapes.Metadata):
        return shapes_at(shape.type, data, place)
    if isinstance(shape, shapes.UnionType):
        tagged = [
            option
            for option in shape.types
            if isinstance(option, shapes.StructType) and isinstance(data, dict)
            if option.tag_field and data.get(option.tag_field) == option.tag
        ]
        return [found for option in tagged or shape.types for found in shapes_at(option, data, place)]
    if not place:
        return [shape]
    step, rest = place[0], place[1:]
    if isinstance(shape, shapes.CollectionType) and isinstance(step, int):
        return shapes_at(shape.item_type, data[step], rest)
    if isinstance(shape, shapes.StructType):
        fields = [field for field in shape.fields if field.encode_name == step]
        return [found for field in fields for found in shapes_at(field.type, data[step], rest)]
    return []
