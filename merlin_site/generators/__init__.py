"""The built-in generators. Each module's `make(rng, level)` gives one row of a family of tests.

Rows must be the same on every Python: use whole numbers, and never loop over a set.
"""

# A version is part of its tests' hashes. Raise it with any edit that changes a row, which makes the stored answers to
# that family stale, and then run `python -m tests.generators.made`.
VERSIONS = {
    "dependencies": 1,
    "dispatch": 2,
    "formatting": 2,
    "function": 1,
    "log": 2,
    "money": 1,
    "output": 1,
    "query": 1,
    "repair": 1,
    "reports": 1,
    "routing": 2,
    "schedule": 1,
    "settings": 1,
    "table": 1,
    "ticket": 2,
}
