"""Turns what a template gives into what its key takes: text, a number or data."""

import json
import re
from collections.abc import Callable
from typing import Any

import msgspec
import msgspec.inspect as shapes

from merlin_site.checks import numbers
from merlin_site.config.decoding import Place
from merlin_site.suites.readers.cells import with_decimal_point

_NO_DEFAULT = object()
_JSON_TYPES = {
    "dict": "object",
    "float": "number",
    "tuple": "array",
    "list": "array",
    "int": "integer",
    "str": "string",
}


def as_text(value: object) -> str:
    """JSON's spelling rather than Python's, and no silent "None" in a prompt."""
    if value is None:
        raise ValueError('a value is null; fill it in, or write {{ column or "" }}')
    return str(value) if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=_refuse)


def _refuse(value: object) -> None:
    str(value)  # An undefined value raises here, and names itself.
    raise ValueError(f"the template gives a {type(value).__name__}; end it with a filter such as join or list")


def fitting(place: Place, allowed: list[shapes.Type]) -> Callable[[Any], Any]:
    """How a value becomes what its field takes. Inside a free-form table, nothing is `allowed` and anything goes."""
    kinds = {type(shape) for shape in allowed} - {shapes.NoneType}
    if place == ("workspace",):
        return lambda value: _as_data(value) if isinstance(value, dict) else as_text(value)
    if kinds == {shapes.StrType}:
        return as_text
    if place == ("format",):
        return lambda value: json.loads(value) if isinstance(value, str) and "{" in value else _as_data(value)
    if kinds == {shapes.StrType, shapes.VarTupleType}:
        return lambda value: _as_data(value) if isinstance(value, list | tuple) else as_text(value)
    if kinds == {shapes.IntType, shapes.FloatType, shapes.StrType} and place[-1] == "value":
        return _as_number_or_text
    if kinds and kinds <= {shapes.IntType, shapes.FloatType, shapes.BoolType}:
        return _as_scalar
    return _as_data


def _as_data(value: object) -> object:
    return str(value) if isinstance(value, str) else json.loads(as_text(value))


def _as_scalar(value: object) -> object:
    text = _number_text(value)
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    try:
        return msgspec.convert(text, int | float, strict=False)
    except msgspec.ValidationError:
        raise ValueError(f'"{text[:40]}" is not a plain number; write it like 1234.5, without commas') from None


def _as_number_or_text(value: object) -> object:
    """4 and "4.0" give one test. What a float could not hold exactly, or is not plain, the check reads."""
    text = _number_text(value)
    if not re.fullmatch(r"-?(?=[\d.]{1,15}$)\d+(\.\d+)?", text):
        return text
    number = float(text)
    return int(number) if number.is_integer() else number


def _number_text(value: object) -> str:
    return with_decimal_point(value if isinstance(value, str) else as_text(value))


def as_tools(functions: list[dict[str, Any]], result: object = "ok") -> list[dict[str, Any]]:
    """Functions as public data sets list them, with Python's types and dotted names, as a test's `tools`."""
    return [
        {
            "name": function["name"].replace(".", "_"),
            "description": function.get("description", ""),
            "parameters": _as_json_schema(function.get("parameters", {})),
            "result": result,
        }
        for function in functions
    ]


def _as_json_schema(given: dict[str, Any]) -> dict[str, Any]:
    schema = {key: value for key, value in given.items() if key != "optional" and (key, value) != ("type", "any")}
    if isinstance(schema.get("type"), str):
        schema["type"] = _JSON_TYPES.get(schema["type"], schema["type"])
    if "properties" in schema:
        schema["properties"] = {name: _as_json_schema(part) for name, part in schema["properties"].items()}
    if isinstance(schema.get("items"), dict):
        schema["items"] = _as_json_schema(schema["items"])
    return schema


def strict_filter(convert: Callable[..., Any]) -> Callable[..., Any]:
    """Jinja's own `int` and `float` give 0 for "13,5", "$4" and "n/a", which would make a wrong key in silence."""

    def apply(value: object, default: object = _NO_DEFAULT, *more: object, **named: object) -> object:
        value = with_decimal_point(value) if isinstance(value, str) else value
        if (number := convert(value, None, *more, **named)) is not None:
            return number
        if isinstance(value, str) and (exact := numbers.parse(value)) is not None:
            return convert(exact)
        if default is _NO_DEFAULT:
            raise ValueError(f'"{as_text(value)[:40]}" is not a number; mend it, or give a default, as in float(0)')
        return default

    return apply
