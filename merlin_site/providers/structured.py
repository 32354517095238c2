"""A test's `format`, as each vendor's protocol asks for structured output."""

from collections.abc import Iterator
from copy import deepcopy

from merlin_site.providers.protocol import Json
from merlin_site.suites.records import Format

ONLY_JSON = "Reply with one JSON object, and nothing else."
"""Anthropic has no mode for JSON without a schema, so its system prompt ends with this."""


def responses_format(format: Format) -> Json:
    if isinstance(format, str):
        return {"type": "json_object"}
    return {"type": "json_schema", "name": "answer", "schema": format, "strict": _can_be_strict(format)}


def chat_format(format: Format) -> Json:
    fields = responses_format(format)
    kind = fields.pop("type")
    return {"type": kind, kind: fields} if fields else {"type": kind}


def anthropic_format(schema: Json) -> Json:
    """Anthropic refuses an object that does not forbid other keys."""
    closed = deepcopy(schema)
    for part in _objects(closed):
        if "properties" in part:
            part.setdefault("additionalProperties", False)
    return {"type": "json_schema", "schema": closed}


def _can_be_strict(schema: Json) -> bool:
    """OpenAI refuses to enforce a schema unless each of its objects requires all its keys and forbids others."""
    return schema.get("type") == "object" and all(
        part.get("additionalProperties") is False and set(part.get("properties", ())) == set(part.get("required", ()))
        for part in _objects(schema)
    )


def _objects(schema: object) -> Iterator[Json]:
    import referencing.jsonschema

    if isinstance(schema, dict):
        if schema.get("type") == "object" or "properties" in schema:
            yield schema
        for part in referencing.jsonschema.DRAFT202012.subresources_of(schema):
            yield from _objects(part)
