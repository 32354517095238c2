"""Packages that depend on each other, and a question about the minutes that a build takes."""

from random import Random

from merlin_site.generators.material import SERVICES, Row, bulleted, by_level

_PACKAGES = (*SERVICES, "config", "crypto", "logging", "parser", "storage", "widgets")
Needs = dict[str, list[str]]
"""What each package needs directly. A package comes after all that it needs."""


def make(rng: Random, level: int) -> Row:
    kind = rng.randrange(by_level(level, 0, 0, 0, 2), by_level(level, 2, 3, 4, 4))
    while not (row := _row(rng, level, kind)):
        pass
    return row


def _row(rng: Random, level: int, kind: int) -> Row:
    """Empty if a shortcut would give the right answer."""
    names = rng.sample(_PACKAGES, by_level(level, 4, 7, 11, 16))
    minutes = {name: rng.randint(2, 25) for name in names}
    needs: Needs = {}
    for index, name in enumerate(names):
        nearby = names[max(0, index - 5) : index]
        needs[name] = rng.sample(
            nearby, min(len(nearby), rng.randint(0 if index < 3 else 1, by_level(level, 1, 2, 2, 3)))
        )
    target, changed = names[-1], rng.choice(names[: len(names) // 2])
    in_turn = "Packages build one at a time, each only once." if level > 1 else "Add up the minutes."
    at_once = "Any number of packages can build at once, each as soon as all that it needs is built."
    change = (
        f"All were built, but {changed} has changed, so it and all that depend on it, directly or not, build again."
    )
    questions = [
        (
            f"{in_turn} How many minutes does it take to build {target} with all that it needs, directly or not?",
            None,
            False,
        ),
        (f"{change} {in_turn} How many minutes does that take?", changed, False),
        (f"{at_once} From nothing, after how many minutes is {target} built?", None, True),
        (f"{change} {at_once} How many minutes does that take?", changed, True),
    ]
    question, source, parallel = questions[kind]

    def built(known: Needs) -> list[str]:
        return [name for name in names if source in _required(known, name)] if source else _required(known, target)

    def taken(known: Needs, some: list[str], at_once: bool = parallel) -> int:
        return _finish(known, minutes, some) if at_once else sum(minutes[name] for name in some)

    right = built(needs)
    direct = [name for name in names if source in (name, *needs[name])] if source else [*needs[target], target]
    lazy = [taken(needs, names), taken(needs, [name for name in names if name in direct])]
    if level > 1:
        lazy.append(taken(needs, right, not parallel))
        for one in (slice(1), slice(-1, None)):
            known = {name: others[one] for name, others in needs.items()}
            lazy.append(taken(known, built(known)))
        if not source and not parallel and sum(len(needs[name]) for name in right) < len(right):
            return {}  # Nothing is needed twice, so "only once" would not matter.
    if len(right) <= level or (answer := taken(needs, right)) in lazy:
        return {}
    lines = [f"{name} takes {minutes[name]} min and needs {', '.join(needs[name]) or 'nothing'}" for name in names]
    rng.shuffle(lines)
    return {"packages": bulleted(lines), "question": question, "answer": answer}


def _required(needs: Needs, target: str) -> list[str]:
    """The target and all that it needs, in an order in which they can be built."""
    found = {target}
    for name in reversed(needs):
        if name in found:
            found.update(needs[name])
    return [name for name in needs if name in found]


def _finish(needs: Needs, minutes: dict[str, int], built: list[str]) -> int:
    ends: dict[str, int] = {}
    for name in built:
        ends[name] = minutes[name] + max((ends.get(need, 0) for need in needs[name]), default=0)
    return max(ends.values())
