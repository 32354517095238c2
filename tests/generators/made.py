"""Rows straight from a generator. It needs only the standard library, so any Python can print the digests:

python3.13 -m tests.generators.made
"""

import hashlib
import json
from importlib import import_module
from pathlib import Path
from random import Random

LEVELS = (1, 2, 3, 4)
DIGESTS = Path(__file__).with_name("digests.json")


def made(family, level, count):
    make = import_module(f"merlin_site.generators.{family}").make
    return [make(Random(f"0/{level}/{number}"), level) for number in range(1, count + 1)]


def digest(family):
    return hashlib.sha256(json.dumps([made(family, level, 25) for level in LEVELS]).encode()).hexdigest()[:16]


if __name__ == "__main__":
    print(json.dumps({family: digest(family) for family in json.loads(DIGESTS.read_text())}, indent=2))
