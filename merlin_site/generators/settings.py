"""A configuration file, which has to be given back with some edits and no other change."""

import json
import re
from collections.abc import Callable, Iterator
from random import Random
from typing import Any, NamedTuple

from merlin_site.generators.material import SERVICES, Row, by_level, numbered

Section = dict[str, Any]
Settings = dict[str, Section]
_NUMBERS = {"workers": (2, 16), "retries": (2, 9), "timeout": (10, 90), "cache": (20, 500)}


class _Edit(NamedTuple):
    words: str
    sections: list[str]
    change: Callable[[Section], Section]
    """The keys to set in each of them. None removes a key."""
    suffix: str = ""
    """Makes the changed section a copy, under a longer name."""


def make(rng: Random, level: int) -> Row:
    keys = rng.sample(list(_NUMBERS), by_level(level, 2, 2, 3, 3))
    before: Settings = {
        name: {key: rng.randint(*_NUMBERS[key]) for key in keys} | {"debug": rng.random() < 0.5}
        for name in rng.sample(SERVICES, by_level(level, 2, 3, 4, 5))
    }
    simple = rng.sample(range(5), by_level(level, 2, 2, 2, 3))
    kinds = simple + rng.sample(range(5, 9), by_level(level, 0, 1, 2, 4))
    edits: list[_Edit] = []
    after = before
    for kind in rng.sample(kinds, len(kinds)):
        edits.append(_edits(rng, after)[kind])
        after = _edited(after, edits[-1:])
    if any(_edited(before, lazy) == after for lazy in _shortcuts(edits, list(before))):
        return make(rng, level)
    language = rng.choice(["json", "toml", "yaml"])
    return {
        "language": language,
        "file": _written(before, language),
        "edits": numbered(edit.words for edit in edits),
        "data": after,
        "answer": _written(after, language),
    }


def _written(settings: Settings, language: str) -> str:
    if language == "json":
        return "{\n" + ",\n".join(f'  "{name}": {json.dumps(keys)}' for name, keys in settings.items()) + "\n}"
    header, line = ("[{}]", "{} = {}") if language == "toml" else ("{}:", "  {}: {}")
    lines = []
    for name, keys in settings.items():
        lines += [header.format(name), *(line.format(key, json.dumps(value)) for key, value in keys.items())]
    return "\n".join(lines)


def _edited(settings: Settings, edits: list[_Edit]) -> Settings:
    settings = dict(settings)
    for edit in edits:
        for name in edit.sections:
            keys = settings.get(name, {})
            settings[name + edit.suffix] = {k: v for k, v in (keys | edit.change(keys)).items() if v is not None}
    return settings


def _shortcuts(edits: list[_Edit], names: list[str]) -> Iterator[list[_Edit]]:
    """The edits with one left out, or made in the wrong sections."""
    for name in (names[0], names[-1]):
        yield [edit._replace(sections=[name]) if len(edit.sections) == 1 else edit for edit in edits]
    for edit in edits:
        is_sweeping = not re.match(r"In \w+,|Add", edit.words)
        misplaced = [edit.sections[:1], edit.sections[-1:]] if is_sweeping else []
        for sections in [[], *misplaced, *([names] if "has debug" in edit.words else [])]:
            yield [edit._replace(sections=sections) if other is edit else other for other in edits]


def _edits(rng: Random, settings: Settings) -> list[_Edit]:
    """One of each kind. The first five change one section, and the others go further."""
    name, key = rng.choice([(name, key) for name in settings for key in settings[name] if key != "debug"])
    having = [other for other in settings if key in settings[other]]
    debug, step, port = settings[name]["debug"], rng.randint(2, 9), rng.randint(3000, 9000)
    value, cap = settings[name][key] + rng.randint(1, 20), settings[name][key] - 1
    switched = "off" if debug else "on"
    return [
        _Edit(f"In {name}, set {key} to {value}.", [name], lambda _: {key: value}),
        _Edit(f"In {name}, double {key}.", [name], lambda keys: {key: 2 * keys.get(key, 0)}),
        _Edit(f"In {name}, remove {key}.", [name], lambda _: {key: None}),
        _Edit(f"In {name}, add port with the number {port}.", [name], lambda _: {"port": port}),
        _Edit(f"In {name}, turn debug {switched}.", [name], lambda _: {"debug": not debug}),
        _Edit(
            f"In each section that has {key} and has debug {'on' if debug else 'off'}, raise {key} by {step}.",
            [other for other in having if settings[other]["debug"] == debug],
            lambda keys: {key: keys[key] + step} if key in keys else {},
        ),
        _Edit(f"Rename {key} to max_{key} everywhere.", having, lambda keys: {key: None, f"max_{key}": keys.get(key)}),
        _Edit(
            f"Add a section {name}_canary, a copy of {name} as it now stands but with debug {switched}.",
            [name],
            lambda _: {"debug": not debug},
            "_canary",
        ),
        _Edit(
            f"Wherever {key} is above {cap}, lower it to {cap}.",
            having,
            lambda keys: {key: min(keys[key], cap)} if key in keys else {},
        ),
    ]
