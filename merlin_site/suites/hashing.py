"""The two hashes of a test. Results are pooled by them, so they must never change for a test that has not."""

import hashlib
import json
from collections.abc import Mapping
from functools import cache
from typing import Any

from msgspec import NODEFAULT, Struct
from msgspec.structs import fields

from merlin_site.suites.records import TestTable

ASKED = (
    *("system", "prompt", "tools", "max_steps", "max_tokens", "temperature", "format", "context_tokens", "workspace"),
    *("messages_file", "next_call", "images"),
)
GRADED = ("checks", "points", "expected_tool_calls", "partial")
LAYOUT = ("columns", "records", "sheet")
"""The keys that decide which rows a dataset's file gives."""
LENGTH = 12
WORKSPACE_WORDING = 3
"""The version of what merlin itself says to a model in a workspace."""


def hashes(test: TestTable, row: Mapping[str, Any] | None = None) -> tuple[str, str]:
    """`ask_hash` and `hash`. The `row` that filled the test counts only if a check reads it."""
    ask_hash, whole = _hashes(_set_fields(test), [_set_fields(turn) for turn in test.turns])
    is_read = row and any(check.reads_row for check in test.all_checks)
    return ask_hash, _digest([whole, row]) if is_read else whole


def question_hash(test: TestTable) -> str:
    """Of what the model is shown, without the limits on its reply. A generated test must have been rendered."""
    turns = [(turn.prompt, turn.reply, *turn.images) for turn in test.conversation]
    given = [test.messages_file] if test.messages_file else []
    return _digest([test.system, turns, test.tools, _in_order(test.format), test.workspace, *given])


def template_hashes(template: Mapping[str, Any], sha256: str, row: int) -> tuple[str, str]:
    """The same for a row of a dataset at a URL, which need no download."""
    defaults = _defaults(TestTable)
    keys = {key: value for key, value in template.items() if value != defaults.get(key, NODEFAULT)}
    layout = {key: keys[key] for key in LAYOUT if key in keys}
    return _hashes(keys, keys.get("turns", []), sha256=sha256, row=row, **layout)


def _hashes(keys: Mapping[str, Any], turns: list[dict[str, Any]], **source: object) -> tuple[str, str]:
    asked = {key: keys[key] for key in ASKED if key in keys} | source
    graded = {key: keys[key] for key in GRADED if key in keys}
    if "checks" in graded:
        graded["checks"] = _undescribed(graded["checks"])
    if "workspace" in asked:
        asked["wording"] = WORKSPACE_WORDING
    if "format" in asked:  # A model writes a schema's keys in their order, so that order is part of the question.
        asked["format"] = _in_order(asked["format"])
    if any("reply" in turn for turn in turns):
        asked["replies"] = [turn.get("reply") for turn in turns]
    if any("images" in turn for turn in turns):
        asked["turn_images"] = [turn.get("images") for turn in turns]
    if turns:
        asked["turns"] = [turn.get("prompt") for turn in turns]
        graded["turns"] = [_undescribed(turn.get("checks", [])) for turn in turns]
    ask_hash = _digest(asked)
    return ask_hash, _digest([ask_hash, graded])


def _undescribed(checks: Any) -> Any:
    """A dataset's test is hashed before it is validated, so its checks may be tables, or anything at all."""
    if not isinstance(checks, list | tuple):
        return checks
    tables = [_set_fields(check) if isinstance(check, Struct) else check for check in checks]
    return [{k: v for k, v in t.items() if k != "description"} if isinstance(t, dict) else t for t in tables]


def _set_fields(record: Struct) -> dict[str, Any]:
    """Without the fields at their defaults, so that neither a new field nor a default written out matters."""
    defaults, config = _defaults(type(record)), record.__struct_config__
    keys = {config.tag_field: config.tag} if config.tag_field else {}
    for name, key in zip(record.__struct_fields__, record.__struct_encode_fields__, strict=True):
        if (value := getattr(record, name)) != defaults[key]:
            keys[key] = value
    return keys


@cache
def _defaults(record: type[Struct]) -> dict[str, Any]:
    return {f.encode_name: f.default if f.default_factory is NODEFAULT else f.default_factory() for f in fields(record)}


def _plain(value: Any) -> object:
    """A record, or one of TOML's dates and times, as JSON."""
    return _set_fields(value) if isinstance(value, Struct) else {type(value).__name__: value.isoformat()}


_in_order = json.JSONEncoder(default=str).encode
_encode = json.JSONEncoder(sort_keys=True, separators=(",", ":"), default=_plain).encode


def _digest(value: object) -> str:
    return hashlib.sha256(_encode(value).encode()).hexdigest()[:LENGTH]
