"""A test's `format`, as each vendor's protocol asks for structured output."""

import json
from collections.abc import Iterator
from copy import deepcopy

from merlin_site.checks.patterns import PatternTimeoutError
from merlin_site.checks.schemas import violation
from merlin_site.providers.protocol import Json
from merlin_site.suites.records import Format

ONLY_JSON = "Reply with one JSON object, and nothing else."
"""Anthropic has no mode for JSON without a schema, so its system prompt ends with this."""
_ANTHROPIC_KEYWORDS = """type enum const anyOf allOf $ref $defs definitions $schema title description default
properties required additionalProperties items pattern"""
_ANTHROPIC_FORMATS = "date-time time date duration email hostname uri ipv4 ipv6 uuid"


def responses_format(format: Format) -> Json:
    if isinstance(format, str):
        return {"type": "json_object"}
    return {"type": "json_schema", "name": "answer", "schema": format, "strict": _can_be_strict(format)}


def chat_format(format: Format) -> Json:
    fields = responses_format(format)
    kind = fields.pop("type")
    return {"type": kind, kind: fields} if fields else {"type": kind}


def anthropic_schema(schema: Json) -> tuple[Json, set[str]]:
    """The schema as Anthropic takes it, and the keywords that it will not enforce."""
    schema, unenforced = deepcopy(schema), set()
    for part in _parts(schema):
        if "properties" in part:  # Anthropic refuses an object that does not forbid other keys.
            part["additionalProperties"] = False
        if "oneOf" in part and "anyOf" not in part:
            part["anyOf"] = part.pop("oneOf")
            unenforced.add("oneOf")
        refused = {key: part.pop(key) for key in list(part) if not _anthropic_takes(key, part[key])}
        if refused:
            part["description"] = f"{part.get('description', '')}\n\n{json.dumps(refused)}".lstrip()
            unenforced.update(refused)
    return schema, unenforced


def _anthropic_takes(keyword: str, value: object) -> bool:
    if keyword == "minItems":
        return value in (0, 1)
    if keyword == "format":
        return value in _ANTHROPIC_FORMATS.split()
    return keyword in _ANTHROPIC_KEYWORDS.split()


def breaks(format: Format, reply: str) -> bool:
    try:
        data = json.loads(reply)
        return isinstance(format, dict) and violation(format, data) is not None
    except PatternTimeoutError:
        return False
    except (ValueError, RecursionError):
        return True


def _can_be_strict(schema: Json) -> bool:
    """OpenAI refuses to enforce a schema unless each of its objects requires all its keys and forbids others."""
    return schema.get("type") == "object" and all(
        part.get("additionalProperties") is False and set(part.get("properties", ())) == set(part.get("required", ()))
        for part in _parts(schema)
        if part.get("type") == "object" or "properties" in part
    )


def _parts(schema: object) -> Iterator[Json]:
    """The schema, and then those that are inside it once the caller has changed it."""
    import referencing.jsonschema

    if isinstance(schema, dict):
        yield schema
        for part in referencing.jsonschema.DRAFT202012.subresources_of(schema):
            yield from _parts(part)
