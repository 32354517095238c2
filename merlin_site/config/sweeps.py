"""Turns a provider's table with a `sweep` into a table for each combination of its values, and names those."""

import hashlib
import json
import math
import re
from collections.abc import Iterator
from itertools import product
from typing import Any

from merlin_site.config.decoding import RecordError
from merlin_site.errors import suggest

MAX_VARIANTS = 64
JOINT = "--"
"""It stands before each value in a variant's name, and needs no escaping in a shell, a file's name or an address."""
_SWEPT_KEYS = (
    *("type", "model", "base_url", "chat_path", "command", "server", "server_options", "options", "edits", "stream"),
    *("max_context_tokens", "grow_context", "thinking_tokens", "system", "system_file", "concurrency"),
)
_LONGEST_WORD = 48
_KEPT_LETTERS = 24

Keys = tuple[str, ...]
"""The way to a value in a provider's table, such as ("options", "think")."""


def variant_tables(parent: str, table: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """By name, in the order of the values. Raises RecordError."""
    axes = dict(_axes(table["sweep"]))
    if (count := math.prod(map(len, axes.values()))) > MAX_VARIANTS:
        raise RecordError(("sweep",), f'"sweep" makes {count:,} variants, and the limit is {MAX_VARIANTS}; split it')
    variants = {}
    for values in product(*axes.values()):
        variant = {key: value for key, value in table.items() if key != "sweep"}
        chosen = dict(zip(axes, values, strict=True))
        for keys, value in chosen.items():
            variant = _with(variant, keys, value)
        words = [_word(keys, chosen[keys]) for keys in sorted(chosen)]
        if variant.get("label") and isinstance(variant["label"], str):
            variant["label"] += f" ({', '.join(words)})"
        variants[JOINT.join([parent, *words])] = variant
    return variants


def is_variant(name: str, parent: str) -> bool:
    """By its name alone, so that it holds for a stored variant whose value has since left the sweep."""
    return name.startswith(parent + JOINT)


def _axes(sweep: object, keys: Keys = ()) -> Iterator[tuple[Keys, list[Any]]]:
    place = ("sweep", *keys)
    subject = f'"{".".join(place)}"'
    if keys and keys[0] not in _SWEPT_KEYS:
        raise RecordError(place, f"{subject} is no part of a set-up; {suggest(keys[0], _SWEPT_KEYS)}")
    if isinstance(sweep, dict) and sweep:
        for key, inner in sweep.items():
            # "options.think" in quotes means the same as without them.
            yield from _axes(inner, (*keys, key) if keys else tuple(key.split(".")))
    elif not keys or not isinstance(sweep, list) or not sweep:
        raise RecordError(place, f"{subject} must list the values to try, as in: options.think = [true, false]")
    elif len({_word(keys, value) for value in sweep}) < len(sweep):
        raise RecordError(place, f"two values of {subject} would give a variant the same name; remove or rename one")
    else:
        yield keys, sweep


def _with(table: object, keys: Keys, value: object) -> Any:
    if not keys:
        return value
    if not isinstance(table, dict):
        raise RecordError(("sweep",), f'"sweep" sets "{keys[0]}" inside something that is no table; remove it')
    return table | {keys[0]: _with(table.get(keys[0], {}), keys[1:], value)}


def _word(keys: Keys, value: object) -> str:
    """What a value adds to a variant's name. It depends on no other value, so adding one renames nothing."""
    whole = value if isinstance(value, str) else json.dumps(value, sort_keys=True, default=str)
    if file := re.fullmatch(r"(?:.*/)?(.+)\.(?:gguf|md|txt|jinja)", whole):
        text = file[1]
    else:
        text = re.sub(r"^/(?:(?:home|Users)/[^/]+|root)/", "", whole)  # Names are published.
    word = re.sub(r"[^A-Za-z0-9._]+", "-", text).strip("-.")
    if isinstance(value, int | float) and value < 0:
        word = f"minus{word}"
    if not word or len(word) > _LONGEST_WORD or not text.isascii():
        # The files of one model differ at the end, where their quantisation stands.
        kept = word[-_KEPT_LETTERS:] if keys == ("model",) else word[:_KEPT_LETTERS]
        word = f"{kept}-{hashlib.sha256(text.encode()).hexdigest()[:6]}"
    key = "" if keys in (("model",), ("system_file",)) else keys[-1]
    return re.sub(r"[^A-Za-z0-9._]+", "-", f"{key}-{word}").strip("-")
