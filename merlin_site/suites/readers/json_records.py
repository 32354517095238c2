"""Reads JSON Lines, and a list of objects in a JSON file."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec

from merlin_site.errors import UserError, suggest
from merlin_site.suites.readers.grids import IsRead, Row, names_read

_STRICT = 'strict JSON, with straight "quotes" and no comment, NaN or trailing comma'


def json_lines(text: str, name: str) -> Iterator[Row]:
    decoder = msgspec.json.Decoder(dict[str, Any])
    for number, line in enumerate(text.split("\n"), 1):
        try:
            if line.strip():
                yield number, decoder.decode(line)
        except (msgspec.DecodeError, RecursionError) as error:
            is_a_list = text.lstrip().startswith("[")
            fix = "end its name in .json" if is_a_list else f"write one object on each line, in {_STRICT}"
            raise UserError(f"{name}, line {number}: {error}; {fix}") from error


def json_records(text: str, name: str, key: str | None, is_read: IsRead) -> Iterator[Row]:
    """Several tools save JSON Lines under the name .json, so that is read too."""
    if key is None and re.match(r"\s*\{.*\}[ \t]*\n\s*\{", text):
        yield from enumerate((row for _, row in json_lines(text, name)), 1)
        return
    document = _decoded(text, name)
    records = [document] if key is None and _is_one_row(document, is_read) else _chosen_list(document, name, key)
    for number, record in enumerate(records, 1):
        if not isinstance(record, dict):
            raise UserError(f'{name}, record {number}: not an object; write it like {{"question": "...", "answer": 4}}')
        yield number, record


def _decoded(text: str, name: str) -> object:
    data = text.encode()
    try:
        return msgspec.json.decode(data)
    except msgspec.DecodeError as error:
        problem, _, byte = str(error).removesuffix(")").partition(" (byte ")
        line = data.count(b"\n", 0, int(byte) if byte else len(data.rstrip())) + 1
        raise UserError(f"{name}, line {line}: {problem}; write {_STRICT}") from error
    except RecursionError as error:
        raise UserError(f"{name}: nested too deeply; simplify it") from error


def _is_one_row(document: object, is_read: IsRead) -> bool:
    """Whether it has more of the columns in use than the objects in its lists have."""
    if not isinstance(document, dict) or all(isinstance(value, dict) for value in document.values()):
        return False
    inner = (items[0] for _, items in _lists_of_objects(document) if isinstance(items[0], dict))
    most = max((names_read(record, is_read) for record in inner), default=0)
    # A template that reads the whole row reads a column of any name, so counting them shows nothing.
    return names_read(document, is_read) > most and not is_read("")


def _chosen_list(document: object, name: str, key: str | None) -> list[Any]:
    if isinstance(document, list):
        if key is not None:
            raise UserError(f'{name}: the whole file is the list; remove "records" from the test')
        return document
    lists = dict(_lists_of_objects(document))
    if not lists:
        raise UserError(f'{name}: no list of objects; write it like [{{"question": "...", "answer": 4}}]')
    if key is None and len(lists) > 1:
        raise UserError(f'{name}: it holds several lists; set "records" in the test, and {suggest("", lists)}')
    if key is not None and key not in lists:
        raise UserError(f'{name}: "records" names "{key}", which is no list of objects; {suggest(key, lists)}')
    return lists[key or next(iter(lists))]


def _lists_of_objects(value: object, path: str = "") -> Iterator[tuple[str, list[Any]]]:
    """Each under its keys, joined by dots."""
    if isinstance(value, list) and any(isinstance(item, dict) for item in value):
        yield path, value
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from _lists_of_objects(item, f"{path}.{key}" if path else key)
