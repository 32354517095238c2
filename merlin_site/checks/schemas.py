"""Users' JSON Schemas, kept off the network and within a time limit."""

import difflib
import math
import time
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from fractions import Fraction
from functools import cache
from typing import Any

from merlin_site.checks import patterns
from merlin_site.checks.verdict import quoted

_Keyword = Callable[[Any, Any, Any, Any], Iterator[Exception]]
# Keywords of the standard that jsonschema has no function of their own for.
_OTHER_KEYWORDS = """$schema $id $anchor $dynamicAnchor $vocabulary $defs $comment definitions then else minContains
maxContains title description default examples deprecated readOnly writeOnly contentEncoding contentMediaType
contentSchema"""
_deadline: ContextVar[float] = ContextVar("deadline")
_well_formed: set[str] = set()
"""The schemas that have been checked. That takes milliseconds, and the tests of a suite often share their tools."""


def validate(schema: dict[str, Any], *, strict: bool = False) -> None:
    """Raises ValueError unless the schema can be applied and, if `strict`, has no keyword that would be ignored."""
    import jsonschema
    import referencing.jsonschema

    try:
        _check_form(schema)
        root = referencing.jsonschema.DRAFT202012.create_resource(schema)
        _validate_parts(root, referencing.Registry().resolver_with_root(root), set())
        if strict:
            _refuse_unknown_keywords(root)
        violation(schema, {})
    except jsonschema.SchemaError as error:
        place = ".".join(["schema", *map(str, error.absolute_path)])
        raise ValueError(f"{place}: {error.message[:200]}; write JSON Schema 2020-12") from error
    except (RecursionError, patterns.PatternTimeoutError) as error:
        raise ValueError("the schema is nested too deeply, or refers to itself in a circle; simplify it") from error


def _refuse_unknown_keywords(resource: Any) -> None:
    import jsonschema

    known = [*jsonschema.Draft202012Validator.VALIDATORS, *_OTHER_KEYWORDS.split()]
    for key in resource.contents if isinstance(resource.contents, dict) else ():
        if key not in known and not key.startswith("x-"):
            near = difflib.get_close_matches(key, known, 1, 0.8)
            fix = f'did you mean "{near[0]}"?' if near else 'remove it, or move it into "properties"'
            raise ValueError(f"the schema has the unknown keyword {quoted(key)}; {fix}")
    for child in resource.subresources():
        _refuse_unknown_keywords(child)


def _check_form(schema: Any) -> None:
    """With no formats, or jsonschema would compile each pattern with `re`."""
    import jsonschema

    if (key := repr(schema)) not in _well_formed:
        jsonschema.Draft202012Validator.check_schema(schema, format_checker=jsonschema.FormatChecker(formats=()))
        _well_formed.add(key)


def _validate_parts(resource: Any, resolver: Any, seen: set[int]) -> None:
    """Visits every subschema, and whatever they refer to."""
    import referencing.exceptions
    import referencing.jsonschema

    part = resource.contents
    if not isinstance(part, dict) or id(part) in seen:
        return
    # On these two, jsonschema would match patterns by itself, with no time-out.
    if seen and "$schema" in part:
        raise ValueError('"$schema" belongs at the top of the schema only; remove the others')
    if "unevaluatedProperties" in part:
        raise ValueError('"unevaluatedProperties" is not supported; use "additionalProperties"')
    seen.add(id(part))
    for pattern in [part.get("pattern", ""), *part.get("patternProperties", ())]:
        patterns.validate(pattern)
    for reference in (part[key] for key in ("$ref", "$dynamicRef") if key in part):
        try:
            target = resolver.lookup(reference)
        except (referencing.exceptions.Unresolvable, ValueError, TypeError) as error:
            raise ValueError(f'"$ref" {reference!r} is not inside the schema; copy it into "$defs"') from error
        _check_form(target.contents)
        _validate_parts(referencing.jsonschema.DRAFT202012.create_resource(target.contents), target.resolver, seen)
    for child in resource.subresources():
        _validate_parts(child, resolver.in_subresource(child), seen)


def violation(schema: dict[str, Any], data: object) -> str | None:
    """Where and how `data` breaks the schema, if it does."""
    import referencing

    _deadline.set(time.process_time() + patterns.TIMEOUT_S)
    plain = {key: value for key, value in schema.items() if key != "$schema"}
    validator = _timed_validator()(plain, registry=referencing.Registry())
    error = next(validator.iter_errors(data), None)
    return None if error is None else f"at {error.json_path}, {error.message}"


@cache
def _timed_validator() -> Any:
    """Its class, which replaces the keywords that can take for ever: those that match patterns or follow references."""
    import jsonschema

    standard = jsonschema.Draft202012Validator.VALIDATORS

    def found(pattern: str, text: str) -> bool:
        return patterns.search(pattern, text, deadline=_deadline.get()) is not None

    def pattern(_validator: Any, wanted: str, data: Any, _schema: Any) -> Iterator[Exception]:
        if isinstance(data, str) and not found(wanted, data):
            yield jsonschema.ValidationError(f"{data!r} does not match {wanted!r}")

    def pattern_properties(validator: Any, wanted: dict[str, Any], data: Any, _schema: Any) -> Iterator[Exception]:
        for key in data if isinstance(data, dict) else ():
            for subschema in (subschema for name, subschema in wanted.items() if found(name, key)):
                yield from validator.descend(data[key], subschema, path=key)

    def additional_properties(validator: Any, wanted: Any, data: Any, schema: Any) -> Iterator[Exception]:
        if isinstance(data, dict):
            names = schema.get("patternProperties", ())
            rest = {key: value for key, value in data.items() if not any(found(name, key) for name in names)}
            yield from standard["additionalProperties"](
                validator, wanted, rest, {"properties": schema.get("properties", {})}
            )

    def timed(name: str) -> _Keyword:
        def keyword(validator: Any, wanted: Any, data: Any, schema: Any) -> Iterator[Exception]:
            if time.process_time() > _deadline.get():
                raise patterns.PatternTimeoutError("The schema took too long on this answer; simplify it.")
            yield from standard[name](validator, wanted, data, schema)

        return keyword

    keywords = {
        "pattern": pattern,
        "patternProperties": pattern_properties,
        "additionalProperties": additional_properties,
        "multipleOf": _multiple_of,
        "uniqueItems": _unique_items,
        "$ref": timed("$ref"),
        "$dynamicRef": timed("$dynamicRef"),
    }
    extend: Callable[..., Any] = jsonschema.validators.extend
    return extend(jsonschema.Draft202012Validator, keywords)


def _multiple_of(validator: Any, wanted: float, data: Any, _schema: Any) -> Iterator[Exception]:
    """In decimal; in floating point, 19.99 is no multiple of 0.01."""
    import jsonschema

    finite = validator.is_type(data, "number") and abs(data) < math.inf and wanted < math.inf
    if finite and Fraction(str(data)) % Fraction(str(wanted)):
        yield jsonschema.ValidationError(f"{data} is not a multiple of {wanted}")


def _unique_items(_validator: Any, wanted: bool, data: Any, _schema: Any) -> Iterator[Exception]:
    """By hashing; jsonschema compares every pair."""
    import jsonschema

    if wanted and isinstance(data, list) and len(set(map(_hashable, data))) < len(data):
        yield jsonschema.ValidationError("an item is repeated")


def _hashable(value: object) -> object:
    if isinstance(value, dict):
        return frozenset((key, _hashable(item)) for key, item in value.items())
    return tuple(map(_hashable, value)) if isinstance(value, list) else (isinstance(value, bool), value)
