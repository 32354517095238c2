"""The checks that hold a model to a logged reply, except for the words of its free text."""

import re
from collections.abc import Sequence
from typing import Any

import msgspec

from merlin_site.chat.messages import ToolCall
from merlin_site.suites.records import Tool

_NAME_OF_PROSE = re.compile(
    r"(?i)(message|msg|description|summary|reason(ing)?|rationale|explanation|thought|title|subject|body|content|text"
    r"|comment|notes?|query|question|prompt)\Z"
)
# A line break, four words, or a run of a script that has no spaces.
_PROSE = re.compile(r"\n|\S\s+\S+\s+\S+\s+\S|[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]{8}")
_FENCED = re.compile(r"```(?:json)?\s(.*)```", re.DOTALL)
_TYPES = {str: "string", bool: "boolean", int: "number", float: "number", list: "array", dict: "object"}


def call_checks(calls: Sequence[ToolCall], tools: Sequence[Tool]) -> list[dict[str, Any]]:
    schemas = {tool.name: tool.parameters for tool in tools}
    held = [(call.name, _held(call.arguments, schemas.get(call.name, {}))) for call in calls]
    checks = [{"type": "tool_called", "name": name, "arguments": arguments} for name, arguments in held]
    return [*(check for at, check in enumerate(checks) if check not in checks[:at]), {"type": "no_other_calls"}]


def json_check(reply: str) -> dict[str, Any] | None:
    """None for a reply that is not a JSON object or list. With only free text in it, the check is empty."""
    fenced = _FENCED.fullmatch(reply.strip())
    try:
        data = msgspec.json.decode(fenced[1] if fenced else reply, type=dict[str, Any] | list[Any])
    except msgspec.DecodeError:
        return None
    is_free = [_is_free(name, value) for name, value in _leaves("", data)]
    if all(is_free):
        return {}
    wanted = {"schema": _schema("", data)} if any(is_free) else {"equals": msgspec.json.encode(data).decode()}
    return {"type": "json", "allow_fence": bool(fenced)} | wanted


def json_type(value: object) -> str:
    return _TYPES.get(type(value), "null")


def _is_free(name: str, value: object) -> bool:
    if not isinstance(value, str):
        return False
    if name in ("command", "cmd"):  # What stands in a command's quotes may be a message.
        return re.search("[\"'\n]", value) is not None
    return bool(_NAME_OF_PROSE.search(name) or _PROSE.search(value))


def _leaves(name: str, value: object) -> list[tuple[str, object]]:
    if isinstance(value, dict) and value:
        return [leaf for key, item in value.items() for leaf in _leaves(key, item)]
    if isinstance(value, list) and value:
        return [leaf for item in value for leaf in _leaves(name, item)]
    return [(name, value)]


def _held(arguments: object, schema: Any) -> dict[str, Any]:
    """A null or a default is as good as no argument. A list is compared whole, so one with free text is not held."""
    held = {}
    for name, value in arguments.items() if isinstance(arguments, dict) else ():
        declared = schema.get("properties", {}).get(name)
        declared = declared if isinstance(declared, dict) else {}
        if value is None or value == declared.get("default"):
            continue
        if isinstance(value, dict):
            held[name] = _held(value, declared)
        elif "enum" in declared or not any(leaf is None or _is_free(key, leaf) for key, leaf in _leaves(name, value)):
            held[name] = value
    return {name: value for name, value in held.items() if value != {}}


def _schema(name: str, value: object) -> dict[str, Any]:
    schema: dict[str, Any] = {"type": json_type(value)}
    if isinstance(value, dict):
        properties = {key: _schema(key, item) for key, item in value.items()}
        return schema | {"properties": properties, "required": list(value), "additionalProperties": False}
    if isinstance(value, list) and value:
        if all(_is_free(name, item) for item in value):
            return schema | {"items": {"type": "string"}, "minItems": 1}
        return schema | {"prefixItems": [_schema(name, item) for item in value], "minItems": len(value), "items": False}
    return schema if value is None or _is_free(name, value) else {"const": value}
