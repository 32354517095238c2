"""Prompts as a careless reader takes them. A solver that is given one is a lazy solver."""

import re
from types import SimpleNamespace

ENDS = {"first": 0, "last": -1}


def read_as(test, pattern, replacement=""):
    """The test with every match replaced in its prompt, or nothing if the prompt has no such words."""
    prompt = re.sub(pattern, replacement, test.prompt)
    return SimpleNamespace(prompt=prompt) if prompt != test.prompt else None


def misread(test, solve, readings):
    """The reply to each of the named readings that applies to this test."""
    for name, reading in readings.items():
        if other := read_as(test, *reading):
            yield name, solve(other)


def off_by_one(name, pattern):
    """Two readings, in which the number that the pattern matches is one less and one more."""
    return {f"{name} {step:+}": (pattern, lambda m, step=step: str(int(m[0]) + step)) for step in (-1, 1)}


def each_ignored(test, name, pattern):
    """A reading for each match of the pattern, which leaves that one out."""
    matches = enumerate(re.finditer(pattern, test.prompt), 1)
    return {f"{name} {n} ignored": (rf"(?s)(?<=\A.{{{m.start()}}}).{{{len(m[0])}}}", "") for n, m in matches}
