"""A small Rust project to mend or to finish."""

from random import Random

from merlin_site.generators.material import Row
from merlin_site.generators.projects import task


def make(rng: Random, level: int) -> Row:
    return task(rng, level, "rust")
