"""The built-in generators. Each module's `make(rng, level)` gives one row of a family of tests.

Rows must be the same on every Python: use whole numbers, and never loop over a set.
"""

# A version is part of its tests' hashes. Raise it with any edit that changes a row, which makes the stored answers to
# that family stale, and then run `python -m tests.generators.made`.
VERSIONS = {
    "dependencies": 2,
    "dispatch": 2,
    "formatting": 2,
    "function": 2,
    "log": 2,
    "money": 2,
    "output": 2,
    "python_project": 1,
    "query": 2,
    "repair": 2,
    "reports": 2,
    "routing": 2,
    "rust_project": 1,
    "schedule": 2,
    "settings": 2,
    "table": 2,
    "ticket": 2,
}
