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

# Each careless way to read the rules, and the words that a rule has if it can be read so.
_SLIPS = {
    "last rule that fits": ("",),
    "no first condition": (" and ",),
    "no second condition": (" and ",),
    "no exception": (" unless ",),
    "no alternative": (" either ",),
    "limit too low": (" over ", " at most "),
    "limit too high": (" over ", " at most "),
}

Ticket = dict[str, str | int]


class _Condition(NamedTuple):
    words: str
    holds: Callable[[Ticket, str], bool]
    """Whether it holds for a reader who makes the slip that is named, if any is."""


def make(rng: Random, level: int) -> Row:
    keys = [
        *rng.sample(list(_WORDS), by_level(level, 3, 3, 3, 4)),
        *rng.sample(list(_NUMBERS), by_level(level, 0, 1, 2, 2)),
    ]
    chosen: list[tuple[int, Ticket]] = []
    while not chosen:
        rules = [_rule(rng, level, keys) for _ in range(by_level(level, 2, 3, 4, 6))]
        chosen = _telling_tickets(rng, rules, keys)
    queues = rng.sample(_QUEUES, len(rules) + 1)
    lines = [f"If {rule.words}: {queue}" for rule, queue in zip(rules, queues, strict=False)]
    tickets = [", ".join(f"{key} {value}" for key, value in ticket.items()) for _, ticket in chosen]
    answer = {letter: queues[place] for letter, (place, _) in zip("ABCDEFGH", chosen, strict=False)}
    return {
        "rules": numbered([*lines, f"Otherwise: {queues[-1]}"]),
        "tickets": "\n".join(f"Ticket {letter}: {text}" for letter, text in zip(answer, tickets, strict=True)),
        "form": json.dumps(dict.fromkeys(answer, "...")),
        "answer": answer,
        "wrong": dict.fromkeys(answer, queues[0]),
    }


def _telling_tickets(rng: Random, rules: list[_Condition], keys: list[str]) -> list[tuple[int, Ticket]]:
    """A ticket for each queue and one more, with the place of each one's rule. None, unless they catch every slip."""

    def place(ticket: Ticket, slip: str = "") -> int:
        fitting = [number for number, rule in enumerate(rules) if rule.holds(ticket, slip)] or [len(rules)]
        return fitting[-1 if slip == "last rule that fits" else 0]

    reaching: dict[int, list[Ticket]] = {}
    for _ in range(15 * len(rules)):
        ticket: Ticket = {k: rng.choice(_WORDS[k]) if k in _WORDS else _limit(rng, k) + rng.randrange(2) for k in keys}
        if ticket not in (tickets := reaching.setdefault(place(ticket), [])):
            tickets.append(ticket)
    if len(reaching) <= len(rules):
        return []
    slips = [slip for slip, signs in _SLIPS.items() if any(sign in rule.words for rule in rules for sign in signs)]
    chosen = []
    for right in [*reaching, rng.choice(list(reaching))]:
        if not reaching[right]:
            return []
        ticket = max(reaching[right], key=lambda ticket: sum(place(ticket, slip) != right for slip in slips))
        reaching[right].remove(ticket)
        slips = [slip for slip in slips if place(ticket, slip) == right]
        chosen.append((right, ticket))
    return [] if slips else rng.sample(chosen, len(chosen))


def _rule(rng: Random, level: int, keys: list[str]) -> _Condition:
    a, b, c = (_condition(rng, level, key) for key in rng.sample(keys, 3))

    def both(t: Ticket, slip: str, *, either: bool = False) -> bool:
        second = b.holds(t, slip) or (either and slip != "no alternative" and c.holds(t, slip))
        return (slip == "no first condition" or a.holds(t, slip)) and (slip == "no second condition" or second)

    shapes = [
        a,
        _Condition(f"{a.words} and {b.words}", both),
        _Condition(
            f"{a.words} and {b.words}, unless {c.words}",
            lambda t, slip: both(t, slip) and (slip == "no exception" or not c.holds(t, slip)),
        ),
        _Condition(f"{a.words} and either {b.words} or {c.words}", lambda t, slip: both(t, slip, either=True)),
    ]
    return rng.choice(shapes[max(0, level - 3) : level])


def _limit(rng: Random, key: str) -> int:
    return rng.randint(2, 8) * _NUMBERS[key] // 10


def _condition(rng: Random, level: int, key: str) -> _Condition:
    if key in _NUMBERS:
        limit, shifts = _limit(rng, key), {"limit too low": -1, "limit too high": 1}
        over = _Condition(f"{key} is over {limit}", lambda t, slip: int(t[key]) > limit + shifts.get(slip, 0))
        return rng.choice([over, _Condition(f"{key} is at most {limit}", lambda t, slip: not over.holds(t, slip))])
    word = rng.choice(_WORDS[key])
    if level > 2 and rng.random() < 0.3:
        return _Condition(f"{key} is not {word}", lambda ticket, _: ticket[key] != word)
    return _Condition(f"{key} is {word}", lambda ticket, _: ticket[key] == word)
