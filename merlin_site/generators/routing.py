"""Tickets that must each be sent to a queue by the first rule that fits."""

import json
from collections.abc import Callable
from random import Random
from typing import NamedTuple

from merlin_site.generators.material import Row, by_level, numbered

_QUEUES = ("amber", "birch", "cedar", "delta", "ember", "fjord", "grove", "heron", "indigo", "juniper", "kestrel")
_WORDS = {
    "plan": ("free", "team", "enterprise"),
    "topic": ("invoice", "login", "outage", "export"),
    "region": ("Europe", "Asia", "America"),
    "channel": ("email", "chat", "phone"),
}
_NUMBERS = {"seats": 200, "age in days": 30}

Ticket = dict[str, str | int]


class _Condition(NamedTuple):
    words: str
    holds: Callable[[Ticket], bool]


def make(rng: Random, level: int) -> Row:
    keys = [
        *rng.sample(list(_WORDS), by_level(level, 2, 3, 3, 4)),
        *rng.sample(list(_NUMBERS), by_level(level, 1, 1, 2, 2)),
    ]
    rules = [_rule(rng, level, keys) for _ in range(by_level(level, 3, 4, 6, 8))]
    queues = rng.sample(_QUEUES, len(rules) + 1)
    # The queues are drawn evenly from those that can be reached, so that no rule is a good guess.
    reaching: dict[str, Ticket] = {}
    for _ in range(60):
        ticket: Ticket = {k: rng.choice(_WORDS[k]) if k in _WORDS else rng.randint(1, _NUMBERS[k]) for k in keys}
        fitting = (queue for rule, queue in zip(rules, queues, strict=False) if rule.holds(ticket))
        reaching.setdefault(next(fitting, queues[-1]), ticket)
    count = by_level(level, 2, 3, 4, 6)
    if len(reaching) < max(4, count):
        return make(rng, level)
    chosen = rng.sample(list(reaching), count)
    lines = [f"If {rule.words}: {queue}" for rule, queue in zip(rules, queues, strict=False)]
    tickets = [", ".join(f"{key} {value}" for key, value in reaching[queue].items()) for queue in chosen]
    return {
        "rules": numbered([*lines, f"Otherwise: {queues[-1]}"]),
        "tickets": "\n".join(f"Ticket {letter}: {text}" for letter, text in zip("ABCDEF", tickets, strict=False)),
        "form": json.dumps(dict.fromkeys("ABCDEF"[:count], "...")),
        "answer": dict(zip("ABCDEF", chosen, strict=False)),
        "wrong": dict(zip("ABCDEF", reversed(chosen), strict=False)),
    }


def _rule(rng: Random, level: int, keys: list[str]) -> _Condition:
    a, b, c = (_condition(rng, level, key) for key in rng.sample(keys, 3))
    shapes = [
        a,
        _Condition(f"{a.words} and {b.words}", lambda t: a.holds(t) and b.holds(t)),
        _Condition(
            f"{a.words} and {b.words}, unless {c.words}", lambda t: a.holds(t) and b.holds(t) and not c.holds(t)
        ),
        _Condition(f"{a.words} and either {b.words} or {c.words}", lambda t: a.holds(t) and (b.holds(t) or c.holds(t))),
    ]
    return rng.choice(shapes[max(0, level - 3) : level])


def _condition(rng: Random, level: int, key: str) -> _Condition:
    if key in _NUMBERS:
        limit = rng.randint(2, 8) * _NUMBERS[key] // 10
        over = _Condition(f"{key} is over {limit}", lambda ticket: int(ticket[key]) > limit)
        return rng.choice([over, _Condition(f"{key} is at most {limit}", lambda ticket: not over.holds(ticket))])
    word = rng.choice(_WORDS[key])
    if level > 2 and rng.random() < 0.3:
        return _Condition(f"{key} is not {word}", lambda ticket: ticket[key] != word)
    return _Condition(f"{key} is {word}", lambda ticket: ticket[key] == word)
