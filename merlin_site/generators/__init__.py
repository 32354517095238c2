"""The built-in generators. Each module's `make(rng, level)` gives one row of a family of tests.

A generator's source is part of its tests' hashes, so any edit here retires the stored answers to that family.
Rows must be the same on every Python: use whole numbers, and never loop over a set.
"""
