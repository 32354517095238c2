"""A configuration file, which has to be given back with some edits and no other change."""

import copy
import json
from random import Random
from typing import Any

from merlin_site.generators.material import SERVICES, Row, by_level, numbered

Settings = dict[str, dict[str, Any]]
_NUMBERS = {"workers": (2, 16), "retries": (2, 9), "timeout": (10, 90), "cache": (20, 500)}


def make(rng: Random, level: int) -> Row:
    keys = rng.sample(list(_NUMBERS), by_level(level, 2, 2, 3, 3))
    before: Settings = {
        name: {key: rng.randint(*_NUMBERS[key]) for key in keys} | {"debug": rng.random() < 0.5}
        for name in rng.sample(SERVICES, by_level(level, 2, 3, 4, 5))
    }
    after = copy.deepcopy(before)
    simple = [_set, _raise, _remove, _add, _switch]
    sweeping = [_raise_where, _rename_key, _copy_section, _cap]
    edits = rng.sample(simple, by_level(level, 2, 2, 2, 3)) + rng.sample(sweeping, by_level(level, 0, 1, 2, 4))
    rng.shuffle(edits)
    steps = [edit(rng, after) for edit in edits]
    if after == before:
        return make(rng, level)
    language = rng.choice(["json", "toml", "yaml"])
    return {
        "language": language,
        "file": _written(before, language),
        "edits": numbered(steps),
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


def _a_number(rng: Random, settings: Settings) -> tuple[str, str]:
    """The section and the key of one of the numbers."""
    return rng.choice([(name, key) for name in settings for key in settings[name] if key != "debug"])


def _set(rng: Random, settings: Settings) -> str:
    name, key = _a_number(rng, settings)
    settings[name][key] += rng.randint(1, 20)
    return f"In {name}, set {key} to {settings[name][key]}."


def _raise(rng: Random, settings: Settings) -> str:
    name, key = _a_number(rng, settings)
    settings[name][key] *= 2
    return f"In {name}, double {key}."


def _remove(rng: Random, settings: Settings) -> str:
    name, key = _a_number(rng, settings)
    del settings[name][key]
    return f"In {name}, remove {key}."


def _add(rng: Random, settings: Settings) -> str:
    name, port = rng.choice(list(settings)), rng.randint(3000, 9000)
    settings[name]["port"] = port
    return f"In {name}, add port with the number {port}."


def _switch(rng: Random, settings: Settings) -> str:
    name = rng.choice(list(settings))
    settings[name]["debug"] = not settings[name]["debug"]
    return f"In {name}, turn debug {'on' if settings[name]['debug'] else 'off'}."


def _raise_where(rng: Random, settings: Settings) -> str:
    name, key = _a_number(rng, settings)
    debug, step = settings[name]["debug"], rng.randint(2, 9)
    for keys in settings.values():
        if keys["debug"] == debug and key in keys:
            keys[key] += step
    return f"In each section that has {key} and has debug {'on' if debug else 'off'}, raise {key} by {step}."


def _rename_key(rng: Random, settings: Settings) -> str:
    _, key = _a_number(rng, settings)
    for keys in settings.values():
        if key in keys:
            keys[f"max_{key}"] = keys.pop(key)
    return f"Rename {key} to max_{key} everywhere."


def _copy_section(rng: Random, settings: Settings) -> str:
    name = rng.choice(list(settings))
    settings[f"{name}_canary"] = settings[name] | {"debug": True}
    return f"Add a section {name}_canary, a copy of {name} as it now stands but with debug on."


def _cap(rng: Random, settings: Settings) -> str:
    name, key = _a_number(rng, settings)
    cap = settings[name][key] - 1
    for keys in settings.values():
        if key in keys:
            keys[key] = min(keys[key], cap)
    return f"Wherever {key} is above {cap}, lower it to {cap}."
