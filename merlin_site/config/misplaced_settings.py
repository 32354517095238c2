"""Finds settings that are meant for merlin but stand where it would not read them.

`fledge.toml` is shared with other tools, so a table that we do not know is no mistake in itself.
"""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from merlin_site.errors import nearest

# Ignoring one of these would loosen the gate or publish a provider, and no other tool is likely to have it.
_HOMES = {"hide_providers": "site"} | dict.fromkeys(
    (
        *("required_providers", "latency_p95_ms", "adversarial_cost_usd", "tool_call_ratio", "verify_median_ms"),
        *("ttft_p50_ms", "min_pass_rate", "warn_fraction", "latency_suites", "cost_suites", "strict_waivers"),
    ),
    "gate",
)
_CLOSE = 0.75  # Two letters of "gate" may change places.


def misplaced(document: dict[str, Any], tables: Mapping[str, Collection[str]]) -> Iterator[str]:
    """What is wrong with each. `tables` holds the keys of each of our tables under `merlin`."""
    ours = document.get("merlin")
    foreign: dict[tuple[str, ...], Any] = {(name,): value for name, value in document.items() if name != "merlin"}
    if isinstance(ours, dict):
        foreign |= {("merlin", name): value for name, value in ours.items() if name not in tables}
    for place, value in foreign.items():
        paths = list(_paths(value, place))
        if _tables_in(value) and (meant := _meant(place, [path[-1] for path in paths[1:]], tables)):
            yield f"[{'.'.join(place)}]: merlin does not read this table; did you mean [{meant}]?"
        for path in paths:
            if home := _HOMES.get(path[-1]):
                yield f'"{".".join(path)}" is not read there; move it to [merlin.{home}]'


def _meant(place: tuple[str, ...], keys: list[str], tables: Mapping[str, Collection[str]]) -> str | None:
    """Our table, if this one has nearly its name, and is empty or has a key like one of its own."""
    name = place[-1]
    for table, fields in tables.items():
        is_named_alike = nearest(name, [table], _CLOSE) or nearest(name, [f"merlin.{table}"], 0.9)
        if is_named_alike and (not keys or any(nearest(key, fields, 0.8) for key in keys)):
            return f"merlin.{table}"
    if nearest(name, ["merlin", "merlin-site"], 0.8):
        inner = next(filter(None, (nearest(key, tables, _CLOSE) for key in keys)), None)
        return f"merlin.{inner}" if inner else None
    return None


def _paths(value: object, place: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    """`place` itself, and then the way to every key under it."""
    yield place
    for table in _tables_in(value):
        for key, inner in table.items():
            yield from _paths(inner, (*place, key))


def _tables_in(value: object) -> list[dict[str, Any]]:
    return [item for item in (value if isinstance(value, list) else [value]) if isinstance(item, dict)]
