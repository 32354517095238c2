"""Compares parsed data with what a suite expects, more strictly than `==`, for which 1 is true."""

from collections.abc import Iterator, Mapping
from datetime import date, time
from typing import Any

from merlin_site.checks.verdict import quoted


def difference(expected: object, found: object, *, ignore_case: bool = False) -> str | None:
    """The first place where `found` differs, in words."""
    return next(_differences(expected, found, "$", ignore_case), None)


def field_faults(
    expected: object, found: object, *, ignore_case: bool = False, path: str = "$"
) -> Iterator[str | None]:
    """For each field that either side has, what is wrong with it, or None. A list is one field."""
    if not isinstance(expected, dict) or not expected:
        yield next(_differences(expected, found, path, ignore_case), None)
        return
    given = found if isinstance(found, dict) else {}
    for key, wanted in expected.items():
        faults = field_faults(wanted, given.get(key), ignore_case=ignore_case, path=f"{path}.{key}")
        yield from faults if key in given else (f"{path}.{key} is missing" for _ in faults)
    yield from (f"{path} has the extra key {quoted(key)}" for key in given if key not in expected)


def arguments_match(subset: Mapping[str, Any], arguments: Mapping[str, Any] | str) -> bool:
    """Whether a tool call has at least these arguments. Raw text, which was no JSON object, has none."""
    if isinstance(arguments, str):
        return not subset
    return all(key in arguments and _covers(wanted, arguments[key]) for key, wanted in subset.items())


def _covers(wanted: object, found: object) -> bool:
    if isinstance(wanted, dict) and isinstance(found, dict):
        return arguments_match(wanted, found)
    return difference(wanted, found) is None


def _differences(expected: object, found: object, path: str, ignore_case: bool) -> Iterator[str]:
    if isinstance(expected, dict) and isinstance(found, dict):
        yield from (f"{path} lacks the key {quoted(key)}" for key in expected if key not in found)
        yield from (f"{path} has the extra key {quoted(key)}" for key in found if key not in expected)
        for key in (key for key in expected if key in found):
            yield from _differences(expected[key], found[key], f"{path}.{key}", ignore_case)
    elif isinstance(expected, list | tuple) and isinstance(found, list | tuple):
        if len(expected) != len(found):
            yield f"{path} has length {len(found)}, not {len(expected)}"
        for index, (wanted, item) in enumerate(zip(expected, found, strict=False)):
            yield from _differences(wanted, item, f"{path}[{index}]", ignore_case)
    elif _comparable(expected, ignore_case) != _comparable(found, ignore_case):
        yield f"{path} is {quoted(found)}, not {quoted(expected)}"


def _comparable(value: object, ignore_case: bool) -> tuple[bool, object]:
    if isinstance(value, date | time):
        value = value.isoformat()
    return isinstance(value, bool), value.casefold() if ignore_case and isinstance(value, str) else value
