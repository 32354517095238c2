"""promptfoo's assertions as checks. None may pass a reply that its assertion would fail."""

import json
import re
from collections.abc import Iterator
from typing import Any

from merlin_site.suites.named_files import texts_in

Table = dict[str, Any]
_TEXT = re.compile(r"(not-)?(?:(i)?contains(?:-(any|all))?|(equals|starts-with|regex))")
_KNOWN_KEYS = {"type", "value", "weight", "metric", "description", "threshold", "provider"}
_JAVASCRIPT = {
    "$": r"\Z",
    r"\d": "[0-9]",
    r"\D": "[^0-9]",
    **{escape: f"(?a:{escape})" for escape in (r"\w", r"\W", r"\b", r"\B")},
}
"""What means something else in Python's patterns."""


class LeftOutError(Exception):
    """The test cannot be asked or graded as promptfoo would."""


def as_text(value: object) -> str:
    """As JavaScript prints it."""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def refuse_other_keys(table: Table, known: set[str], noun: str) -> None:
    if other := [key for key, value in table.items() if key not in known and value not in (None, "", [], {})]:
        raise LeftOutError(f'merlin has no match for the {noun} "{other[0]}"')


def from_cell(cell: str) -> Table:
    """The assertion in an `__expected` column. Text that might name a type is taken for one, and not for the answer."""
    if typed := re.fullmatch(r"(?s)([a-z][a-z0-9-]+)(?:\([\d.]+\))?:(?!//)(.*)|((?:is|not|contains)-[a-z-]+)", cell):
        return {"type": typed[1] or typed[3], "value": typed[2] and typed[2].strip()}
    return {"type": "equals", "value": cell}


def checks_of(assertion: Table) -> Iterator[Table]:
    """Its value has been read and filled in."""
    kind, value = assertion["type"], assertion["value"]
    if kind in ("is-json", "contains-json"):
        yield _json_check(kind, value)
    elif kind == "equals" and isinstance(value, dict | list):
        yield {"type": "json", "equals": as_text(value)}
    elif kind == "word-count":  # promptfoo parts words at white space alone.
        low, high = (value.get("min", 0), value.get("max", "")) if isinstance(value, dict) else (value, value)
        pattern = rf"\A\s*+(?:\S++\s*+){{{int(low)},{high and int(high)}}}\Z"
        yield {"type": "regex", "pattern": pattern, "description": f"{kind}: {as_text(value)}"}
    elif (found := _TEXT.fullmatch(kind)) and value not in (None, "", []):
        yield _text_check(found, value)
    elif kind == "llm-rubric":
        raise LeftOutError('"llm-rubric" needs examples that prove its judge; write a judged test by hand')
    else:
        raise LeftOutError(f'merlin has no check for "{kind}"')
    refuse_other_keys(assertion, _KNOWN_KEYS, "assertion's key")


def _text_check(kind: re.Match[str], value: Any) -> Table:
    negated, any_case, of_list, other = kind.groups()
    if isinstance(value, dict | list) and not of_list:
        raise LeftOutError(f'merlin has no check for "{kind[0]}" with data as its value')
    prefix, case = "not_" if negated else "", {"ignore_case": True} if any_case else {}
    if not of_list and not other:
        return {"type": f"{prefix}contains", "value": as_text(value)} | case
    if of_list:
        if isinstance(value, str) and '"' in value:
            raise LeftOutError(f'"{kind[0]}" has quotes in a list of commas; write it as a list')
        items = value if isinstance(value, list) else [item.strip() for item in as_text(value).split(",")]
        escaped = [_escaped(item) for item in items]
        pattern = "|".join(escaped) if of_list == "any" else r"(?s)\A" + "".join(f"(?=.*{item})" for item in escaped)
    elif other == "regex":
        pattern = re.sub(r"\\.|\[(?:\\.|[^\]\\])*\]|\$", lambda token: _JAVASCRIPT.get(token[0], token[0]), value)
    else:  # The check `equals` would trim the reply.
        pattern = r"\A" + _escaped(value) + (r"\Z" if other == "equals" else "")
    return {"type": f"{prefix}regex", "pattern": pattern, "description": f"{kind[0]}: {as_text(value)}"} | case


def _escaped(value: object) -> str:
    return re.sub(r"[\\^$.|?*+()\[\]{}]", r"\\\g<0>", as_text(value))


def _json_check(kind: str, schema: Any) -> Table:
    if any(place[-1:] == ("format",) for place, _ in texts_in(schema)):
        raise LeftOutError('merlin does not enforce the "format" of a JSON Schema')
    if kind == "is-json":
        return {"type": "json"} | ({"schema": schema} if schema else {})
    return {"type": "json", "allow_prose": True, "schema": {"type": "object"} | (schema or {})}
