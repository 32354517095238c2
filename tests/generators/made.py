"""Rows straight from a generator. Run as a program, it records the digest of each version that has none yet.

It needs only the standard library, so any Python can also show that it makes the same rows:

python3.13 -m tests.generators.made
"""

import functools
import hashlib
import json
from importlib import import_module
from pathlib import Path
from random import Random

from merlin_site.generators import VERSIONS

LEVELS = (1, 2, 3, 4)
PROJECTS = ("python_project", "rust_project")
SLOW_TO_MAKE = ("function", "repair", "query", *PROJECTS)
DIGESTS = Path(__file__).with_name("digests.json")


@functools.cache
def row(family, level, number):
    return import_module(f"merlin_site.generators.{family}").make(Random(f"0/{level}/{number}"), level)


def made(family, level, count):
    """Numbered as in a suite, whose rows take the levels in turn, so that the tests make each row only once."""
    return [row(family, level, level + len(LEVELS) * index) for index in range(count)]


def sample(family, level):
    return made(family, level, 50 if family in SLOW_TO_MAKE else 250)


def digest(family):
    return hashlib.sha256(json.dumps([sample(family, level) for level in LEVELS]).encode()).hexdigest()[:16]


if __name__ == "__main__":
    recorded = json.loads(DIGESTS.read_text())
    for family, version in VERSIONS.items():
        if recorded.setdefault(family, {}).setdefault(str(version), digest(family)) != digest(family):
            raise SystemExit(f"{family} makes other rows than version {version} did; raise it in VERSIONS")
    DIGESTS.write_text(json.dumps(recorded, indent=2) + "\n")
