"""Packages that depend on each other, and a question about the minutes that a build takes."""

from random import Random

from merlin_site.generators.material import SERVICES, Row, bulleted, by_level

_PACKAGES = (*SERVICES, "config", "crypto", "logging", "parser", "storage", "widgets")
Needs = dict[str, list[str]]
"""What each package needs directly. A package comes after all that it needs."""


def make(rng: Random, level: int) -> Row:
    names = rng.sample(_PACKAGES, by_level(level, 4, 7, 11, 16))
    minutes = {name: rng.randint(2, 25) for name in names}
    needs: Needs = {}
    for index, name in enumerate(names):
        nearby = names[max(0, index - 5) : index]
        needs[name] = rng.sample(
            nearby, min(len(nearby), rng.randint(0 if index < 3 else 1, by_level(level, 1, 2, 2, 3)))
        )
    target, changed = names[-1], rng.choice(names[: len(names) // 2])
    required = _required(needs, target)
    stale = [name for name in names if changed in _required(needs, name)]
    in_turn = "Packages build one at a time, each only once."
    at_once = "Any number of packages can build at once, each as soon as all that it needs is built."
    change = (
        f"All were built, but {changed} has changed, so it and all that depend on it, directly or not, build again."
    )
    questions = [
        (
            f"{in_turn} How many minutes does it take to build {target} with all that it needs, directly or not?",
            required,
            False,
        ),
        (f"{change} {in_turn} How many minutes does that take?", stale, False),
        (f"{at_once} From nothing, after how many minutes is {target} built?", required, True),
        (f"{change} {at_once} How many minutes does that take?", stale, True),
    ]
    question, built, parallel = rng.choice(questions[by_level(level, 0, 0, 0, 2) : by_level(level, 2, 3, 4, 4)])
    if not level < len(built) < len(names):
        return make(rng, level)
    lines = [f"{name} takes {minutes[name]} min and needs {', '.join(needs[name]) or 'nothing'}" for name in names]
    rng.shuffle(lines)
    answer = _finish(needs, minutes, built) if parallel else sum(minutes[name] for name in built)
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
